"""Merging exports and staged Parquet parts into the store. The set work is in `sql/`."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import pyarrow

from ciagent.core.errors import CiagentError
from ciagent.core.trace import Cutoff
from ciagent.ingest import notes
from ciagent.ingest.merge_export import merge_export
from ciagent.ingest.result import ImportResult
from ciagent.ingest.rows import SCHEMAS
from ciagent.ingest.traces import count_changes, finish_traces, run_script
from ciagent.store import Connection, sql_literal
from ciagent.store.bulk import in_little_memory
from ciagent.store.export_reader import Export

# Scores with these names measure a fault, so less is better.
_FAULT_NAMES = "toxic|hallucinat|bias|harm|offens|profan|malicious|pii|leak|jailbreak|injection"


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
    result.traces_without_content, on_traces = notes.on_traces(db)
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
    _plan_spans(db, result)
    finish_traces(db, result, "change <> 'already_stored'")
    if "scores" in parts:
        run_script(db, "merge_scores")
        run_script(db, "merge_labels", arriving="latest_labels", changes="label_changes")
        count_changes(db, "judgment_changes", result.judgments)
        count_changes(db, "label_changes", result.labels)
        _set_cutoffs(db, cutoffs)
        result.notes += notes.on_scores(db, cutoffs)
    if "attempts" in parts:
        run_script(db, "merge_attempts")
        count_changes(db, "attempt_changes", result.attempts)
        count_changes(db, "run_changes", result.runs)
    for file, line, cause, hint in db.sql(
        "SELECT file, line, cause, hint FROM conflicts ORDER BY file, record"
    ).fetchall():
        result.set_aside(CiagentError(cause, file=file, line=line, hint=hint))


def _plan_spans(db: Connection, result: ImportResult) -> None:
    [(documents, strays, tables, clipped)] = db.sql(
        """SELECT count(document_key), bool_or(trace_by_parent), bool_or(source = 'table'),
                  count(*) FILTER (dropped_attributes > 0) FROM spans_parts"""
    ).fetchall()
    steps = {
        "stage_spans": True,
        "rename_documents": documents,
        "adopt_strays": strays,
        "find_versions": True,
        "refuse_usurpers": tables,
        "plan_spans": True,
    }
    for step in (step for step, has_work in steps.items() if has_work):
        run_script(db, step)
    result.notes += notes.on_clipped_spans(clipped)


def _set_cutoffs(db: Connection, given: Mapping[str | None, Cutoff]) -> None:
    """Scores between 0 and 1 are cut in the middle until the user says otherwise."""
    for name, in_unit_range, is_fault in db.sql(
        f"""SELECT name, min(score) >= 0 AND max(score) <= 1,
                   regexp_matches(name, '{_FAULT_NAMES}', 'i')
                   AND NOT regexp_matches(name, '^(no|non|not|un)[^a-z]|^(non|un)|free|less', 'i')
            FROM (SELECT judge_id AS name, score FROM data.judgments WHERE verdict IS NULL
                  UNION ALL SELECT name, score FROM data.labels WHERE label IS NULL)
            SEMI JOIN staged_scores USING (name) GROUP BY name"""
    ).fetchall():
        cutoff = given.get(name) or given.get(None)
        db.execute(
            "DELETE FROM data.cutoffs WHERE name = ? AND (assumed OR ?)", [name, bool(cutoff)]
        )
        if chosen := cutoff or (Cutoff(0.5, is_fault) if in_unit_range else None):
            db.execute(
                "INSERT INTO data.cutoffs SELECT $1, $2, $3, $4 "
                "WHERE $1 NOT IN (SELECT name FROM data.cutoffs)",
                [name, chosen.pass_at, chosen.lower_is_better, cutoff is None],
            )
