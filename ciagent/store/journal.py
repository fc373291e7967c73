"""Paid results, kept safe from the moment they arrive without holding the store.

A journal is a file of JSON lines beside the store. Whoever next folds it moves its rows into their
tables. Folding adds only rows whose key is new, so it may be repeated or cut short at any point.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.store.connection import Store
from ciagent.store.sql import Connection, insert_rows

_PURPOSE = "journal"
_KEYS = {
    "judges": "judge_id",
    "judgments": "trace_id, judge_id, repeat",
    "failed_calls": "trace_id, judge_id, repeat, failed_at",
    "probes": "trace_id",
    "draws": "draw_id, trace_id",
}


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.side_folder(_PURPOSE) / f"{os.urandom(8).hex()}.jsonl"
        self._lines: list[bytes] = []

    def append(self, table: str, row: Mapping[str, Any]) -> None:
        line = json.dumps([table, row], ensure_ascii=False).encode(errors="replace") + b"\n"
        self._lines.append(line)
        try:
            # Opened each time, since another process may have folded the file away.
            with self._path.open("ab") as file:
                file.write(line)
        except OSError as error:
            raise CiagentError(
                f"a result cannot be saved: {error.strerror}",
                file=self._path,
                hint="Free some space.",
            ) from None

    def close(self) -> None:
        """Fold. The lines are also kept in memory, in case another fold raced with a write."""
        fold_journals(self._store, self._lines)
        self._lines = []


def fold_journals(store: Store, more_lines: Sequence[bytes] = ()) -> None:
    """Move every journal's rows into the store, also those of processes that were killed."""
    if store.is_export:
        return
    folder = store.path.with_name(f"{store.path.name}.{_PURPOSE}")
    if not more_lines and not any(folder.glob("*")):
        return
    with store.write() as db:
        for path in folder.glob("*.jsonl"):
            with suppress(OSError):  # it is being written, on a system that then forbids this
                path.rename(path.with_name(f"{os.urandom(8).hex()}.folding"))
        claimed = list(folder.glob("*.folding"))
        rows = defaultdict(list)
        for line in dict.fromkeys([*more_lines, *_lines(claimed)]):
            with suppress(ValueError):  # a kill may have torn the last line
                table, row = json.loads(line)
                rows[table].append(row)
        for table in _KEYS:
            add_new_rows(db, table, rows[table])
    for path in claimed:
        path.unlink(missing_ok=True)


def _lines(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        with suppress(FileNotFoundError):  # the previous folder is clearing up
            yield from path.read_bytes().splitlines(keepends=True)


def add_new_rows(db: Connection, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Append the rows whose key `table` lacks."""
    if not rows:
        return
    key = _KEYS[table]
    db.execute(f"CREATE OR REPLACE TEMP TABLE arriving AS FROM data.{table} LIMIT 0")
    insert_rows(db, "arriving", rows)
    db.execute(
        f"INSERT INTO data.{table} "
        f"SELECT DISTINCT ON ({key}) * FROM arriving ANTI JOIN data.{table} USING ({key})"
    )
