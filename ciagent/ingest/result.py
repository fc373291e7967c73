"""What an import stored, found there already, and left out."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.ingest.inputs import SkippedInput
from ciagent.ingest.plugin.importer import WholeFileError
from ciagent.store.merge.tally import Tally

EXPORT = "ciagent"
"""The format of a folder that `ciagent export` wrote."""
_MOST_LINES = 20
_MOST_CAUSES_IN_A_FILE = 50


@dataclass
class LeftOut:
    """The records of one file that were left out for one cause."""

    file: str | None
    cause: str
    hint: str | None
    records: int = 0
    lines: list[int] = field(default_factory=list)
    """The first few."""


@dataclass
class ImportResult:
    store: str
    dry_run: bool = False
    committed: bool = False
    pulled_since: datetime | None = None
    records: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By file and format."""
    traces: Tally = field(default_factory=Tally)
    spans: Tally = field(default_factory=Tally)
    judgments: Tally = field(default_factory=Tally)
    labels: Tally = field(default_factory=Tally)
    runs: Tally = field(default_factory=Tally)
    attempts: Tally = field(default_factory=Tally)
    checks: Tally = field(default_factory=Tally)
    traces_without_content: int = 0
    notes: list[str] = field(default_factory=list)
    skipped: list[SkippedInput] = field(default_factory=list)
    _left_out: dict[str | None, dict[str, LeftOut]] = field(default_factory=dict)

    @property
    def tallies(self) -> dict[str, Tally]:
        names = ("traces", "spans", "judgments", "labels", "runs", "attempts", "checks")
        return {name: getattr(self, name) for name in names}

    @property
    def read_something(self) -> bool:
        exports = any(source == EXPORT for _, source in self.records)  # which may be empty
        return exports or any(tally.total for tally in self.tallies.values())

    @property
    def up_to_date(self) -> bool:
        """A pull that worked and found nothing."""
        return bool(self.pulled_since) and not (self.read_something or self.left_out)

    @property
    def left_out(self) -> list[LeftOut]:
        return [group for causes in self._left_out.values() for group in causes.values()]

    def set_aside(self, found: SkippedInput | CiagentError, records: int = 1) -> None:
        if isinstance(found, SkippedInput):
            self.skipped.append(found)
            return
        causes = self._left_out.setdefault(found.file, {})
        cause, hint = found.cause, found.hint
        if isinstance(found, WholeFileError):
            causes.clear()  # it says all that matters now
            cause += ", so nothing in this file was stored"
        if cause not in causes and len(causes) >= _MOST_CAUSES_IN_A_FILE:
            cause, hint = "further causes", "Mend those above and import again to see them."
        group = causes.setdefault(cause, LeftOut(found.file, cause, hint))
        group.records += records
        if found.line and len(group.lines) < _MOST_LINES and found.line not in group.lines:
            group.lines.append(found.line)

    def to_json(self) -> dict[str, Any]:
        return {
            "store": self.store,
            "dry_run": self.dry_run,
            "committed": self.committed,
            "pulled_since": self.pulled_since and self.pulled_since.isoformat(),
            "files": [
                {"file": file, "format": source, "records": records}
                for (file, source), records in self.records.items()
            ],
            **{name: asdict(tally) for name, tally in self.tallies.items()},
            "traces_without_content": self.traces_without_content,
            "left_out": [asdict(group) for group in self.left_out],
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "notes": self.notes,
        }
