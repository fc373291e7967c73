"""Screens an answer that is not in the store, such as a reference or a simulated turn."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from ciagent.checks.facts import Value, find_values
from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.core.outcome import Outcome
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import agrees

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


def contradictions(
    answer: str, question: str, kb: KnowledgeBase, settled: Sequence[Value] = ()
) -> Iterator[tuple[Value, KbFact]]:
    """Yield each value of the answer, other than `settled`, with the fact that contradicts it."""
    for outcome in screen_answer(answer, question, None, kb):
        if outcome.expected:
            cited = (outcome.source, outcome.expected)
            fact = next((f for f in kb.facts if (f.source, f.value.text) == cited), None)
            value = next((v for v in find_values(answer) if v.text == outcome.found), None)
            if fact and value and not any(agrees(value, other) for other in settled):
                yield value, fact
