"""What is settled before the verdicts are read."""

from dataclasses import dataclass, field

from ciagent.audit.result import AuditSpending, LabelFiles
from ciagent.core.outcome import Outcome, Status
from ciagent.store.audit import AuditScope

TABLE_LABELS = "label"


@dataclass
class AuditPlan:
    scope: AuditScope
    source: str
    notes: list[str] = field(default_factory=list)
    outcomes: dict[str, tuple[Outcome, ...]] = field(default_factory=dict)
    """Of the spec's checks, by trace id."""
    tags: dict[str, list[str]] = field(default_factory=dict)
    """Of the spec's queries, by trace id."""
    labels: dict[str, list[Status]] = field(default_factory=dict)
    """From files, by trace id. They take the place of an answer's stored labels."""
    labels_from_sheets: set[str] = field(default_factory=set)
    label_files: LabelFiles = field(default_factory=LabelFiles)
    seats: dict[str, list[dict[str, object]]] = field(default_factory=dict)
    """For each judge that can be asked, which stored judgments make up its verdicts."""
    stopped: dict[str, str] = field(default_factory=dict)
    """Why a judge was not asked everything."""
    spending: AuditSpending | None = None
