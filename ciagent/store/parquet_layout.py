"""The store's tables as Parquet files, in a folder for each table and date."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from ciagent.core.files.exports import PARQUET_KEY
from ciagent.store import migrate
from ciagent.store.bulk import in_little_memory
from ciagent.store.duckdb_helpers import Connection, sql_literal
from ciagent.store.manifest import DERIVED, ExportedTable, File, Manifest

FILE_PREFIX = "ciagent-"
# Hive's own name for NULL stops pandas from reading the folder.
_UNDATED = "unknown"
_ROWS_AT_ONCE = 2**16

_VERDICT = (
    "data.verdict_of(t.score, t.category, t.scale, "
    "(SELECT rule FROM data.named_scales WHERE name = t.{0}))"
)
# Values that the views compute are written too, because other programs cannot use the views.
_FILLED_IN = {
    "spans": {
        "kind": "'other'",
        "input": "json_extract_string(t.attributes, t.input_pointer)",
        "output": "json_extract_string(t.attributes, t.output_pointer)",
    },
    "judgments": {"verdict": _VERDICT.format("judge_id")},
    "labels": {"label": _VERDICT.format("name")},
}
_ADDED = {"judgments": {"judge": "(SELECT min(name) FROM data.judges WHERE judge_id = t.judge_id)"}}
# A row without a time of its own has its run's date, or else its trace's.
_DATED_BY = {"run_id": "runs", "trace_id": "traces"}


def write_tables(
    db: Connection, folder: Path, token: str, tables: Iterable[str] | None = None
) -> Manifest:
    """Writes these tables, or all of them.

    `token` goes into each file's name, so that the files of an earlier export are kept.
    """
    columns = migrate.tables(migrate.FORMAT_VERSION)
    stem = f"{FILE_PREFIX}{token}"
    return Manifest.of(
        {name: _write_table(db, name, columns[name], folder, stem) for name in tables or columns}
    )


def copy_beside(db: Connection, query: str, folder: Path, other: File, token: str) -> File:
    """Writes rows that already have an export's columns, under the table and date of `other`."""
    target = (folder / other.path).with_name(f"{FILE_PREFIX}{token}-0-0.parquet")
    [file] = _copy(db, query, folder, target)
    return file


def _copy(db: Connection, query: str, folder: Path, target: Path, options: str = "") -> list[File]:
    found = db.execute(
        f"""COPY ({query}) TO {sql_literal(target)} (
                FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 16384,
                RETURN_STATS, KV_METADATA {{{PARQUET_KEY}: '{migrate.FORMAT_VERSION}'}}{options})"""
    ).fetchall()
    return [
        File(Path(path).relative_to(folder).as_posix(), rows, size)
        for path, rows, size, *_ in sorted(found, key=lambda file: file[0])
    ]


def _write_table(
    db: Connection, table: str, columns: Mapping[str, str], folder: Path, stem: str
) -> ExportedTable:
    written = {
        name: f't."{name}"::VARCHAR' if kind == "JSON" else f't."{name}"'
        for name, kind in columns.items()
    }
    for name, fallback in _FILLED_IN.get(table, {}).items():
        written[name] = f"coalesce(t.{name}, {fallback})"
        written[name + DERIVED] = f"t.{name} IS NULL"
    written |= _ADDED.get(table, {})
    selected = ", ".join(f'{value} AS "{name}"' for name, value in written.items())
    files: list[File] = []

    # DuckDB holds all the rows that it partitions in memory, so it is given one range at a time.
    starts = f"SELECT DISTINCT rowid // {_ROWS_AT_ONCE} * {_ROWS_AT_ONCE} FROM data.{table}"
    for number, (start,) in enumerate(sorted(db.sql(starts).fetchall())):
        rows = f"(FROM data.{table} WHERE rowid >= {start} AND rowid < {start + _ROWS_AT_ONCE})"
        pattern = f"FILENAME_PATTERN '{stem}-{number}-{{i}}'"
        query = f"SELECT {selected}, {_dated(table, columns, rows)}"
        # Files left by a failed attempt are not in the manifest, so they are not exported.
        options = f", PARTITION_BY date, {pattern}, OVERWRITE_OR_IGNORE"
        files += in_little_memory(db, partial(_copy, db, query, folder, folder / table, options))
    if not files:  # a file without rows still tells a reader the columns
        (undated := folder / table / f"date={_UNDATED}").mkdir(parents=True)
        query = f"SELECT {selected} FROM data.{table} t"
        files = _copy(db, query, folder, undated / f"{stem}-0-0.parquet")
    return ExportedTable(list(written), files)


def _dated(table: str, columns: Mapping[str, str], rows: str) -> str:
    """The column `date`, and the FROM clause that it needs."""
    times = [f't."{name}"' for name, kind in columns.items() if kind == "TIMESTAMP"][:1]
    undated = f"SELECT {{}} FROM {rows} t WHERE {times[0] if times else 'NULL'} IS NULL"
    source = f"{rows} t"
    for key, owner in _DATED_BY.items():
        if key in columns and owner != table:
            times.append(f"{owner}.started_at")
            owners = f"(FROM data.{owner} WHERE {key} IN ({undated.format(key)}))"
            source += f" LEFT JOIN {owners} {owner} ON {owner}.{key} = t.{key}"
    days = "".join(f"{time}::DATE::VARCHAR, " for time in times)
    return f"coalesce({days}'{_UNDATED}') AS date FROM {source}"
