"""Validates a check: the right answers must pass it, and wrong copies of them must fail it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import Any

from ciagent.checks.fact_check import check_facts
from ciagent.checks.facts import Statement, Value, likeness, parse_fact
from ciagent.checks.facts.expectation import expectation_of
from ciagent.checks.facts.variants import change_value, evasion, replace_value, swap_values
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import FactCheck
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.references import Reference

_MAX_REFERENCES_CHANGED = 5
_MAX_SWAPS = 3


class Standing(StrEnum):
    VALIDATED = "validated"
    REJECTED = "rejected"
    UNVALIDATED = "unvalidated"
    """It may be right, but there is no reference or no source to confirm it."""


@dataclass(frozen=True, slots=True)
class Candidate:
    check: FactCheck
    status: Standing
    reason: str
    answer: str | None = None
    """The answer that rejected it."""
    wrong_answers: tuple[str, ...] = ()
    """The evidence: wrong answers that it fails."""
    proposed_by: str = "kb"
    in_spec: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self.check, key) for key in ("value", "about", "source", "quote")},
            "status": self.status.value,
            "reason": self.reason,
            "answer": self.answer,
            "wrong_answers": list(self.wrong_answers),
            "proposed_by": self.proposed_by,
            "in_spec": self.in_spec,
        }


def validate(
    checks: Sequence[FactCheck], question: str, references: Sequence[Reference], kb: KnowledgeBase
) -> Candidate:
    """Try out the forms of one check, which differ in `about`, and return the best.

    That is the first form which also fails a reference whose values are swapped. If there is none,
    it is the first that is not rejected.
    """
    neighbour = kb.neighbour(parse_fact(checks[0].value)[0], question) if references else None
    tried = []
    for check in checks:
        candidate = _try_out(check, question, references, neighbour)
        if candidate.status is Standing.VALIDATED:
            swaps = tuple(_with_values_swapped(check, question, references))
            if not any(_passes(check, question, wrong) for wrong in swaps):
                return _validated(check, references, (*swaps, *candidate.wrong_answers))
            note = (
                "; it cannot tell this value from another one in the reference if they are swapped"
            )
            candidate = replace(candidate, reason=candidate.reason + note)
        tried.append(candidate)
    return next((c for c in tried if c.status is not Standing.REJECTED), tried[0])


def _try_out(
    check: FactCheck, question: str, references: Sequence[Reference], neighbour: KbFact | None
) -> Candidate:
    if not references:
        return Candidate(check, Standing.UNVALIDATED, "there is no reference answer to try it on")
    for reference in references:
        [outcome] = check_facts([check], reference.answer, question)
        if outcome.status is not Status.PASS:
            reason = f"the reference ({reference.origin}) {outcome.reason}"
            return Candidate(check, Standing.REJECTED, reason, reference.answer)
    changed = []
    for statement, stated in _stated_values(check, question, references):
        answer = statement.plain.original
        changed.append(change_value(answer, stated))
        if neighbour:
            changed.append(replace_value(answer, stated, neighbour.value.text))
    wrong_answers = (*filter(None, changed), evasion(question))
    for wrong in wrong_answers:
        if _passes(check, question, wrong):
            return Candidate(check, Standing.REJECTED, "a wrong answer passes it", wrong)
    if not any(changed):
        return Candidate(check, Standing.UNVALIDATED, "no wrong value could be made to try it on")
    return _validated(check, references, wrong_answers)


def _validated(
    check: FactCheck, references: Sequence[Reference], wrong_answers: tuple[str, ...]
) -> Candidate:
    count = len(references)
    passing = "the reference passes" if count == 1 else f"{count} references pass"
    reason = f"{passing}, {len(wrong_answers)} wrong answers fail"
    return Candidate(check, Standing.VALIDATED, reason, wrong_answers=wrong_answers)


def _passes(check: FactCheck, question: str, answer: str) -> bool:
    return check_facts([check], answer, question)[0].status is Status.PASS


def _stated_values(
    check: FactCheck, question: str, references: Sequence[Reference]
) -> Iterator[tuple[Statement, Value]]:
    """Yield each reference, with the value by which it passes the check."""
    expectation = expectation_of(question, check.quote, check.tolerance)
    for reference in references[:_MAX_REFERENCES_CHANGED]:
        statement = Statement(reference.answer)
        if stated := statement.find(check.value, check.about, expectation=expectation).value:
            yield statement, stated


def _with_values_swapped(
    check: FactCheck, question: str, references: Sequence[Reference]
) -> Iterator[str]:
    for statement, stated in _stated_values(check, question, references):
        others = [v for v in statement.values if v.kind is stated.kind and likeness(v, stated)]
        swapped = (swap_values(statement.plain.original, stated, other) for other in others)
        yield from islice(filter(None, swapped), _MAX_SWAPS)
