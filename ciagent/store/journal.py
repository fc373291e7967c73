"""Saves paid results the moment they arrive, without holding the store's lock.

A journal is a file of JSON lines beside the store. Folding moves its rows into their tables. It
adds only rows whose key is new, so it is safe to repeat or to interrupt.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import duckdb

from ciagent.core.errors import CiagentError, system_error
from ciagent.core.times import utc_now
from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import Connection, insert_rows

_FOLDER = "journal"
_KEYS = {
    "judges": ("judge_id",),
    "judgments": ("trace_id", "span_id", "judge_id", "criterion", "swapped", "repeat"),
    "failed_calls": ("trace_id", "span_id", "judge_id", "swapped", "repeat", "failed_at"),
    "probes": ("trace_id",),
    "draws": ("draw_id", "trace_id"),
}
_Entry = tuple[str, dict[str, Any]]


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.side_folder(_FOLDER) / f"{os.urandom(8).hex()}.jsonl"
        self._lines: list[bytes] = []
        self._write_failed = False

    def append(self, table: str, row: Mapping[str, Any]) -> None:
        line = json.dumps([table, row], ensure_ascii=False).encode(errors="replace") + b"\n"
        self._lines.append(line)
        if self._write_failed:  # a line after a partly written one would damage the file
            return
        try:
            # The file is opened each time, because another process may have folded it away.
            with self._path.open("ab") as file:
                file.write(line)
        except OSError as error:
            self._write_failed = True
            raise system_error(error, "written", self._path) from None

    def close(self) -> None:
        """Fold the journal. The lines in memory cover a write that raced with another fold."""
        fold_journals(self._store, self._lines)
        self._lines = []


def timestamp_now() -> str:
    """Return the current UTC time in the form that a journal row takes."""
    return utc_now().isoformat(timespec="microseconds")


def fold_journals(store: Store, more_lines: Sequence[bytes] = ()) -> None:
    """Move the rows of every journal into the store, including those of killed processes.

    If a journal is damaged, its readable rows are stored, the file is renamed, and the first
    command to find it raises `CiagentError`.
    """
    if store.is_export:
        return
    folder = store.path.with_name(f"{store.path.name}.{_FOLDER}")
    if not more_lines and not any(p.suffix in (".jsonl", ".folding") for p in folder.glob("*")):
        return
    with store.write() as db:
        for path in folder.glob("*.jsonl"):
            with suppress(OSError):  # Windows cannot rename a file that is being written
                path.rename(path.with_name(f"{os.urandom(8).hex()}.folding"))
        claimed = list(folder.glob("*.folding"))
        _fold_lines(db, more_lines)
        written_here = set(more_lines)
        damaged = {}
        for path in claimed:
            with suppress(FileNotFoundError):  # the process that folded it is removing it
                lines = path.read_bytes().splitlines(keepends=True)
                if numbers := _fold_lines(db, lines, written_here):
                    damaged[path] = numbers
    for path in claimed:
        with suppress(FileNotFoundError):
            path.rename(path.with_suffix(".damaged")) if path in damaged else path.unlink()
    for path, numbers in damaged.items():
        raise CiagentError(
            f"this journal of judge results is damaged: {len(numbers):,} of its lines are lost",
            file=path.with_suffix(".damaged"),
            line=numbers[0],
            hint="The other lines were stored. Run the command again; an audit repeats lost calls.",
        )


def _fold_lines(db: Connection, lines: Sequence[bytes], done: Iterable[bytes] = ()) -> list[int]:
    """Store the lines that are not in `done`. Return the numbers of those that are damaged."""
    skipped, damaged = set(done), []
    entries: dict[int, _Entry] = {}
    for number, line in enumerate(lines, 1):
        if line in skipped or not line.strip():
            continue
        if entry := _entry(line):
            entries[number] = entry
        elif line.endswith(b"\n"):  # a kill or a full disk may leave the last line incomplete
            damaged.append(number)
    if not _fits_tables(db, entries.values()):
        damaged += [n for n, entry in entries.items() if not _fits_tables(db, [entry])]
    sound = [entries[number] for number in sorted(entries.keys() - set(damaged))]
    for table, rows in _by_table(sound).items():
        add_new_rows(db, table, rows)
    return sorted(damaged)


def _entry(line: bytes) -> _Entry | None:
    try:
        table, row = json.loads(line)
        return (table, row) if table in _KEYS and isinstance(row, dict) and row else None
    except (ValueError, TypeError, RecursionError):
        return None


def _by_table(entries: Iterable[_Entry]) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for table, row in entries:
        rows[table].append(row)
    return rows


def _fits_tables(db: Connection, entries: Iterable[_Entry]) -> bool:
    """Try the rows on a separate connection, since an error would abort the store's transaction."""
    with db.cursor() as trial:
        try:
            for table, rows in _by_table(entries).items():
                columns = db.execute(f"DESCRIBE data.{table}").fetchall()
                declared = ", ".join(
                    f'"{name}" {kind}{" NOT NULL" * (nullable == "NO")}'
                    for name, kind, nullable, *_ in columns
                )
                trial.execute(f"CREATE OR REPLACE TEMP TABLE trial ({declared})")
                insert_rows(trial, "trial", _with_same_columns(rows))
        except (duckdb.DataError, duckdb.ProgrammingError, duckdb.IntegrityError, KeyError):
            return False
    return True


def _with_same_columns(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    blank = dict.fromkeys(name for row in rows for name in row)
    return [{**blank, **row} for row in rows]


def add_new_rows(db: Connection, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Append the rows whose key is not in `table` yet."""
    if not rows:
        return
    key = _KEYS[table]
    same_key = " AND ".join(f"new.{name} IS NOT DISTINCT FROM old.{name}" for name in key)
    db.execute(f"CREATE OR REPLACE TEMP TABLE arriving AS FROM data.{table} LIMIT 0")
    insert_rows(db, "arriving", _with_same_columns(rows))
    db.execute(
        f"INSERT INTO data.{table} SELECT DISTINCT ON ({', '.join(key)}) * "
        f"FROM arriving new ANTI JOIN data.{table} old ON {same_key}"
    )
