"""What a user can ask of an audit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.judge.calls import CostEstimate

DEFAULT_REPEATS = 3


@dataclass(frozen=True)
class AuditOptions:
    """The fields follow the flags of `ciagent judge-audit`."""

    judges: Sequence[str | Callable[[Any], object]] = ()
    rubrics: Sequence[str] = ()
    spec_file: "SpecFile | None" = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `JudgeSettings` that overrule the spec's."""

    datasets: Sequence[str] = ()
    answers_file: Path | None = None
    baseline_dir: Path | None = None
    live_ids: Sequence[str] | None = None
    """The traces of `--live`."""
    sample: int | None = None
    plant: bool = False

    label_files: Sequence[Path] = ()
    label_name: str | None = None
    to_label: int | None = None
    sheet: Path | None = None

    repeats: int | None = None
    """None uses every stored repeat, and asks for `DEFAULT_REPEATS`."""
    offline: bool = False
    workers: int = 4
    max_cost_usd: float | None = None
    approve: "Callable[[CostEstimate], None] | None" = None
    progress: Callable[[int, int], None] | None = None

    by: str | None = None
    keep_answers: bool = False
    """Keep every answer's text, for `Audit.answers()`."""
