"""The options of an audit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ciagent.core.scale import Scale
    from ciagent.core.spec.load import SpecFile
    from ciagent.ingest.plugin.importer import TableOptions
    from ciagent.judge.budget import Budget, CostEstimate

DEFAULT_REPEATS = 3
DEFAULT_EPSILON = 0.1
DEFAULT_TARGET_WIDTH = 0.1
PERIODS = ("week", "day", "release")
GROUPINGS = ("tag", "model", "dataset", *PERIODS)
LEVELS = ("answer", "trajectory", "step", "session")
TABLE_LABELS = "label"
"""The name under which a table's `label` column is stored."""


@dataclass(frozen=True)
class AuditOptions:
    """The fields follow the flags of `ciagent judge-audit`."""

    judges: Sequence[str | Callable[[Any], object]] = ()
    rubrics: Sequence[str] = ()
    prompt_files: Sequence[Path] = ()
    spec_file: "SpecFile | None" = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `JudgeSettings` that override the spec's."""
    scales: "TableOptions | None" = None
    """The scales and cut-offs that the user gave, which replace the stored ones."""
    criterion: str | None = None
    level: str | None = None

    datasets: Sequence[str] = ()
    answers_file: Path | None = None
    baseline_dir: Path | None = None
    live: bool = False
    since: datetime | None = None
    sample: int | None = None
    leave_out: Collection[str] = ()
    """The ids of answers to exclude."""
    plant: bool = False

    label_files: Sequence[Path] = ()
    label_name: str | None = None
    to_label: int | None = None
    sheet: Path | None = None

    repeats: int | None = None
    """If None, every stored repeat is used, and `DEFAULT_REPEATS` are asked for."""
    offline: bool = False
    workers: int = 4
    max_cost_usd: float | None = None
    budget: "Budget | None" = None
    """A budget that is shared with other work. It replaces `max_cost_usd`."""
    approve: "Callable[[CostEstimate], None] | None" = None
    progress: Callable[[int, int], None] | None = None
    watch_agent: Callable[[Any], AbstractContextManager[object]] = nullcontext
    """Wraps the run of the agent for `live`. It receives the run's options."""

    by: str | None = None
    epsilon: float = DEFAULT_EPSILON
    target_width: float = DEFAULT_TARGET_WIDTH
    require_trustworthy: bool = False
    keep_answers: bool = False
    """Load the text of every answer, and not only of the worst examples."""
    find_kb: Callable[[], Path | None] | None = None
    """Finds the knowledge base that quoted lines are compared with, in place of the usual one."""
    save: bool = True
    """Add the audit to the store's history."""

    def scale_for(self, name: str, criterion: str | None) -> "Scale | None":
        """The scale and cut-off that the user gave for a judge or for labels."""
        return self.scales.scale_for(criterion, name) if self.scales else None
