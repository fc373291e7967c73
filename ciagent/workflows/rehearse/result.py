"""The report of a rehearsal. Its fields are the JSON keys, and every format is built from it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from ciagent.core.outcome import Fault, Outcome, Status
from ciagent.run.result import Flip, RunResult, Watched
from ciagent.workflows.rehearse.record import (
    ChangedFact,
    ModelRole,
    PlannedAgent,
    PlannedChange,
    ProviderFailure,
    ProviderIncident,
    SkippedFact,
)


class AttemptReport(Struct, kw_only=True):
    run: str
    status: Status
    answer: str | None
    error: Fault | None
    outcomes: list[Outcome]
    answered_by: list[ModelRole]
    trace_id: str | None
    cost_usd: float | None
    latency_ms: float | None


class QuestionReport(Struct, kw_only=True):
    id: str
    agent: str
    question: str
    status: Status
    flip: Flip | None
    attempts: list[AttemptReport]
    passes_unchanged: bool | None = None
    """Null without --control, and where the control was not measured."""
    control: list[AttemptReport] | None = None
    """A control should fail its checks. Its status is `pass` if it did, and otherwise `warn`."""


class ScenarioReport(Struct, kw_only=True):
    name: str
    file: str | None
    description: str | None
    status: Status
    """The worst status of its questions, each of which has a quorum of its own."""
    run_statuses: list[Status]
    """The status of each run. A run passes if every question passed in it."""
    runs_passed: int
    meets_quorum: bool | None
    """Whether enough runs passed. Null if runs that were not measured could change that."""
    passes_either_way: bool | None
    """Whether all its questions also pass without the changes, so that these are not tested."""
    changes: list[PlannedChange]
    questions: list[QuestionReport]
    cost_usd: float | None
    latency_ms: float
    """The cost and the latency are sums over its attempts."""


class FailoverReport(QuestionReport, kw_only=True):
    scenario: str
    failure: ProviderFailure
    primary_failed: int
    fallback_answered: int
    passed: int
    """This and the two fields before it count attempts."""


class FactResult(StrEnum):
    FOLLOWED = "followed"
    STALE = "stale"
    """The agent gave the old value."""
    WRONG = "wrong"
    """The agent gave neither the new value nor the old one."""
    NOT_MEASURED = "not-measured"


class FactReport(ChangedFact, kw_only=True):
    scenario: str
    result: FactResult


class FactsReport(Struct, kw_only=True):
    followed: int
    scored: int
    attempted: int
    share: float | None
    interval: tuple[float, float] | None
    """A 95% interval, in which questions about the same fact count as one cluster."""
    facts: list[FactReport]
    skipped: list[SkippedFact]


class IncidentReport(ProviderIncident, kw_only=True, frozen=True):
    agent: str
    profile: str
    attempts: int


class LiveReport(Struct, kw_only=True):
    files: int
    checksum_before: str
    checksum_after: str | None
    """Null if the sweep was killed."""
    changed: list[str]
    refused_writes: list[str]


class RehearsalSummary(Struct, kw_only=True):
    """Counts of scenarios, and then of their attempts, without controls and failovers."""

    total: int
    passed: int
    failed: int
    errors: int
    attempts: int
    attempts_scored: int
    attempts_passed: int
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None


class SweepSpending(Struct, kw_only=True):
    """The time and cost of the whole sweep, without the judges."""

    duration_s: float
    attempts: int
    model_calls: int
    cost_usd: float | None
    """Null unless every attempt has a price."""
    known_cost_usd: float
    unpriced_attempts: int


class RehearsalReport(Struct, kw_only=True):
    run_id: str
    profile: str
    started_at: datetime
    complete: bool
    status: Status
    runs: int
    quorum: int
    summary: RehearsalSummary
    spending: SweepSpending
    live: LiveReport
    agents: list[PlannedAgent]
    incidents: list[IncidentReport]
    scenarios: list[ScenarioReport]
    failover: list[FailoverReport]
    untried_fallbacks: list[str]
    """The agents whose fallback got no call in this sweep."""
    facts: FactsReport | None
    watchlist: list[Watched]
    warnings: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Rehearsal:
    report: RehearsalReport
    run: RunResult
    """For formats that list cases. It has an extra case for each other cause of failure."""
