"""What a user asks of a run, whichever command starts it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from ciagent.judge.budget import CostEstimate
from ciagent.run.result import AttemptResult, Gate

JUDGE_CALLS = "judge calls"


@dataclass(kw_only=True)
class RunOptions:
    UNIT: ClassVar[str] = "attempts"
    """What the progress display counts."""
    STORED: ClassVar[tuple[str, ...]] = ("judges", "ensemble_share", "max_cost_usd", "skip_rubrics")
    """The options that `--resume` restores, besides the runs, the gate and `mock`."""

    command: str = "test"
    """The name that the run is stored under."""
    runs: int = 1
    gate: Gate = field(default_factory=Gate)
    tags: Sequence[str] = ()
    workers: int = 4
    mock: bool = False
    """No real agent answers, no judge is asked, and the run stays out of histories and audits."""
    resume: str | None = None
    """The id of an interrupted run to finish, or `latest`."""
    resume_command: str | None = None
    """The command line that can finish this run, without `--resume`."""
    judges: Sequence[str] = ()
    """These replace the spec's judges."""
    ensemble_share: float = 1.0
    skip_rubrics: bool = False
    max_cost_usd: float | None = None
    notes: Sequence[str] = ()
    more_grading: Callable[[Sequence[AttemptResult]], None] | None = None
    """Adds outcomes to each batch of graded attempts, whose turns still have all their steps."""

    progress: Callable[[str, int, int], None] | None = None
    """Called with the unit (`UNIT` or `JUDGE_CALLS`), the work done and the total."""
    announce: Callable[[CostEstimate], None] | None = None
    """Called before the judge's calls are made. It may raise to prevent them."""
    started: Callable[[str], None] | None = None
    """Called with the run's id once the run is stored."""

    def progress_of(self, unit: str) -> Callable[[int, int], None] | None:
        return self.progress and partial(self.progress, unit)
