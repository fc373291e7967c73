"""Moving many rows in little memory. DuckDB would fill most of the machine's before it spills."""

from collections.abc import Callable
from typing import TypeVar

import duckdb

from ciagent.store.duckdb_helpers import Connection

_T = TypeVar("_T")

MB_PER_THREAD = 325
_MAX_THREADS = 8
_SETTINGS = """
    SET preserve_insertion_order = false;
    SET parquet_metadata_cache = true;
    SET write_buffer_row_group_count = 1
"""


def in_little_memory(
    db: Connection, work: Callable[[], _T], undo: Callable[[], None] = lambda: None
) -> _T:
    """Runs `work` under a memory limit. If that is too low, undoes it and retries with more."""
    [(cores,)] = db.sql("SELECT current_setting('threads')").fetchall()
    threads = min(cores, _MAX_THREADS)
    db.execute(f"SET threads = {threads}; {_SETTINGS}")
    for times in (1, 4):
        db.execute(f"SET memory_limit = '{times * max(threads, 2) * MB_PER_THREAD}MB'")
        try:
            return work()
        except duckdb.OutOfMemoryException:
            undo()
    db.execute("RESET memory_limit")
    return work()
