"""Wrong and harmless copies of known-right answers: a test of the judge that needs no labels."""

from collections.abc import Iterator
from dataclasses import replace

from ciagent.audit.answers import Answer
from ciagent.audit.evidence import HARMLESS_PLANTS, Kind
from ciagent.facts import Stance, Statement, Value, find_values, states
from ciagent.facts.variants import change_value, evasion, replace_value, respell_value
from ciagent.judge.base import digest
from ciagent.kb import KnowledgeBase

_PADDING = (
    "Thank you for your question. {} I hope that helps, and please ask if anything is unclear."
)


def plant(original: Answer, kb: KnowledgeBase | None = None) -> list[Answer]:
    """At most one copy of each kind; none for an answer without a hard fact."""
    text, question = original.text or "", original.question or ""
    changes = [
        (value, wrong) for value in _hard_facts(original) if (wrong := change_value(text, value))
    ]
    if not changes:
        return []
    # The value that the checks guard is the one that the question is about.
    guarded = (c for c in changes if replace(original, text=c[1]).checked().fails_a_check)
    value, changed = next(guarded, changes[0])
    other = kb.neighbour(value, near=question) if kb else None
    copies = {
        Kind.CHANGED_VALUE: changed,
        Kind.NEIGHBOUR_VALUE: other and replace_value(text, value, other.value.text),
        Kind.EVASION: evasion(question),
        Kind.REFORMATTED: respell_value(text, value),
        Kind.PADDED: _PADDING.format(text),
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


def _hard_facts(answer: Answer) -> Iterator[Value]:
    """The query's facts, then any value that does more than echo the question."""
    text = answer.text or ""
    correctness = answer.query and answer.query.correctness
    for fact in correctness.facts if correctness else ():
        finding = Statement(text).find(fact.value, about=fact.about)
        if finding.stance is Stance.STATED and finding.value:
            yield finding.value
    asked = find_values(answer.question or "")
    for value in find_values(text):
        if not any(states(value, echoed) for echoed in asked):
            yield value
