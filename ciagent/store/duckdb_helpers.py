"""Small DuckDB helpers that every query module uses."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import msgspec

Connection = duckdb.DuckDBPyConnection

# DuckDB would otherwise download extensions on its own.
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}

_encode_lines = msgspec.json.Encoder(enc_hook=lambda number: number.item()).encode_lines  # numpy's


def connect_in_memory(spill_folder: Path | str = "") -> Connection:
    """Without a `spill_folder`, all work must fit in memory."""
    db = duckdb.connect(config=OFFLINE | {"temp_directory": str(spill_folder)})
    return db.execute("SET enable_progress_bar = false")


def sql_literal(text: object) -> str:
    """Quoted text, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet_source(paths: Iterable[Path | str]) -> str:
    """What follows FROM to read these files. DuckDB takes no parameters in a view."""
    return f"read_parquet([{', '.join(map(sql_literal, paths))}], hive_partitioning = false)"


def insert_rows(db: Connection, table: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Append rows, which all have the same keys, in one statement."""
    if not rows:
        return
    # The rows travel as JSON, so that DuckDB converts each value to its column's type. Rows from a
    # journal hold times as text, and other rows hold them as objects.
    kinds = {name: kind for name, kind, *_ in db.sql(f"DESCRIBE {table}").fetchall()}
    shape = json.dumps({name: kinds[name].replace("JSON", "VARCHAR") for name in rows[0]})
    db.execute(
        f"INSERT INTO {table} BY NAME SELECT unnest(from_json_strict(line, $2)) "
        "FROM (SELECT unnest(string_split($1, chr(10))) AS line)",
        [_encode_lines(rows).rstrip().decode(), shape],
    )
