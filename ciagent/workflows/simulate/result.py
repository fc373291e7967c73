"""The result of a simulation. Turns count from 1."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct

from ciagent.core.outcome import Fault, Status
from ciagent.core.spec.schema import Scenario
from ciagent.core.turn import ToolUse
from ciagent.run.result import RunResult
from ciagent.workflows.simulate.metric_names import Label


class RatingState(StrEnum):
    SCORED = "scored"
    SKIPPED = "skipped"
    """The metric does not apply, or was not asked for."""
    ERROR = "error"


class MetricRating(Struct, frozen=True, gc=False):
    """A metric's number or label. Unless it was scored, both are None and `reason` says why."""

    state: RatingState
    value: float | None = None
    label: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, value: float, reason: str | None = None) -> Self:
        return cls(RatingState.SCORED, value, reason=reason)

    @classmethod
    def skipped(cls, reason: str) -> Self:
        return cls(RatingState.SKIPPED, reason=reason)

    @classmethod
    def error(cls, reason: str) -> Self:
        return cls(RatingState.ERROR, reason=reason)


Ratings = dict[str, MetricRating]
"""A rating for each metric."""


@dataclass(slots=True)
class Scorecard:
    """One conversation's ratings."""

    turns: list[Ratings]
    whole: Ratings

    def mean(self, metric: str) -> MetricRating:
        """Return the mean over the turns, unless one is unscored: the rest would be biased."""
        if metric in self.whole:
            return self.whole[metric]
        own = [turn[metric] for turn in self.turns if metric in turn]
        for rating in sorted(own, key=lambda rating: rating.state is not RatingState.ERROR):
            if rating.state is not RatingState.SCORED:
                return rating
        values = [rating.value for rating in own if rating.value is not None]
        return (
            MetricRating.of(sum(values) / len(values))
            if values
            else MetricRating.error("no turn has it")
        )


class TurnFailure(Struct, frozen=True, gc=False):
    label: Label
    reason: str
    check: str
    by_judge: bool
    subject: str | None = None
    """What the check was about, such as the fact that was contradicted."""


class GaveIn(Struct, frozen=True, gc=False):
    turn: int
    pushbacks: int
    """How many times the user had pushed back by then."""
    reason: str
    by_judge: bool


@dataclass(slots=True)
class Exchange:
    number: int
    trace_id: str
    user: str | None
    answer: str | None
    tools: tuple[ToolUse, ...] | None
    """None if tool use is unknown."""
    ratings: Ratings
    failures: list[TurnFailure]
    """The failures that checks found come first, then the most severe."""


@dataclass(slots=True)
class Transcript:
    conversation_id: str
    scenario: str
    run: str
    status: Status
    ended_by: str | None
    fault: Fault | None
    turns: list[Exchange]
    ratings: Ratings
    """The ratings of the whole conversation, and the means of its turns' ratings."""
    gave_in: GaveIn | None


class Occurrence(Struct, kw_only=True, gc=False):
    conversation_id: str
    scenario: str
    run: str
    turn: int
    user: str | None
    answer: str | None
    reason: str


class FailureGroup(Struct, kw_only=True):
    """Turns that failed in the same way."""

    id: str
    label: Label
    severity: str
    description: str
    by_judge: bool
    count: int
    conversations: int
    scenarios: list[str]
    occurrences: list[Occurrence]


class MetricSummary(Struct, kw_only=True):
    """One metric, summarised over all the conversations."""

    metric: str
    mean: float | None
    lowest: float | None
    out_of: float | None
    scored: int
    skipped: int
    errors: int
    reason: str | None
    """The most frequent reason why a conversation was not scored."""


class GateSummary(Struct, kw_only=True):
    """Counts of conversations. The scenarios' verdicts, with any quorum, decide the exit code."""

    metric: str
    rule: str
    status: Status
    held: int
    failed: int
    not_measured: int
    not_applicable: int


class SimulationSpending(Struct, kw_only=True):
    limit_usd: float | None = None
    usd: dict[str, float] = {}
    """The amounts spent on the agent, the simulated user and the judge, at list price."""
    uncounted: dict[str, int] = {}
    """The number of calls whose cost is unknown."""
    aborted: bool = False
    stop_reason: str | None = None


class Details(Struct, kw_only=True):
    """The settings and spending that are stored with a simulation's run."""

    user_model: str | None = None
    judge: str | None = None
    prompt_template: str | None = None
    spending: SimulationSpending | None = None
    ranges: dict[str, tuple[float, float]] = {}
    gates: list[tuple[str, str]] = []
    """Each gate's metric and its rule in words."""
    audit_judges: dict[str, str] = {}
    """For each metric, the name that `judge-audit --judge` takes."""
    audit_datasets: list[str] = []
    conversation_ids: dict[str, str] = {}
    """The ids that imported conversations came with, keyed by their first turn's trace."""


@dataclass(kw_only=True)
class Simulation:
    run: RunResult
    scenarios: dict[str, Scenario]
    """The scenario of each case."""
    conversations: list[Transcript]
    metrics: list[MetricSummary]
    gates: list[GateSummary]
    failures: list[FailureGroup]
    details: Details
