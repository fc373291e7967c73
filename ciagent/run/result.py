"""The results of a run: its cases, their attempts, and the gate that judged them."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from ciagent.core.outcome import PASSING, Fault, FaultKind, Outcome, Status, worst_status
from ciagent.core.turn import Turn


class FlipSource(StrEnum):
    INFRA_ERROR = "infra-error"
    WORLD_MISS = "world-miss"
    SIMULATION_VARIANCE = "simulation-variance"
    JUDGE_FLAKE = "judge-flake"
    RETRIEVAL_VARIANCE = "retrieval-variance"
    AGENT_VARIANCE = "agent-variance"
    MIXED = "mixed"


@dataclass(frozen=True, slots=True)
class Flip:
    source: FlipSource
    reason: str
    """The evidence for this source."""
    confirmed: bool = True


@dataclass(slots=True)
class GradedTurn:
    turn: Turn
    outcomes: list[Outcome] = field(default_factory=list)


@dataclass(slots=True)
class AttemptResult:
    case_id: str
    run: str
    turns: list[GradedTurn]
    fault: Fault | None = None
    ended_by: str | None = None
    recorded: Status | None = None
    """The verdict of an imported attempt, which has no outcomes."""

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for graded in self.turns for outcome in graded.outcomes]

    @property
    def last(self) -> Turn | None:
        return self.turns[-1].turn if self.turns else None

    @property
    def status(self) -> Status:
        """`WARN` passes. `SKIP` means that nothing was checked."""
        statuses = {outcome.status for graded in self.turns for outcome in graded.outcomes}
        if self.fault:
            statuses.add(Status.ERROR)
        return self.recorded or (statuses.pop() if len(statuses) == 1 else worst_status(statuses))

    @property
    def missed_world(self) -> bool:
        return self.fault is not None and self.fault.kind is FaultKind.WORLD_MISS

    @property
    def problem(self) -> str | None:
        """The first reason why it did not pass."""
        status = self.status
        if status is Status.ERROR and self.fault:
            return f"{self.fault.kind}: {self.fault.message}"
        reasons = (outcome.reason for outcome in self.outcomes if outcome.status is status)
        return None if status in PASSING else next(reasons, None)


@dataclass(slots=True)
class CaseResult:
    case_id: str
    title: str
    tags: list[str]
    attempts: list[AttemptResult]
    flip: Flip | None = None
    verdict: Status = Status.SKIP
    """The gate's verdict on all the attempts together."""
    xfail: bool = False

    @property
    def expectation(self) -> Literal["XFAIL", "XPASS"] | None:
        """Whether the known bug occurred. None if there is none, or it was not measured."""
        if not self.xfail or self.having(Status.ERROR) or self.verdict is Status.SKIP:
            return None
        return "XPASS" if self.verdict in PASSING else "XFAIL"

    def having(self, *statuses: Status) -> list[AttemptResult]:
        return [attempt for attempt in self.attempts if attempt.status in statuses]

    @property
    def tries(self) -> tuple[int, int]:
        """The numbers of passed attempts and of scored attempts."""
        statuses = [attempt.status for attempt in self.attempts]
        passes = sum(map(statuses.count, PASSING))
        return passes, passes + statuses.count(Status.FAIL)

    def verdicts(self, runs: list[str]) -> list[bool | None]:
        """Whether it passed in each of these runs. None where it was not measured."""
        passed = {a.run: a.status in PASSING for a in self.having(*PASSING, Status.FAIL)}
        return [passed.get(run) for run in runs]

    @property
    def typical(self) -> AttemptResult | None:
        """The last attempt whose status matches the verdict."""
        alike = self.having(self.verdict) or self.having(*PASSING) or self.attempts
        return alike[-1] if alike else None


@dataclass(frozen=True, slots=True)
class Gate:
    """What a case must do to pass. By default it may flip, as long as it passes once."""

    quorum: int | None = None
    every_run: bool = False
    flaky_sources: tuple[FlipSource, ...] = ()
    """A flip with one of these sources fails its case."""


@dataclass(frozen=True, slots=True)
class Watched:
    """A case that has often met its quorum with no pass to spare."""

    case_id: str
    title: str
    narrow_passes: int
    of_last: int

    def describe(self, runs_word: str = "runs") -> str:
        recent = f"the last {self.of_last} {runs_word}"
        return f"only just met the quorum in {self.narrow_passes} of {recent}"


@dataclass(kw_only=True)
class RunResult:
    run_id: str
    command: str
    name: str
    """The agent, or an imported dataset."""
    started_at: datetime
    ended_at: datetime | None = None
    runs: list[str]
    """The names of the suite's repetitions, in order."""
    mock: bool = False
    rescored_from: str | None = None
    gate: Gate = Gate()
    cases: list[CaseResult] = field(default_factory=list)
    watchlist: list[Watched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] | None = None
    """The options that `--resume` restores."""
    resume_command: str | None = None
    spent_usd: float | None = None
    """What the run had cost when it was interrupted."""

    @property
    def agent_status(self) -> Status:
        """The verdict on the agent. A mock run tests no agent, so it never passes."""
        return Status.SKIP if self.mock and self.verdict in PASSING else self.verdict

    @property
    def verdict(self) -> Status:
        """`FAIL` wins over `ERROR`; `SKIP` means that nothing was measured."""
        return worst_status(
            Status.WARN if case.expectation == "XFAIL" else case.verdict for case in self.cases
        )
