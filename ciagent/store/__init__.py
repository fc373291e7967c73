"""The DuckDB file that holds every trace and every verdict."""

from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import Connection, insert_rows, sql_literal

__all__ = ["Connection", "Store", "insert_rows", "sql_literal"]
