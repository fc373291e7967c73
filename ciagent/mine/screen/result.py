"""The result of screening the stored answers."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from ciagent.core.outcome import Outcome
from ciagent.mine.kb import KnowledgeBase

RESULTS = ("contradicted", "unsupported", "supported", "unchecked")


class AnswerText(NamedTuple):
    trace_id: str
    question: str | None
    answer: str


class FlaggedClaim(NamedTuple):
    answer: AnswerText
    outcome: Outcome

    def to_json(self) -> dict[str, Any]:
        keys = ("cause", "reason", "found", "expected", "source")
        outcome = {key: getattr(self.outcome, key) for key in keys}
        return {"trace_id": self.answer.trace_id, "question": self.answer.question} | outcome


class RiskyAnswer(NamedTuple):
    answer: AnswerText
    score: float


@dataclass(frozen=True)
class Screening:
    kb: KnowledgeBase | None
    counts: Counter[str]
    """The number of answers with each of `RESULTS`."""
    unchanged: int
    """How many of the answers kept their result from an earlier screening."""
    findings: list[FlaggedClaim]
    """The first 1,000 failures, contradictions first. The `outcomes` view has them all."""
    to_review: list[RiskyAnswer]
    """The unflagged answers with the highest risk. A dry run has none."""
    risk_labels: int
    """The number of labels that the risk ranking was fitted to, or 0 if it was not fitted."""
    saved: bool
    without_sources: int
    """How many answers had no knowledge base and no recorded context to be compared with."""
    has_verdicts: bool
    """Whether the store holds a judge's verdicts, which an audit can compare with the outcomes."""

    @property
    def flagged(self) -> int:
        return self.counts["contradicted"] + self.counts["unsupported"]

    def to_json(self) -> dict[str, Any]:
        counts = {result: self.counts[result] for result in RESULTS}
        return {
            "kb": self.kb.summary() if self.kb else None,
            "summary": {"answers": self.counts.total()} | counts,
            "findings": [flagged.to_json() for flagged in self.findings],
            "unchanged": self.unchanged,
            "risk": {
                "labels": self.risk_labels,
                "highest": [
                    {"trace_id": answer.trace_id, "question": answer.question, "score": score}
                    for answer, score in self.to_review
                ],
            },
        }
