"""Merging exports and staged Parquet parts into the store, and recording what changed."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

from ciagent.ingest import score_notes, trace_notes
from ciagent.ingest.named_scales import choose_scale
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.result import EXPORT, ImportResult
from ciagent.ingest.rows import SCHEMAS
from ciagent.store import Connection
from ciagent.store.bulk import in_little_memory
from ciagent.store.export_reader import Export
from ciagent.store.merge.exports import merge_export
from ciagent.store.merge.files import begin_merge, conflicts, end_merge, stage_parts
from ciagent.store.merge.scores import merge_scores
from ciagent.store.merge.scripts import count_changes, run_script
from ciagent.store.merge.trace_gaps import find_trace_gaps
from ciagent.store.merge.traces import finish_traces, plan_spans


def merge(
    db: Connection,
    exports: Sequence[Export],
    parts: Mapping[str, Sequence[Path]],
    refused_files: Sequence[str],
    options: TableOptions,
    result: ImportResult,
) -> None:
    """Must be the first work in its transaction, which is restarted if memory runs out.

    Leaves the table `trace_changes`, with the id of every trace in the input.
    """

    def attempt() -> None:
        begin_merge(db)
        for export in exports:
            for error, rows in merge_export(db, export, result.tallies):
                result.set_aside(error, rows)
            result.records[export.name, EXPORT] = sum(file.rows for file in export.manifest.files)
        if parts:
            stage_parts(db, SCHEMAS, parts, refused_files, {source for _, source in result.records})
            result.notes += trace_notes.on_clipped_spans(merge_spans(db, result))
            merge_other_records(db, set(parts), options, result)
        end_merge(db)

    with_retries(db, attempt, result)
    trace_notes.note_gaps(find_trace_gaps(db), result)


def with_retries(db: Connection, attempt: Callable[[], None], result: ImportResult) -> None:
    """If `attempt` runs out of memory, restarts the transaction, restores `result` and retries."""
    before = deepcopy(result)

    def undo() -> None:
        db.rollback()
        db.begin()
        vars(result).update(vars(deepcopy(before)))

    in_little_memory(db, attempt, undo)


def merge_spans(db: Connection, result: ImportResult) -> int:
    """Merges the staged spans and builds their traces. Returns how many spans lost attributes."""
    clipped = plan_spans(db)
    run_script(db, "remember_rated_answers")
    finish_traces(db, result.traces, result.spans, "change <> 'already_stored'")
    return clipped


def merge_other_records(
    db: Connection, tables: set[str], options: TableOptions, result: ImportResult
) -> None:
    """Merges the staged pairs, checks, scores and attempts, once their traces are stored."""
    if "pairs" in tables:
        run_script(db, "merge_pairs")
    if "checks" in tables:
        run_script(db, "merge_checks")
        count_changes(db, "check_changes", result.checks)
    if "scores" in tables:
        label_names = ("label", options.columns.get("label", "label"))
        found = merge_scores(
            db,
            partial(choose_scale, options=options),
            labels_have_own_scale=options.mentions(*label_names),
        )
        count_changes(db, "judgment_changes", result.judgments)
        count_changes(db, "label_changes", result.labels)
        result.notes += score_notes.on_scores(found, options)
    if "attempts" in tables:
        run_script(db, "merge_attempts")
        count_changes(db, "attempt_changes", result.attempts)
        count_changes(db, "run_changes", result.runs)
    for error in conflicts(db):
        result.set_aside(error)
