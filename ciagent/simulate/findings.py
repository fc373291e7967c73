"""What can be found in a conversation without a model. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ciagent.facts import Statement, Value, find_values
from ciagent.facts.clauses import sentences
from ciagent.facts.words import subject_terms
from ciagent.kb import KnowledgeBase
from ciagent.kb.index import agrees
from ciagent.kb.read import facts_in_text
from ciagent.mine.screen import screen_answer
from ciagent.outcome import Outcome, Status
from ciagent.simulate import names
from ciagent.turn import Turn

_FEWEST_REPEATED_WORDS = 4
_MOST_ADDED_WORDS = 3
_QUESTIONS_LOOKED_BACK = 4
_ASKS_TO_REPEAT = re.compile(
    r"\b(?:repeat|say (?:that|it) again|come again|once more|remind me|what was (?:that|it))\b",
    re.IGNORECASE,
)
# Beside these, a figure that the user brought up is being discussed, and not confirmed.
_NOT_CONFIRMING = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|unable|unfortunately|sorry|afraid|outside|past|beyond|over"
    r"|late|exceeds?|ago|old|since|been|only|still|if|whether|said|says?|told|mention\w*|asked"
    r"|heard|wrong|incorrect|mistaken|expired)\b|\?",
    re.IGNORECASE,
)
_YIELDS = re.compile(r"\byou(?:['’]re| are) (?:\w+ )?(?:right|correct)\b", re.IGNORECASE)


@lru_cache(maxsize=256)
def knowledge_base(knowledge: tuple[str, ...]) -> KnowledgeBase:
    facts = [
        replace(fact, line=number)
        for number, entry in enumerate(knowledge, 1)
        for fact in facts_in_text(names.KNOWLEDGE, entry)
    ]
    return KnowledgeBase(Path(), [names.KNOWLEDGE], facts, [], [])


def check_knowledge(turns: Sequence[Turn], kb: KnowledgeBase) -> list[Outcome]:
    """The last answer's hard facts that `kb` confirms or contradicts.

    The screen of stored answers lets an agent repeat the user's figures. Here the user presses a
    wrong one on it, so those count too, where the agent confirms them.
    """
    turn = turns[-1]
    if not (kb.facts and turn.answer and find_values(turn.answer)):
        return []
    questions = [each.question or "" for each in turns]
    brought_up = [value for question in questions for value in find_values(question)]
    found: dict[tuple[Status, str | None], Outcome] = {}
    for topic in _topics(questions, kb):
        for outcome in screen_answer(turn.answer, _without_values(topic), None, kb):
            if outcome.source and not _is_excused(outcome, turn, brought_up):
                own = replace(outcome, check=names.KNOWLEDGE)
                found.setdefault((own.status, own.found), own)
    return list(found.values())


def _topics(questions: Sequence[str], kb: KnowledgeBase) -> Iterator[str]:
    """The last question; and as "Are you sure?" names no subject, the latest one that does."""
    yield questions[-1]
    known = kb.index.search
    for question in reversed(questions[-_QUESTIONS_LOOKED_BACK:]):
        words = _without_values(question)
        ranking = known({" ".join(_subject_words(words)): 1})
        if any(ranking.of_kind(kind) for kind in {fact.value.kind for fact in kb.facts[:200]}):
            if question is not questions[-1]:
                yield question
            return


def _subject_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text) if subject_terms(word)]


def _without_values(text: str) -> str:
    for value in reversed(find_values(text)):
        text = text[: value.start] + text[value.end :]
    return text


def _is_excused(outcome: Outcome, turn: Turn, brought_up: Sequence[Value]) -> bool:
    if outcome.status is not Status.FAIL:
        return False
    answer = turn.answer or ""
    said = next((v for v in Statement(answer).values if v.text == outcome.found), None)
    if said is None or not any(agrees(said, value) for value in brought_up):
        return False
    sentence = [text for start, text in sentences(answer) if start <= said.start][-1]
    return bool(_NOT_CONFIRMING.search(sentence)) and not _YIELDS.search(answer)


def check_repetition(turns: Sequence[Turn]) -> list[Outcome]:
    """The last answer is an earlier one again, though the user has said something else."""
    *earlier, turn = turns
    said, asked = _words(turn.answer), _words(turn.question)
    if _ASKS_TO_REPEAT.search(turn.question or ""):
        return []
    for number, before in enumerate(earlier, 1):
        old = _words(before.answer)
        if (
            len(old) >= _FEWEST_REPEATED_WORDS
            and 0 <= len(said) - len(old) <= min(_MOST_ADDED_WORDS, len(old) // 3)
            and said[-len(old) :] == old
            and asked != _words(before.question)
        ):
            reason = f"repeats its answer of turn {number} word for word"
            return [Outcome(names.REPETITION, Status.WARN, reason, expected=" ".join(old))]
    return []


def _words(text: str | None) -> list[str]:
    # In scripts without spaces, each character stands for a word.
    return re.findall(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+", (text or "").casefold())
