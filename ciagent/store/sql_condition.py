"""Stops a user's SQL condition from reading files. It may come from a program, through MCP."""

import json
from collections.abc import Iterator
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.store.duckdb_helpers import Connection

_OVER_VALUES = frozenset({"unnest", "range", "generate_series", "json_each"})


def refuse_outside_reads(db: Connection, condition: str) -> None:
    """Raise CiagentError if the condition reads anything but the store's tables.

    This inspects the syntax tree, because turning off `enable_external_access` would also block
    a store that is read from an export's Parquet files.
    """
    [(text,)] = db.execute("SELECT json_serialize_sql(?::TEXT)", [f"SELECT {condition}"]).fetchall()
    tree = json.loads(text)
    if tree["error"]:
        raise condition_error(tree["error_message"])
    tables = db.execute("SELECT table_schema, table_name FROM information_schema.tables").fetchall()
    known = {name for schema, table in tables for name in (table, f"{schema}.{table}")}
    for node in _nodes(tree):
        if node.get("type") == "TABLE_FUNCTION":
            name, allowed = node["function"]["function_name"], _OVER_VALUES
        elif node.get("table_name"):  # DuckDB reads an unknown table name as a file name
            parts = map(node.get, ("catalog_name", "schema_name", "table_name"))
            name, allowed = ".".join(filter(None, parts)), frozenset(known)
        else:
            continue
        if name.lower() not in allowed:
            raise condition_error(
                f"it may read only the store, and {name} is not one of its tables"
            )


def condition_error(cause: str) -> CiagentError:
    return CiagentError(
        f"--where failed: {cause.splitlines()[0]}",
        hint='Write a SQL condition on the columns of `traces`, such as "llm_calls > 1".',
    )


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _nodes(item)
