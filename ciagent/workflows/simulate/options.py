"""What a simulation or an evaluation is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ciagent.judge.calls import CostEstimate
from ciagent.run.result import AttemptResult, Gate

TALKING, JUDGING = "conversations", "judge calls"


@dataclass(kw_only=True)
class SimulateOptions:
    command: str = "simulate"
    """Under which the run is stored."""
    runs: int = 1
    """Conversations for each scenario."""
    gate: Gate = field(default_factory=Gate)
    """Without a quorum, a scenario must pass in every run."""
    scenarios: Sequence[str] = ()
    tags: Sequence[str] = ()
    workers: int = 4
    mock: bool = False
    resume: str | None = None
    judges: Sequence[str] = ()
    """In the place of the spec's. All vote on rubrics, and the first model gives the scores."""
    no_scores: bool = False
    repeats: int = 1
    """How often `evaluate` asks the judge. Only an audit reads the scores after the first."""
    user_model: str | None = None
    send_agent_context: bool = False
    max_cost_usd: float | None = None
    contradictions_fail: bool = True
    """Else an answer that contradicts the knowledge fails only where its label is gated."""
    must_report_tools: bool = False
    """An expected call that is not reported fails its assertion, where it would be unknown."""
    notes: Sequence[str] = ()
    more_grading: Callable[[Sequence[AttemptResult]], None] | None = None
    """Adds outcomes to each batch of attempts once it has been scored."""

    progress: Callable[[str, int, int], None] | None = None
    """Told the stage (`TALKING` or `JUDGING`), the work done and the total."""
    announce: Callable[[CostEstimate], None] | None = None
    """Told of the judge's calls before they are made. It may raise to prevent them."""
    started: Callable[[str], None] | None = None
    """Told the run's id once it is stored."""

    def progress_of(self, stage: str) -> Callable[[int, int], None] | None:
        return self.progress and partial(self.progress, stage)
