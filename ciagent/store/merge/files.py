"""Merging the Parquet parts that an import has staged."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow

from ciagent.core.errors import CiagentError
from ciagent.store import Connection, sql_literal


def begin_merge(db: Connection) -> None:
    db.execute("CREATE TEMP TABLE imported_traces (trace_id VARCHAR)")


def end_merge(db: Connection) -> None:
    """Leaves `trace_changes`, with the id of every trace in the input."""
    db.execute("DROP TABLE trace_changes; ALTER TABLE imported_traces RENAME TO trace_changes")


def stage_parts(
    db: Connection,
    schemas: Mapping[str, pyarrow.Schema],
    parts: Mapping[str, Sequence[Path]],
    refused_files: Sequence[str],
) -> None:
    """Creates a view `NAME_parts` for each table, without the rows of refused files."""
    for table, schema in schemas.items():
        if table not in parts:
            db.register(f"{table}_parts", pyarrow.Table.from_batches([], schema))
            continue
        # DuckDB takes no parameters in a view.
        paths = ", ".join(map(sql_literal, parts[table]))
        refused = ", ".join(map(sql_literal, refused_files))
        kept = f"file NOT IN ({refused})" if refused else "true"
        db.execute(
            f"CREATE TEMP VIEW {table}_parts AS "
            f"FROM read_parquet([{paths}], hive_partitioning = false) WHERE {kept}"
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
