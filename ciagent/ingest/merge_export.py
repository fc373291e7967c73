"""Merging an export into the store: every table, so that the stores of CI shards become one."""

from collections.abc import Collection

from ciagent.core.errors import CiagentError
from ciagent.ingest.result import EXPORT, ImportResult
from ciagent.store import Connection, migrate
from ciagent.store.export_reader import Export
from ciagent.store.merge.scripts import count_changes, run_script
from ciagent.store.merge.traces import finish_traces

_MERGED_BY_SCRIPT = ("spans", "traces", "judgments", "labels")
# Rows are added where the store has none with their key. A table that is not listed is keyed by
# its place in a run, if it has a `run_id`, and otherwise by the whole row.
_KEYS = {
    "judges": ("judge_id",),
    "cutoffs": ("name",),
    "scales": ("name",),
    "pairs": ("trace_id",),
    "probes": ("trace_id",),
    "facts": ("kb",),
    "pulls": ("feed",),
    "outcomes": ("run_id", "case_id", "run", "trace_id", "origin"),
}
_PLACE_IN_A_RUN = ("run_id", "case_id", "run")


def merge_export(db: Connection, export: Export, result: ImportResult) -> None:
    tables = migrate.tables(migrate.FORMAT_VERSION)
    with export.explaining():
        for table in tables:
            db.execute(f"CREATE OR REPLACE TEMP VIEW exported_{table} AS {export.rows(db, table)}")
        run_script(db, "export_clashes")
        for table, columns in tables.items():
            db.execute(
                f"CREATE OR REPLACE TEMP VIEW arriving_{table} AS "
                f"FROM exported_{table} WHERE {_is_no_clash(columns)}"
            )
        run_script(db, "export_spans")
        run_script(db, "remember_rated_answers")
        # A new trace keeps its row, with the prices of the day on which it was made.
        finish_traces(db, result.traces, result.spans, "change = 'updated'")
        run_script(db, "export_scores")
        run_script(db, "merge_labels", arriving="arriving_labels", changes="exported_label_changes")
        run_script(db, "export_runs")
        for table, columns in tables.items():
            if "run_id" in columns:
                db.execute(f"DELETE FROM data.{table} WHERE run_id IN (FROM finished_since)")
            if table not in _MERGED_BY_SCRIPT and export.manifest.tables[table].rows:
                _add_missing(db, table, columns)
    for name in ("judgment", "label", "run", "attempt"):
        changes = f"(FROM exported_{name}_changes WHERE change <> 'conflict')"
        count_changes(db, changes, result.tallies[f"{name}s"])
    result.records[export.name, EXPORT] = sum(file.rows for file in export.manifest.files)
    for cause, hint, records, example in db.sql(
        "SELECT cause, hint, count(*), min(example) FROM disputes GROUP BY ALL ORDER BY ALL"
    ).fetchall():
        error = CiagentError(f"{cause} ({example[:80]})", file=export.name, hint=hint)
        result.set_aside(error, records)


def _is_no_clash(columns: Collection[str]) -> str:
    if "trace_ids" in columns:
        return "NOT coalesce(list_has_any(trace_ids, (SELECT list(trace_id) FROM clashes)), false)"
    if "trace_id" in columns:
        return "coalesce(trace_id NOT IN (FROM clashes), true)"
    return "true"


def _add_missing(db: Connection, table: str, columns: Collection[str]) -> None:
    in_a_run = [name for name in _PLACE_IN_A_RUN if name in columns and "run_id" in columns]
    key = _KEYS.get(table) or in_a_run or columns
    same = " AND ".join(f'a."{name}" IS NOT DISTINCT FROM s."{name}"' for name in key)
    db.execute(
        f"INSERT INTO data.{table} FROM arriving_{table} a ANTI JOIN data.{table} s ON {same}"
    )
