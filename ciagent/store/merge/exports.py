"""Merging every table of an export, so that the stores of several CI shards become one."""

from collections.abc import Collection, Mapping

from ciagent.core.errors import CiagentError
from ciagent.store import Connection, migrate
from ciagent.store.export_reader import Export
from ciagent.store.merge.scripts import count_changes, run_script
from ciagent.store.merge.tally import Tally
from ciagent.store.merge.traces import finish_traces

_MERGED_BY_SCRIPT = ("spans", "traces", "judgments", "labels")
# A row is added if the store has none with its key. A table that is not listed here is keyed by
# its place in a run if it has a `run_id`, and otherwise by the whole row.
_KEYS = {
    "judges": ("judge_id",),
    "cutoffs": ("name",),
    "scales": ("name",),
    "pairs": ("trace_id",),
    "probes": ("trace_id",),
    "screened": ("trace_id",),
    "facts": ("kb",),
    "pulls": ("feed",),
    "outcomes": ("run_id", "case_id", "run", "trace_id", "origin", "check_name"),
}
_PLACE_IN_A_RUN = ("run_id", "case_id", "run")


def merge_export(
    db: Connection, export: Export, tallies: Mapping[str, Tally]
) -> list[tuple[CiagentError, int]]:
    """Returns each reason for which rows were left out, with the number of those rows."""
    tables = migrate.tables(migrate.FORMAT_VERSION)
    with export.explaining():
        for table in tables:
            db.execute(f"CREATE OR REPLACE TEMP VIEW exported_{table} AS {export.rows(db, table)}")
        run_script(db, "export_clashes")
        for table, columns in tables.items():
            db.execute(
                f"CREATE OR REPLACE TEMP VIEW arriving_{table} AS {_arriving(table, columns)}"
            )
        run_script(db, "export_spans")
        run_script(db, "remember_rated_answers")
        # A new trace keeps its row, which has the prices of the day on which it was made.
        finish_traces(db, tallies["traces"], tallies["spans"], "change = 'updated'")
        run_script(db, "export_scores")
        labels = "(SELECT *, false AS rates_current_text FROM arriving_labels)"
        run_script(db, "merge_labels", arriving=labels, changes="exported_label_changes")
        run_script(db, "export_runs")
        for table, columns in tables.items():
            if "run_id" in columns:
                db.execute(f"DELETE FROM data.{table} WHERE run_id IN (FROM finished_since)")
            if table not in _MERGED_BY_SCRIPT and export.manifest.tables[table].rows:
                _add_missing(db, table, columns)
    for name in ("judgment", "label", "run", "attempt"):
        changes = f"(FROM exported_{name}_changes WHERE change <> 'conflict')"
        count_changes(db, changes, tallies[f"{name}s"])
    disputes = "SELECT cause, hint, count(*), min(example) FROM disputes GROUP BY ALL ORDER BY ALL"
    return [
        (CiagentError(f"{cause} ({example[:80]})", file=export.name, hint=hint), rows)
        for cause, hint, rows, example in db.sql(disputes).fetchall()
    ]


def _arriving(table: str, columns: Collection[str]) -> str:
    """A query for the exported rows, without those whose id means another answer in the store."""
    rows, kept = f"FROM exported_{table}", "true"
    if "answer_hash" in columns:
        # These rows rate the export's text of the answer, which may not be the store's.
        rows = (
            "SELECT * EXCLUDE (hash) REPLACE (coalesce(answer_hash, hash) AS answer_hash) "
            f"{rows} LEFT JOIN exported_answers USING (trace_id)"
        )
    if "trace_ids" in columns:
        kept = "NOT coalesce(list_has_any(trace_ids, (SELECT list(trace_id) FROM clashes)), false)"
    elif "trace_id" in columns:
        kept = "coalesce(trace_id NOT IN (FROM clashes), true)"
    return f"{rows} WHERE {kept}"


def _add_missing(db: Connection, table: str, columns: Collection[str]) -> None:
    in_a_run = [name for name in _PLACE_IN_A_RUN if name in columns and "run_id" in columns]
    key = _KEYS.get(table) or in_a_run or columns
    same = " AND ".join(f'a."{name}" IS NOT DISTINCT FROM s."{name}"' for name in key)
    db.execute(
        f"INSERT INTO data.{table} FROM arriving_{table} a ANTI JOIN data.{table} s ON {same}"
    )
