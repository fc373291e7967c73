"""Merging exports and staged Parquet parts into the store."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import pyarrow

from ciagent.core.errors import CiagentError
from ciagent.core.score import Cutoff
from ciagent.ingest import score_notes, trace_notes
from ciagent.ingest.merge_export import merge_export
from ciagent.ingest.result import ImportResult
from ciagent.ingest.rows import SCHEMAS
from ciagent.store import Connection, sql_literal
from ciagent.store.bulk import in_little_memory
from ciagent.store.export_reader import Export
from ciagent.store.merge.scores import set_cutoffs
from ciagent.store.merge.scripts import count_changes, run_script
from ciagent.store.merge.traces import finish_traces, plan_spans


def merge(
    db: Connection,
    exports: Sequence[Export],
    parts: Mapping[str, Sequence[Path]],
    refused_files: Sequence[str],
    cutoffs: Mapping[str | None, Cutoff],
    result: ImportResult,
) -> None:
    """The first work in a transaction. Leaves `trace_changes`, with every trace id in the input."""
    before = deepcopy(result)

    def attempt() -> None:
        db.execute("CREATE TEMP TABLE imported_traces (trace_id VARCHAR)")
        for export in exports:
            merge_export(db, export, result)
        if parts:
            _merge_parts(db, parts, refused_files, cutoffs, result)
        db.execute("DROP TABLE trace_changes; ALTER TABLE imported_traces RENAME TO trace_changes")

    def undo() -> None:
        db.rollback()
        db.begin()
        vars(result).update(vars(deepcopy(before)))

    in_little_memory(db, attempt, undo)
    result.traces_without_content, on_traces = trace_notes.on_traces(db)
    result.notes += on_traces


def _merge_parts(
    db: Connection,
    parts: Mapping[str, Sequence[Path]],
    refused_files: Sequence[str],
    cutoffs: Mapping[str | None, Cutoff],
    result: ImportResult,
) -> None:
    for table, schema in SCHEMAS.items():
        if table not in parts:
            db.register(f"{table}_parts", pyarrow.Table.from_batches([], schema))
            continue
        paths = ", ".join(map(sql_literal, parts[table]))
        refused = ", ".join(map(sql_literal, refused_files))
        kept = f"file NOT IN ({refused})" if refused else "true"
        db.execute(
            f"CREATE TEMP VIEW {table}_parts AS "
            f"FROM read_parquet([{paths}], hive_partitioning = false) WHERE {kept}"
        )
    result.notes += trace_notes.on_clipped_spans(plan_spans(db))
    run_script(db, "remember_rated_answers")
    finish_traces(db, result.traces, result.spans, "change <> 'already_stored'")
    if "scores" in parts:
        run_script(db, "merge_scores")
        run_script(db, "merge_labels", arriving="latest_labels", changes="label_changes")
        count_changes(db, "judgment_changes", result.judgments)
        count_changes(db, "label_changes", result.labels)
        set_cutoffs(db, cutoffs)
        result.notes += score_notes.on_scores(db, cutoffs)
    if "attempts" in parts:
        run_script(db, "merge_attempts")
        count_changes(db, "attempt_changes", result.attempts)
        count_changes(db, "run_changes", result.runs)
    for file, line, cause, hint in db.sql(
        "SELECT file, line, cause, hint FROM conflicts ORDER BY file, record"
    ).fetchall():
        result.set_aside(CiagentError(cause, file=file, line=line, hint=hint))
