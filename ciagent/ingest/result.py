"""What an import stored, what was already in the store, and what it left out."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.ingest.inputs import SkippedInput
from ciagent.ingest.plugin.importer import Note, WholeFileError
from ciagent.store.merge.tally import Tally

EXPORT = "ciagent"
"""The format of a folder that `ciagent export` wrote."""
_MAX_LINES = 20
_MAX_CAUSES_IN_A_FILE = 50


@dataclass
class LeftOut:
    """The records of one file that were left out for one cause."""

    file: str | None
    cause: str
    hint: str | None
    records: int = 0
    lines: list[int] = field(default_factory=list)
    """The line numbers of the first few records."""


@dataclass(repr=False)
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
    dropped: list[str] = field(default_factory=list)
    """The notes about parts of the input that were not stored, such as another sheet."""
    skipped: list[SkippedInput] = field(default_factory=list)
    goldens: Any = None
    """The goldens that were written, if any were asked for."""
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
        """True for a pull that worked and found nothing new."""
        return bool(self.pulled_since) and not (self.read_something or self.left_out)

    @property
    def left_out(self) -> list[LeftOut]:
        return [group for causes in self._left_out.values() for group in causes.values()]

    @property
    def is_incomplete(self) -> bool:
        """True if any data in the input was not stored, which makes a strict import fail."""
        return bool(self.left_out or self.dropped)

    def set_aside(self, found: SkippedInput | Note | CiagentError, records: int = 1) -> None:
        if isinstance(found, Note):
            if found.text not in self.notes:
                self.notes.append(found.text)
                self.dropped += [found.text] if found.dropped else []
            return
        if isinstance(found, SkippedInput):
            self.skipped.append(found)
            return
        causes = self._left_out.setdefault(found.file, {})
        cause, hint = found.cause, found.hint
        if isinstance(found, WholeFileError):
            causes.clear()  # the file's other errors no longer matter
            cause += ", so nothing in this file was stored"
        if cause not in causes and len(causes) >= _MAX_CAUSES_IN_A_FILE:
            cause, hint = "further causes", "Fix the errors above and import again to see them."
        group = causes.setdefault(cause, LeftOut(found.file, cause, hint))
        group.records += records
        if found.line and len(group.lines) < _MAX_LINES and found.line not in group.lines:
            group.lines.append(found.line)

    def add(self, part: "ImportResult") -> None:
        """Adds the counts, notes and errors of a part of the merge that ran elsewhere."""
        for name, tally in part.tallies.items():
            self.tallies[name].add(asdict(tally))
        self.notes += part.notes
        for group in part.left_out:
            for number, line in enumerate(group.lines or [0]):
                error = CiagentError(group.cause, file=group.file, line=line, hint=group.hint)
                self.set_aside(error, 0 if number else group.records)

    @property
    def only_made_goldens(self) -> bool:
        """True if no input was named, and the goldens came from traces that were already stored."""
        return bool(self.goldens) and not self.read_something

    def __repr__(self) -> str:
        counts = [
            f"{name}: {tally.new:,} new, {tally.updated:,} updated, "
            f"{tally.already_stored:,} already stored"
            for name, tally in self.tallies.items()
            if tally.total
        ]
        left_out = [
            f"Left out ({group.records:,}): {group.file}: {group.cause}" for group in self.left_out
        ]
        title = f"{'Dry run of an import' if self.dry_run else 'Import'} into {self.store}"
        return "\n".join([title, *counts, *(f"Note: {note}" for note in self.notes), *left_out])

    def to_json(self) -> dict[str, Any]:
        goldens = {"goldens": self.goldens} if self.goldens else {}
        if self.only_made_goldens:
            return goldens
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
            **goldens,
        }
