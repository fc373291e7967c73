"""Recorded opinions of an answer: scores, their cut-offs, and the results of attempts."""

from typing import Any

from msgspec import Struct

from ciagent.core.outcome import Status


class Score(Struct, kw_only=True, gc=False):
    """A recorded opinion of a trace's answer: a judgment, or a label if a person gave it."""

    trace_id: str | None
    """None if the source names only `span_id`."""
    name: str
    """The judge, or what the person was asked to rate."""
    span_id: str | None = None
    human: bool = False
    rater: str | None = None
    verdict: Status | None = None
    """None when `value` is to be held against a cut-off."""
    value: float | None = None
    reason: str | None = None
    repeat: int | None = None
    """Numbered in order of appearance when None."""
    score_id: str | None = None
    scored_us: int | None = None
    attributes: dict[str, Any] | None = None


class Cutoff(Struct, frozen=True):
    """Where a numeric score turns from fail to pass."""

    pass_at: float
    lower_is_better: bool = False
    """If so, scores below `pass_at` pass; otherwise `pass_at` and above."""

    def verdict(self, score: float) -> Status:
        return Status.PASS if (score < self.pass_at) == self.lower_is_better else Status.FAIL


class Attempt(Struct, kw_only=True, gc=False):
    """One run's try at one case."""

    trace_id: str
    dataset: str
    case_id: str
    run: str
    status: Status
