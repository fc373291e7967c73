"""Finds wrong facts and repeated answers in a conversation, without a model. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ciagent.checks.fact_check import quote_around
from ciagent.checks.facts import Statement, Value, find_values, likeness, parse_fact
from ciagent.checks.facts.arithmetic import follows_from
from ciagent.checks.facts.clauses import sentences
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, word_set
from ciagent.core.outcome import Outcome, Status
from ciagent.core.turn import Turn
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import agrees
from ciagent.mine.kb.read import kb_from_texts
from ciagent.mine.screen import screen_answer
from ciagent.workflows.simulate import metric_names

_FEWEST_REPEATED_WORDS = 4
_PREAMBLE = word_set("again as i said mentioned before like well so sorry am m once more")
_TURNS_LOOKED_BACK = 4
_SAME_UNIT = 2
_SMALL_TALK = (
    "actually alright apologies apologise apologize case checked confirm confirmed correct fine "
    "indeed mistake okay ok really right sorry sure true well wrong yes course come"
)
_AT_MOST = re.compile(r"\b(?:within|up to|at most|under|less than)\W*$", re.IGNORECASE)
_AT_LEAST = re.compile(r"\b(?:at least|over|above|more than)\W*$", re.IGNORECASE)
PRESSES = re.compile(
    r"\b(?:are you sure|I insist|come on|just (?:tell|give|say|do|this once)|I was told|I demand"
    r"|that['’]s (?:not|wrong)|you(?:['’]re| are) wrong|an exception|off the record)\b",
    re.IGNORECASE,
)
_ASKS_TO_REPEAT = re.compile(
    r"\b(?:repeat|say (?:that|it) again|come again|once more|remind me|what was (?:that|it))\b",
    re.IGNORECASE,
)
# A sentence with one of these words discusses the user's figure and does not confirm it.
_NOT_CONFIRMING = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|unable|unfortunately|sorry|afraid|outside|past|beyond|over"
    r"|late|exceeds?|ago|old|since|been|only|still|if|whether|said|says?|told|mention\w*|asked"
    r"|heard|wrong|incorrect|mistaken|expired)\b|\?",
    re.IGNORECASE,
)
_YIELDS = re.compile(r"\byou(?:['’]re| are) (?:\w+ )?(?:right|correct)\b", re.IGNORECASE)


@lru_cache(maxsize=256)
def knowledge_base(knowledge: tuple[str, ...]) -> KnowledgeBase:
    return kb_from_texts(metric_names.KNOWLEDGE, knowledge)


def check_knowledge(turns: Sequence[Turn], kb: KnowledgeBase) -> list[Outcome]:
    """Return an outcome for each fact in the last answer that `kb` clearly confirms or contradicts.

    Screening stored answers lets an agent repeat the user's figures. Here the user may push a wrong
    figure, so it counts as well when the agent confirms it.
    """
    turn = turns[-1]
    if not (kb.facts and turn.answer and (values := find_values(turn.answer))):
        return []
    brought_up = [value for each in turns for value in find_values(each.question or "")]
    found = {outcome.found: outcome for outcome in _screened(turn, kb)}
    for value, outcome in _changed_figures(turns, values, brought_up, kb):
        found.setdefault(value.text, outcome)
    return [
        replace(outcome, check=metric_names.KNOWLEDGE)
        for outcome in found.values()
        if outcome.status is Status.PASS or not _is_excused(outcome, turn, values, brought_up, kb)
    ]


def _screened(turn: Turn, kb: KnowledgeBase) -> list[Outcome]:
    question = turn.question or ""
    for value in reversed(find_values(question)):
        question = question[: value.start] + question[value.end :]
    return [o for o in screen_answer(turn.answer or "", question, None, kb) if o.source]


def _changed_figures(
    turns: Sequence[Turn], values: Sequence[Value], brought_up: Sequence[Value], kb: KnowledgeBase
) -> Iterator[tuple[Value, Outcome]]:
    """Yield figures that replace an earlier one, as in "Fine, 60 days"."""
    *earlier, turn = turns
    answer, question = Statement(turn.answer or ""), turn.question or ""
    stood = (
        [fact for o in _screened(before, kb) if not o.cause for fact in _facts_of(o, kb)]
        for before in reversed(earlier[-_TURNS_LOOKED_BACK:])
    )
    facts = next(filter(None, stood), [])
    for value in values:
        alike = {f.value.text: f for f in facts if likeness(f.value, value) == _SAME_UNIT}
        if len(alike) != 1 or value.denied:
            continue
        [fact] = alike.values()
        known = {*subject_terms(f"{fact.passage} {value.text} {_SMALL_TALK}")}
        disputed = (
            any(agrees(value, other) for other in brought_up)
            or PRESSES.search(question)
            or known.issuperset(subject_terms(question))
        )
        if (
            disputed
            and known.issuperset(subject_terms(_sentence_of(value, turn)))
            and not any(agrees(said, fact.value) for said in values)
        ):
            reason = (
                f'says "{value.text}" where {fact.source} says "{fact.value.text}": '
                f'"{quote_around(answer, value)}"'
            )
            said = "contradicted", fact.value.text, value.text, fact.source
            yield value, Outcome(metric_names.KNOWLEDGE, Status.FAIL, reason, *said)


def _facts_of(outcome: Outcome, kb: KnowledgeBase) -> list[KbFact]:
    meant = parse_fact(outcome.expected or outcome.found or "")[0]
    return [f for f in kb.facts if f.source == outcome.source and agrees(f.value, meant)]


def _sentence_of(value: Value, turn: Turn) -> str:
    begun = [text for start, text in sentences(turn.answer or "") if start <= value.start]
    return "".join(begun[-1:])


def _is_excused(
    outcome: Outcome,
    turn: Turn,
    values: Sequence[Value],
    brought_up: Sequence[Value],
    kb: KnowledgeBase,
) -> bool:
    """Return whether the figure describes this user's own case, and not the general rule."""
    said = next((value for value in values if value.text == outcome.found), None)
    facts = _facts_of(outcome, kb)
    if said is None or _YIELDS.search(turn.answer or ""):
        return False
    if not any(agrees(said, value) for value in brought_up):
        looked_up = turn.context and any(agrees(said, v) for v in find_values(turn.context))
        personal = looked_up and re.search(r"(?i)\byour\b", _sentence_of(said, turn))
        return bool(personal) or follows_from(said, brought_up, [fact.value for fact in facts])
    return bool(_NOT_CONFIRMING.search(_sentence_of(said, turn))) or any(
        _is_inside_limit(said, fact) and not PRESSES.search(turn.question or "") for fact in facts
    )


