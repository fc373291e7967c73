"""The steps of a merge into a Parquet folder, as tasks. `into_folder.py` orders them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ciagent.ingest.merge import merge_other_records, merge_spans, with_retries
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.result import ImportResult
from ciagent.ingest.rows import SCHEMAS
from ciagent.store.bulk import in_little_memory
from ciagent.store.manifest import ExportedTable
from ciagent.store.merge.context import add_session_history
from ciagent.store.merge.files import begin_merge, end_merge, stage_parts
from ciagent.store.merge.trace_gaps import TraceGap, find_trace_gaps
from ciagent.store.shares import merging
from ciagent.store.shares.scratch_store import Places, Shuffled, Taken, scratch_store
from ciagent.store.shares.updating import Tables

SHARED_TABLES = ("traces", "spans")
"""The tables that are merged in shares. One task merges all the others."""


@dataclass(frozen=True)
class StagedParts:
    """Translated rows in the staging folder."""

    paths: Mapping[str, Sequence[str]]
    """The files of each table."""
    refused_files: Sequence[str]
    sources: frozenset[str] = frozenset()
    """The formats that the rows came from, if records of different formats are to be linked."""


@dataclass
class MergedShare:
    counts: ImportResult = field(default_factory=lambda: ImportResult(""))
    clipped_spans: int = 0
    gaps: list[TraceGap] = field(default_factory=list)
    tables: Tables = field(default_factory=dict)
    """The spans, and the traces that have no session."""
    session_traces: Shuffled = field(default_factory=dict)
    session_keys: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    changed_answers: list[str] = field(default_factory=list)


def find_moves(places: Places, parts: StagedParts, stored_spans: ExportedTable) -> list[str]:
    """Finds the trace of each span that does not name it. That needs the ids of all spans."""
    with scratch_store(places) as store:
        store.read_in_place("spans", stored_spans)
        paths = {"spans": places.staging.in_place(store.db, parts.paths["spans"])}
        stage_parts(store.db, SCHEMAS, paths, parts.refused_files, parts.sources)
        return merging.stage_moves(store)


def shuffle_spans(
    places: Places, parts: StagedParts, moves: Sequence[str], shares: int
) -> tuple[Shuffled, list[str]]:
    with scratch_store(places) as store:
        paths = {"spans": store.fetch(parts.paths["spans"])}
        stage_parts(store.db, SCHEMAS, paths, parts.refused_files, ())
        return merging.shuffle_spans(store, moves, shares)


def take_rows(
    places: Places, table: str, files: ExportedTable, key: str, keys: Sequence[str], shares: int
) -> Taken:
    with scratch_store(places) as store:
        return store.take(table, files, key, keys, shares)


def merge_share(
    places: Places, arriving: Sequence[str], stored: Mapping[str, Sequence[str]], shares: int
) -> MergedShare:
    """Merges the arriving spans of one share of the traces with their stored rows."""
    with scratch_store(places) as store:
        db, merged = store.db, MergedShare()
        for table, paths in stored.items():
            store.load(f"data.{table}", paths)
        parts = {"spans": store.fetch(arriving)} if arriving else {}

        def attempt() -> None:
            begin_merge(db)
            stage_parts(db, SCHEMAS, parts, (), ())
            merged.clipped_spans = merge_spans(db, merged.counts)
            end_merge(db)

        db.begin()
        with_retries(db, attempt, merged.counts)
        db.commit()
        merged.gaps = find_trace_gaps(db)
        merged.conflicts = merging.stage_conflicts(store)
        merged.changed_answers = merging.stage_changed_answers(store)
        merged.tables = store.export(["spans"])  # first, since a span may take its trace's date
        merged.session_traces, merged.session_keys = merging.shuffle_sessions(store, shares)
        merged.tables |= store.export(["traces"])
        return merged


def finish_sessions(places: Places, traces: Sequence[str]) -> ExportedTable:
    """Gives the traces of whole sessions their history, and writes them."""
    with scratch_store(places) as store:
        store.load("data.traces", traces)
        merging.mark_all_traces_changed(store)
        in_little_memory(store.db, lambda: add_session_history(store.db))
        return store.export(["traces"])["traces"]


def merge_other_tables(
    places: Places,
    parts: StagedParts,
    before: Tables,
    after: Tables,
    conflicts: Sequence[str],
    changed_answers: Sequence[str],
    options: TableOptions,
) -> tuple[Tables, ImportResult]:
    """Merges the scores and all else. `after` has the spans and traces with the import.

    This is one task, because a score's scale and a run's numbering depend on all their rows.
    """
    others = {table: listed for table, listed in before.items() if table not in SHARED_TABLES}
    with scratch_store(places) as store:
        db, counts = store.db, ImportResult("")
        store.load_exported(others)
        store.read_in_place("traces", before["traces"])
        merging.remember_rated_answers(store, changed_answers)
        for table in SHARED_TABLES:
            store.read_in_place(table, after[table])
        paths = {table: store.fetch(staged) for table, staged in parts.paths.items() if staged}

        def attempt() -> None:
            stage_parts(db, SCHEMAS, paths, parts.refused_files, parts.sources)
            merging.restore_conflicts(store, conflicts)
            merge_other_records(db, set(paths), options, counts)

        db.begin()
        with_retries(db, attempt, counts)
        db.commit()
        store.keep_only_dates_of_traces(others)
        return store.export(others), counts
