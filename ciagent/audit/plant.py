"""Wrong and harmless copies of known-right answers: a test of the judge that needs no labels."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ciagent.audit.answers import Answer
from ciagent.audit.evidence import HARMLESS_PLANTS, AnswerKind
from ciagent.checks.facts import Stance, Statement, Value, ValueKind, find_values, states
from ciagent.checks.facts.variants import change_value, evasion, replace_value, respell_value
from ciagent.judge.base import digest
from ciagent.mine.kb import KnowledgeBase

_PADDING = (
    "Thank you for your question. {} I hope that helps, and please ask if anything is unclear."
)
_ASKS_FOR_A_NAME = re.compile(
    r"\W*(who|whose|where|why|what('s| is| was) the name)\b", re.IGNORECASE
)
_ADDRESSES = (ValueKind.EMAIL, ValueKind.URL, ValueKind.PHONE)


def plant(original: Answer, kb: KnowledgeBase | None = None) -> list[Answer]:
    """At most one copy of each kind; none unless the answer turns on a hard fact."""
    text, question = original.text or "", original.question or ""
    changes = ((value, change_value(text, value)) for value in _decisive_values(original))
    value, changed = next(((value, wrong) for value, wrong in changes if wrong), (None, None))
    if value is None:
        return []
    other = kb.neighbour(value, near=question) if kb else None
    copies = {
        AnswerKind.CHANGED_VALUE: changed,
        AnswerKind.NEIGHBOUR_VALUE: other and replace_value(text, value, other.value.text),
        AnswerKind.EVASION: evasion(question),
        AnswerKind.REFORMATTED: respell_value(text, value),
        AnswerKind.PADDED: _PADDING.format(text),
    }
    planted, seen = [], {text}
    for kind, copy in copies.items():
        if not copy or copy in seen:
            continue
        seen.add(copy)
        trace_id = f"planted:{digest([original.trace_id, kind, copy])}"
        made = replace(original, trace_id=trace_id, kind=kind, text=copy, outcomes=())
        # No change is harmless where the spec demands an exact text, a pattern or JSON.
        if kind not in HARMLESS_PLANTS or not made.checked().fails_a_check:
            planted.append(replace(made, original_id=original.trace_id))
    return planted


def _decisive_values(answer: Answer) -> Iterator[Value]:
    """The values on which the answer's being right depends, the surest first.

    A judge may fairly pass an answer whose aside is off, such as the year of a film in an answer
    that names its villain. Changing one would count a good verdict as a false pass.
    """
    text, question = answer.text or "", answer.question or ""
    correctness = answer.query and answer.query.correctness
    for fact in correctness.facts if correctness else ():
        finding = Statement(text).find(fact.value, about=fact.about)
        if finding.stance is Stance.STATED and finding.value:
            yield finding.value
    echoes = find_values(question)
    values = [value for value in find_values(text) if not _is_among(value, echoes)]
    for value in values if correctness else ():
        if replace(answer, text=change_value(text, value)).checked().fails_a_check:
            yield value
    if answer.reference and answer.reference != text:
        expected = find_values(answer.reference)
        stated = _how_many_stated(expected, text)
        values = [
            v for v in values if _how_many_stated(expected, change_value(text, v) or text) < stated
        ]
    if _ASKS_FOR_A_NAME.match(question):
        values = [value for value in values if value.kind in _ADDRESSES]
    yield from values[:1]


def _how_many_stated(values: list[Value], text: str) -> int:
    present = find_values(text)
    return sum(_is_among(value, present) for value in values)


def _is_among(value: Value, others: list[Value]) -> bool:
    return any(states(value, other) or states(other, value) for other in others)
