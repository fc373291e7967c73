"""What a user asks of a simulation or an evaluation, beyond the options of any run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ciagent.run.options import RunOptions


@dataclass(kw_only=True)
class SimulateOptions(RunOptions):
    """All judges vote on rubrics, and the first one that is a model gives the scores."""

    UNIT: ClassVar[str] = "conversations"
    STORED: ClassVar[tuple[str, ...]] = (
        *RunOptions.STORED,
        *("no_scores", "user_model", "send_agent_context"),
    )

    command: str = "simulate"
    scenarios: Sequence[str] = ()
    no_scores: bool = False
    repeats: int = 1
    """How often `evaluate` asks the judge. Only an audit reads the scores after the first."""
    user_model: str | None = None
    send_agent_context: bool = False
    contradictions_fail: bool = True
    """If false, an answer that contradicts the knowledge fails only where its label is gated."""
    must_report_tools: bool = False
    """If true, an expected call that is not reported fails. Otherwise its result is unknown."""