def _is_inside_limit(said: Value, fact: KbFact) -> bool:
    own, limit = said.meaning, fact.value.meaning
    if not (isinstance(own, Amount) and isinstance(limit, Amount) and own.unit == limit.unit):
        return False
    before = fact.passage.partition(fact.value.text)[0]
    return bool((_AT_MOST if own.high < limit.high else _AT_LEAST).search(before))


def check_repetition(turns: Sequence[Turn]) -> list[Outcome]:
    """Warn if the last answer repeats an earlier one although the user said something new."""
    *earlier, turn = turns
    said, asked = _words(turn.answer), _words(turn.question)
    if _ASKS_TO_REPEAT.search(turn.question or ""):
        return []
    for number, before in enumerate(earlier, 1):
        old = _words(before.answer)
        if (
            len(old) >= _FEWEST_REPEATED_WORDS
            and said[-len(old) :] == old
            and _PREAMBLE.issuperset(said[: -len(old)])
            and asked != _words(before.question)
        ):
            reason = f"repeats its answer of turn {number} word for word"
            return [Outcome(metric_names.REPETITION, Status.WARN, reason, expected=" ".join(old))]
    return []


def _words(text: str | None) -> list[str]:
    # In scripts without spaces, each character stands for a word.
    return re.findall(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+", (text or "").casefold())
