"""The failures that wait for a decision: a view of the store, and upstream's staged files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ciagent.core.errors import CiagentError, RefusedError
from ciagent.core.files.json_document import write_json
from ciagent.core.outcome import Status
from ciagent.core.spec.load import SpecFile
from ciagent.core.times import utc_now
from ciagent.core.upstream.conversations import Envelope, StagingNote, read_envelope
from ciagent.run.result import RunResult
from ciagent.store import Store, staging
from ciagent.store.runs import Row
from ciagent.workflows.regressions.conversation_files import stored_envelope
from ciagent.workflows.regressions.redaction import Redaction, staging_of

DEFAULT_FOLDER = Path(".ciagent", "staged")
CLASSES = {
    "consistent": "its scenario failed in every run",
    "flaky-agent": "the agent or its retriever passes only some runs",
    "unverified": "no run with repeats has confirmed it",
    "held": "its runs differ because of the judge or the simulated user",
    "held-infra": "some of its runs could not be measured",
}
FLAKY = "flaky-agent"
POINT_AT_THE_AGENT = ("consistent", FLAKY)
SHORTEST_ID = 6
_TRIAGE = ("classification", "verdicts", "flip_source", "flip_reason")


@dataclass(frozen=True, kw_only=True)
class Staged:
    id: str
    agent: str
    scenario_id: str
    title: str
    classification: str
    runs_observed: int
    verdicts: list[bool | None]
    """For each run; None where it was not measured."""
    flip_source: str | None
    flip_reason: str | None
    failure_summary: str | None
    staged_at: datetime
    source: str | None
    run_id: str | None
    case_id: str | None = None
    run: str | None = None
    """These two fields are None for a failure that exists only as a file."""
    measured: bool = True
    file: Path | None = None
    mark: str | None = None
    """Why it no longer waits: promoted, dropped, expired or unstaged."""
    reasons: tuple[tuple[int, str], ...] = ()
    """Each failure's turn, counted from 1, and its reason. A staged file does not record them."""
    failed_checks: frozenset[str] = frozenset()

    @property
    def short_id(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def scenario(self) -> tuple[str, str]:
        return self.agent, self.case_id or self.title

    @property
    def bug(self) -> object:
        """A key that is equal for failures of the same checks in the same scenario."""
        return self.scenario, self.measured, self.failed_checks or self.failure_summary

    @property
    def summary(self) -> str:
        """All the reasons on one line, which tells two bugs of one scenario apart."""
        reasons = dict.fromkeys(reason for _, reason in self.reasons)
        return "; ".join(reasons) or self.failure_summary or "the reason was not recorded"

    def reasons_at(self, turn: int) -> list[str]:
        return [reason for number, reason in self.reasons if number == turn]

    def to_json(self) -> dict[str, object]:
        """The entry as JSON. `case_id` and `failed_checks` are not redacted, so must stay out."""
        internal = ("case_id", "failed_checks", "reasons")
        return {name: value for name, value in vars(self).items() if name not in internal}


def group_by_bug(entries: Sequence[Staged]) -> list[list[Staged]]:
    """One group for each bug. The groups, and the entries in each, keep the given order."""
    groups: dict[object, list[Staged]] = {}
    for entry in entries:
        groups.setdefault(entry.bug, []).append(entry)
    return list(groups.values())


class StagingArea:
    def __init__(
        self, store: Store, spec_file: SpecFile | None = None, folder: Path | None = None
    ) -> None:
        self.store, self.spec_file = store, spec_file
        self.spec = spec_file.spec if spec_file else None
        self.folder = folder or DEFAULT_FOLDER
        self.settings = staging_of(self.spec)
        self.redaction = Redaction(self.spec)
        self.unreadable: list[CiagentError] = []
        """The files that the last listing had to leave out."""

    def entries(self, agent: str | None = None, classes: Sequence[str] = ()) -> list[Staged]:
        """The redacted entries. Those that blame the agent come first, and then the latest."""
        order = {name: place for place, name in enumerate(CLASSES)}
        waiting = [
            self._shown(entry)
            for entry in self._all()
            if not entry.mark
            and agent in (None, entry.agent)
            and (not classes or entry.classification in classes)
        ]
        return sorted(waiting, key=lambda entry: order.get(entry.classification, len(order)))

    def lookup(self, name: str) -> Staged | None:
        """Finds an entry, even a promoted one, by its id, its id's end, or `agent/scenario`."""
        known = [entry for entry in self._all() if entry.mark in (None, "promoted")]
        name = name.removesuffix(".json")
        found = [entry for entry in known if entry.id == name] or [
            entry for entry in known if len(name) >= SHORTEST_ID and entry.id.endswith(name)
        ]
        if len(found) > 1:
            ids = ", ".join(entry.short_id for entry in found[:5])
            raise RefusedError(f"several staged failures end in {name!r}", hint=f"Such as {ids}.")
        if not found:
            found = [e for e in known if name in (e.scenario_id, e.id.rpartition("/")[0])]
            found.sort(key=lambda entry: (entry.mark is not None, not entry.measured))
        return self._shown(found[0]) if found else None

    def find(self, name: str) -> Staged:
        if entry := self.lookup(name):
            return entry
        raise RefusedError(f"nothing is staged as {name!r}", hint="See `ciagent stage list`.")

    def envelope(self, entry: Staged) -> Envelope:
        """The conversation as it was recorded. That of a stored attempt is not redacted."""
        if entry.run_id and entry.case_id and entry.run:
            place = entry.run_id, entry.case_id, entry.run
            envelope = stored_envelope(self.store, entry.agent, *place)
        else:
            envelope = read_envelope(entry.file or Path())
        note = {name: getattr(entry, name) for name in StagingNote.model_fields}
        note["staged_at"] = entry.staged_at.replace(tzinfo=UTC)
        envelope.staging = StagingNote(**note)
        return envelope

    def show(self, name: str) -> tuple[Staged, Envelope]:
        """Redacted, unless the spec says otherwise."""
        entry = self.find(name)
        return entry, self.redaction.envelope(self.envelope(entry))

    def mark(self, entries: Sequence[Staged], mark: str, verified_by: str | None = None) -> None:
        if entries:
            with self.store.write() as db:
                staging.add_marks(db, (entry.id for entry in entries), mark, verified_by)

    def drop(self, entries: Sequence[Staged], mark: str = "dropped") -> None:
        """Drops the entries. Their runs stay in the store, and staged files are deleted."""
        self.mark([entry for entry in entries if entry.run], mark)
        for file in filter(None, (entry.file for entry in entries)):
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise CiagentError(f"cannot be deleted: {error.strerror}", file=file) from None
            with suppress(OSError):
                file.parent.rmdir()

    def collect(self, *, files: bool = True) -> list[Staged]:
        """Drops the spec's agent's entries past `max_age_days`, and past `cap` in a scenario."""
        days = min(self.settings.max_age_days, 100_000)
        oldest = utc_now() - timedelta(days=days)
        kept: Counter[tuple[str, str]] = Counter()
        stale = []
        # A flood of errors must not push out the failures.
        for entry in sorted(self._all(), key=lambda entry: not entry.measured):
            is_ours = (files or entry.run) and (not self.spec or entry.agent == self.spec.agent)
            if is_ours and not entry.mark:
                kept[entry.scenario] += entry.staged_at >= oldest
                if entry.staged_at < oldest or kept[entry.scenario] > self.settings.cap:
                    stale.append(entry)
        self.drop(stale, "expired")
        return stale

    def take_in(self, result: RunResult, wanted: bool | None, *, as_files: bool) -> list[Staged]:
        """Applies the settings to a run that has just ended, and returns its staged failures."""
        amiss = any(case.flip or case.having(Status.FAIL) for case in result.cases)
        if not amiss or result.mock or result.rescored_from:
            return []
        if not (self.settings.enabled if wanted is None else wanted):
            self.mark([e for e in self._all() if e.run_id == result.run_id], "unstaged")
            return []
        self.collect(files=False)
        staged = [entry for entry in self.entries() if entry.run_id == result.run_id]
        for entry in staged if as_files else ():
            envelope = self.redaction.envelope(self.envelope(entry))
            write_json(self.folder / f"{entry.id}.json", envelope.to_json())
        return staged

    def _shown(self, entry: Staged) -> Staged:
        texts = ("title", "failure_summary", "flip_reason")
        redacted = {name: self.redaction(getattr(entry, name)) for name in texts}
        reasons = tuple((turn, self.redaction(reason)) for turn, reason in entry.reasons)
        return replace(entry, reasons=reasons, **redacted)

    def _all(self) -> list[Staged]:
        """The latest first."""
        rows: list[Row] = []
        marks: list[Row] = []
        if self.store.exists():
            with self.store.read() as db:
                rows, marks = staging.failures(db), staging.marks(db)
        entries = {entry.id: entry for entry in map(_of_row, rows)}
        for filed in self._files():
            entries[filed.id] = replace(entries.get(filed.id, filed), file=filed.file)
        for row in (row for row in marks if row["stage_id"] in entries):
            news = _triage(row) if row["verified_by"] else {"mark": row["mark"]}
            entries[row["stage_id"]] = replace(entries[row["stage_id"]], **news)
        return sorted(entries.values(), key=lambda e: (e.staged_at, e.id), reverse=True)

    def _files(self) -> Iterator[Staged]:
        self.unreadable = []
        for path in sorted(self.folder.glob("*/*/[!.]*.json")):
            try:
                envelope = read_envelope(path)
            except CiagentError as error:
                self.unreadable.append(error)
                continue
            if note := envelope.staging:  # any other file is not ours to list, or to delete
                at = note.staged_at or datetime.fromtimestamp(path.stat().st_mtime, UTC)
                fields = {name: getattr(note, name) for name in StagingNote.model_fields}
                fields["staged_at"] = at.astimezone(UTC).replace(tzinfo=None)
                fields["scenario_id"] = path.parent.name
                yield Staged(
                    id=path.relative_to(self.folder).with_suffix("").as_posix(),
                    agent=envelope.agent,
                    title=envelope.name,
                    measured=envelope.metadata.termination != "infra-error",
                    file=path,
                    **fields,
                )


def _triage(row: Row) -> Row:
    return {name: row[name] for name in _TRIAGE} | {"runs_observed": len(row["verdicts"])}


def _of_row(row: Row) -> Staged:
    names = ("agent", "scenario_id", "title", "failure_summary", "staged_at", "source")
    own = {name: row[name] for name in (*names, "run_id", "case_id", "run")}
    return Staged(
        id=row["stage_id"],
        measured=row["status"] == Status.FAIL,
        # An attempt that crashed has no failed check, and the crash ended its last turn.
        reasons=tuple(row["reasons"] or [(len(row["trace_ids"]), row["failure_summary"])]),
        failed_checks=frozenset(row["failed_checks"] or ()),
        **own,
        **_triage(row),
    )
