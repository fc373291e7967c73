"""An import into a Parquet folder, which the workers merge and write. No row reaches the client.

Spans are shuffled by trace id, and each share is merged as a local import would be. Traces that
have a session are shuffled again, for their history. Scores come last, when their traces exist.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from ciagent.ingest import trace_notes
from ciagent.ingest.cluster import merge_tasks
from ciagent.ingest.cluster.client import Cluster, connected
from ciagent.ingest.cluster.merge_tasks import SHARED_TABLES, MergedShare, StagedParts
from ciagent.ingest.cluster.staging import staging_folder
from ciagent.ingest.cluster.translation import refuse_pipes, translate_files
from ciagent.ingest.file_jobs import JobResult
from ciagent.ingest.gathering import gather_parts
from ciagent.ingest.inputs import InputFile
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.result import ImportResult
from ciagent.ingest.translate import Translation
from ciagent.store import Store
from ciagent.store.manifest import ExportedTable
from ciagent.store.merge.trace_gaps import add_up_gaps
from ciagent.store.shares.scratch_store import BY_SESSION, BY_TRACE, Places, Shuffled, by_share
from ciagent.store.shares.shared_folder import SharedFolder
from ciagent.store.shares.updating import (
    Tables,
    for_any_machine,
    in_groups,
    joined,
    publish,
    updating,
)

# Trials are linked to trajectories by their folders.
_LINKED_SOURCES = frozenset({"harbor", "atif"})


def import_into_folder(
    store: Store,
    files: Sequence[InputFile],
    options: ImportOptions,
    result: ImportResult,
    advance: Callable[[int], None],
) -> None:
    refuse_pipes(files)
    place = for_any_machine(store.place)
    with (
        updating(place) as before,
        staging_folder(options.staging, store) as staging,
        connected(str(options.scheduler)) as cluster,
    ):
        jobs = translate_files(cluster, files, options, staging, result, advance)
        translations = [translation for job in jobs for translation in job.translations]
        parts, refused = gather_parts(translations, options, result)
        if not parts or (options.strict and result.is_incomplete):
            return
        places = Places(staging, SharedFolder(place))
        after = _FolderMerge(cluster, places, jobs, refused, before, result).run(options.table)
        if not options.dry_run and not (options.strict and result.is_incomplete):
            publish(place, after)
            result.committed = True


@dataclass
class _FolderMerge:
    cluster: Cluster
    places: Places
    jobs: Sequence[JobResult]
    refused_files: Sequence[str]
    before: Tables
    result: ImportResult

    def __post_init__(self) -> None:
        self._translations = [each for job in self.jobs for each in job.translations]
        self._with_spans = [each for each in self._translations if "spans" in each.parts]
        self._sources = frozenset(source for _, source in self.result.records)
        rows = sum(translation.rows for translation in self._with_spans)
        self._task_rows = self.cluster.rows_for_a_task(rows)
        self._shares = max(1, -(-rows // self._task_rows))

    def run(self, options: TableOptions) -> Tables:
        """Returns the tables of the folder as they are with the import."""
        after = dict(self.before)
        shares = self._merge_spans(after)
        self._finish_sessions(after, shares)
        for share in shares:
            self.result.add(share.counts)
        self.result.notes += trace_notes.on_clipped_spans(sum(s.clipped_spans for s in shares))
        self._merge_other_tables(after, shares, options)
        trace_notes.note_gaps(add_up_gaps(gap for s in shares for gap in s.gaps), self.result)
        return after

    def _merge_spans(self, tables: Tables) -> list[MergedShare]:
        groups = in_groups(((each, each.rows) for each in self._with_spans), self._task_rows)
        shuffle = partial(merge_tasks.shuffle_spans, moves=self._moves(), shares=self._shares)
        shuffled = self.cluster.run(
            [partial(shuffle, self.places, self._parts(group)) for group in groups]
        )
        arriving = by_share(rows for rows, _ in shuffled) or {0: []}
        keys = [path for _, paths in shuffled for path in paths]
        traces = self._take(tables, "traces", BY_TRACE, keys)
        spans = self._take(tables, "spans", BY_TRACE, keys) if traces else {}
        shares = self.cluster.run(
            [
                partial(
                    merge_tasks.merge_share,
                    self.places,
                    paths,
                    {"traces": traces.get(share, []), "spans": spans.get(share, [])},
                    self._shares,
                )
                for share, paths in arriving.items()
            ]
        )
        for table in SHARED_TABLES:
            tables[table] = joined([tables[table], *(share.tables[table] for share in shares)])
        return shares

    def _moves(self) -> list[str]:
        if not (self._sources >= _LINKED_SOURCES or any(job.has_strays for job in self.jobs)):
            return []
        parts = self._parts(self._with_spans)
        task = partial(merge_tasks.find_moves, self.places, parts, self.before["spans"])
        return self.cluster.run([task])[0]

    def _finish_sessions(self, tables: Tables, shares: Sequence[MergedShare]) -> None:
        keys = [path for share in shares for path in share.session_keys]
        stored = self._take(tables, "traces", BY_SESSION, keys)
        sessions = by_share([stored, *(share.session_traces for share in shares)])
        written = self.cluster.run(
            [partial(merge_tasks.finish_sessions, self.places, each) for each in sessions.values()]
        )
        tables["traces"] = joined([tables["traces"], *written])

    def _merge_other_tables(
        self, tables: Tables, shares: Sequence[MergedShare], options: TableOptions
    ) -> None:
        # Of the spans, scores need only a table's rows, and those that link trials.
        needed = {"table", *(_LINKED_SOURCES if self._sources >= _LINKED_SOURCES else ())}
        scored = [each for each in self._with_spans if needed & {name for _, name in each.records}]
        paths = dict(self._parts(self._translations).paths)
        paths["spans"] = self._parts(scored).paths.get("spans", [])
        task = partial(
            merge_tasks.merge_other_tables,
            self.places,
            StagedParts(paths, self.refused_files, self._sources),
            self.before,
            tables,
            [path for share in shares for path in share.conflicts],
            [path for share in shares for path in share.changed_answers],
            options,
        )
        [(written, counts)] = self.cluster.run([task])
        tables.update(written)
        self.result.add(counts)

    def _take(self, tables: Tables, table: str, key: str, keys: Sequence[str]) -> Shuffled:
        """Takes the rows with these keys out of a table, and shuffles them."""
        listed = tables[table]
        if not (keys and listed.rows):
            return {}
        size = self.cluster.rows_for_a_task(listed.rows)
        take = partial(merge_tasks.take_rows, key=key, keys=keys, shares=self._shares)
        taken = self.cluster.run(
            [
                partial(take, self.places, table, ExportedTable(listed.columns, files))
                for files in in_groups(((file, file.rows) for file in listed.files), size)
            ]
        )
        tables[table] = ExportedTable(listed.columns, [f for each in taken for f in each.files])
        return by_share(each.rows for each in taken)

    def _parts(self, translations: Iterable[Translation]) -> StagedParts:
        paths: dict[str, list[str]] = {}
        for translation in translations:
            for table, part in translation.parts.items():
                paths.setdefault(table, []).append(part.as_posix())
        return StagedParts(paths, self.refused_files, self._sources)
