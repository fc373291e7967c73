"""Small DuckDB helpers that every query module uses."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import msgspec

Connection = duckdb.DuckDBPyConnection

# DuckDB would otherwise download extensions on its own.
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}

_encode_lines = msgspec.json.Encoder(enc_hook=lambda number: number.item()).encode_lines  # numpy's


def connect_in_memory(spill_folder: str | None = None) -> Connection:
    spill = spill_folder or f"{tempfile.gettempdir()}/ciagent-spill-{os.urandom(6).hex()}"
    db = duckdb.connect(config=OFFLINE | {"temp_directory": spill})
    return db.execute("SET enable_progress_bar = false")


def sql_literal(text: object) -> str:
    """Quoted text, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def insert_rows(db: Connection, table: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Append rows, which all have the same keys, in one statement."""
    if not rows:
        return
    # As JSON, since pyarrow would import pandas. A JSON column's value is its text.
    kinds = {name: kind for name, kind, *_ in db.sql(f"DESCRIBE {table}").fetchall()}
    shape = json.dumps({name: kinds[name].replace("JSON", "VARCHAR") for name in rows[0]})
    db.execute(
        f"INSERT INTO {table} BY NAME SELECT unnest(from_json_strict(line, {sql_literal(shape)})) "
        "FROM (SELECT unnest(string_split(?, chr(10))) AS line)",
        [_encode_lines(rows).rstrip().decode()],
    )
