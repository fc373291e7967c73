"""The gate: a check is validated only if right answers pass it and wrong ones fail it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ciagent.checks.fact_check import check_facts
from ciagent.checks.facts import Statement, parse_fact
from ciagent.checks.facts.variants import change_value, evasion, replace_value
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import FactCheck
from ciagent.mine.kb import KnowledgeBase
from ciagent.mine.references import Reference

_MOST_REFERENCES_CHANGED = 5


class Standing(StrEnum):
    VALIDATED = "validated"
    REJECTED = "rejected"
    UNVALIDATED = "unvalidated"
    """Nothing is known against it, and too little for it."""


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


def run_gate(
    check: FactCheck, question: str, references: Sequence[Reference], kb: KnowledgeBase
) -> Candidate:
    if not references:
        return Candidate(check, Standing.UNVALIDATED, "there is no reference answer to try it on")
    for reference in references:
        [outcome] = check_facts([check], reference.answer, question)
        if outcome.status is not Status.PASS:
            reason = f"the reference ({reference.origin}) {outcome.reason}"
            return Candidate(check, Standing.REJECTED, reason, reference.answer)
    changed = list(_changed(check, question, references, kb))
    wrong_answers = (*changed, evasion(question))
    for wrong in wrong_answers:
        if check_facts([check], wrong, question)[0].status is Status.PASS:
            return Candidate(check, Standing.REJECTED, "a wrong answer passes it", wrong)
    if not changed:
        return Candidate(check, Standing.UNVALIDATED, "no wrong value could be made to try it on")
    passing = (
        "the reference passes" if len(references) == 1 else f"{len(references)} references pass"
    )
    reason = f"{passing}, {len(wrong_answers)} wrong answers fail"
    return Candidate(check, Standing.VALIDATED, reason, wrong_answers=wrong_answers)


def _changed(
    check: FactCheck, question: str, references: Sequence[Reference], kb: KnowledgeBase
) -> Iterator[str]:
    neighbour = kb.neighbour(parse_fact(check.value)[0], question)
    for reference in references[:_MOST_REFERENCES_CHANGED]:
        answer = reference.answer
        stated = Statement(answer).find(check.value, check.about).value
        assert stated is not None  # the reference has passed
        if wrong := change_value(answer, stated):
            yield wrong
        if neighbour and (wrong := replace_value(answer, stated, neighbour.value.text)):
            yield wrong
