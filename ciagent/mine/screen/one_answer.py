"""Screens an answer that is not in the store, such as a reference or a simulated turn."""

from weakref import WeakKeyDictionary

from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.core.outcome import Outcome
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library
from ciagent.mine.kb import KnowledgeBase

_libraries: WeakKeyDictionary[KnowledgeBase, Library] = WeakKeyDictionary()


def library_of(kb: KnowledgeBase) -> Library:
    """Return the index of a knowledge base, which is built once."""
    if kb not in _libraries:
        _libraries[kb] = Library(kb.blocks)
    return _libraries[kb]


def screen_answer(
    answer: str,
    question: str | None,
    context: str | None,
    kb: KnowledgeBase | None,
    *,
    earlier: str = "",
    used_tools: bool = False,
) -> list[Outcome]:
    """Return an outcome for each claim of the answer that could be decided.

    `context` is what the agent retrieved, or None if that is unknown. `earlier` is what the user
    said in earlier turns. If the agent `used_tools` whose results are unknown, no value is called
    unsupported.
    """
    documents = [ContextDocument(context)] if context else []
    history = [HistoryMessage("user", earlier)] if earlier else []
    given = AnswerInContext(
        answer, question or "", documents, history, context is not None, used_tools
    )
    return list(screen(given, library_of(kb) if kb else Library()).outcomes)
