"""Merging the Parquet parts that an import has staged."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pyarrow

from ciagent.core.errors import CiagentError
from ciagent.store import Connection, sql_literal
from ciagent.store.duckdb_helpers import parquet_source
from ciagent.store.merge.scripts import run_script


def begin_merge(db: Connection) -> None:
    db.execute("CREATE TEMP TABLE imported_traces (trace_id VARCHAR)")


def end_merge(db: Connection) -> None:
    """Leaves `trace_changes`, with the id of every trace in the input."""
    db.execute("DROP TABLE trace_changes; ALTER TABLE imported_traces RENAME TO trace_changes")


def stage_parts(
    db: Connection,
    schemas: Mapping[str, pyarrow.Schema],
    parts: Mapping[str, Sequence[Path | str]],
    refused_files: Sequence[str],
    sources: Collection[str],
) -> None:
    """Creates a view `NAME_parts` for each table, without the rows of refused files."""
    _create_views(db, schemas, parts, refused_files, "*", "")
    if "harbor" in sources and "atif" in sources:
        run_script(db, "link_trials")
        linked = "* EXCLUDE (trajectory_id) REPLACE (coalesce(trajectory_id, trace_id) AS trace_id)"
        join = "LEFT JOIN trial_links USING (trace_id)"
        _create_views(db, schemas, parts, refused_files, linked, join)


def _create_views(
    db: Connection,
    schemas: Mapping[str, pyarrow.Schema],
    parts: Mapping[str, Sequence[Path | str]],
    refused_files: Sequence[str],
    columns: str,
    join: str,
) -> None:
    for table, schema in schemas.items():
        if table not in parts:
            db.register(f"{table}_parts", pyarrow.Table.from_batches([], schema))
            continue
        # DuckDB takes no parameters in a view.
        refused = ", ".join(map(sql_literal, refused_files))
        kept = f"file NOT IN ({refused})" if refused else "true"
        db.execute(
            f"CREATE OR REPLACE TEMP VIEW {table}_parts AS SELECT {columns} "
            f"FROM {parquet_source(parts[table])} {join} WHERE {kept}"
        )


def conflicts(db: Connection) -> list[CiagentError]:
    """An error for each staged record that the merge left out."""
    rows = db.sql("SELECT file, line, cause, hint FROM conflicts ORDER BY file, record").fetchall()
    return [
        CiagentError(cause, file=file, line=line, hint=hint) for file, line, cause, hint in rows
    ]


def stored_texts(db: Connection, source: str) -> set[tuple[str, str | None, str | None]]:
    """The id, question and answer of each stored trace from this source."""
    query = "SELECT trace_id, question, answer FROM data.traces WHERE source = ?"
    return set(db.execute(query, [source]).fetchall())
