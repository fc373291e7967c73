"""The store in which a worker does one task, and the ways in which rows enter and leave it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ciagent.core.files.scratch import scratch_folder
from ciagent.store import migrate
from ciagent.store.bulk import in_little_memory
from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import Connection, parquet_source, sql_literal
from ciagent.store.export_reader import export_at
from ciagent.store.manifest import ExportedTable, File, Manifest
from ciagent.store.parquet_layout import copy_beside, write_tables
from ciagent.store.shares.shared_folder import SharedFolder

BY_TRACE = "split_part(trace_id, '~', 1)"
"""A key to share rows by. It ignores the suffix that the merge gives to an id that is taken."""
BY_SESSION = "session_id"

_FILE = "store.duckdb"

Shuffled = dict[int, list[str]]
"""For each share, its files in the staging folder."""


@dataclass(frozen=True)
class Places:
    """Where the tasks of one command read and write."""

    staging: SharedFolder
    export: SharedFolder


@dataclass
class Taken:
    """What is left of some of an export's files after rows were taken out, and those rows."""

    files: list[File] = field(default_factory=list)
    rows: Shuffled = field(default_factory=dict)


@contextmanager
def scratch_store(places: Places) -> Iterator["ScratchStore"]:
    """Opens an empty store, outside a transaction."""
    with scratch_folder() as folder, Store(folder / _FILE).write(commit=False) as db:
        db.commit()
        # A cluster runs one task on each core, and nobody reads this file after the task.
        db.execute("SET threads = 1; PRAGMA disable_checkpoint_on_shutdown")
        yield ScratchStore(db, folder, places)


@dataclass(frozen=True)
class ScratchStore:
    """Every file that it writes has a new name, since a task may run twice at the same time."""

    db: Connection
    folder: Path
    places: Places

    def run(self, statement: str) -> list[Any]:
        return in_little_memory(self.db, lambda: self.db.execute(statement).fetchall())

    @contextmanager
    def as_a_file(self) -> Iterator[Store]:
        """Lends the store to code that opens its own connections."""
        self.db.execute("CHECKPOINT; USE memory; DETACH store")
        yield Store(self.folder / _FILE)
        self.db.execute(f"ATTACH {sql_literal(self.folder / _FILE)} AS store; USE store")

    def fetch(self, paths: Sequence[str]) -> list[Path]:
        """Local copies of files in the staging folder."""
        return self.places.staging.download(paths, self.folder / "fetched")

    def fetched_rows(self, paths: Sequence[str]) -> str:
        return parquet_source(self.fetch(paths))

    def load(self, table: str, paths: Sequence[str]) -> None:
        """Adds the rows of files in the staging folder to a table."""
        if paths:
            self.run(f"INSERT INTO {table} BY NAME FROM {self.fetched_rows(paths)}")

    def stage(self, query: str) -> list[str]:
        """Writes a query's rows to the staging folder. Without rows, there is no file."""
        path = f"{_new_name()}.parquet"
        [(rows,)] = self.run(f"COPY ({query}) TO {sql_literal(self.folder / path)}")
        paths = [path] if rows else []
        self.places.staging.upload(paths, self.folder)
        return paths

    def shuffle(self, query: str, key: str, shares: int) -> Shuffled:
        """Writes a query's rows to the staging folder, with equal keys in the same share."""
        written = self.run(
            f"""COPY (SELECT *, md5_number_lower({key}) % {shares} AS share FROM ({query}))
                TO {sql_literal(self.folder / _new_name())}
                (FORMAT parquet, PARTITION_BY share, ROW_GROUP_SIZE 16384,
                 OVERWRITE, RETURN_STATS)"""
        )
        shuffled: Shuffled = {}
        for path in (Path(name).relative_to(self.folder) for name, *_ in written):
            share = int(path.parent.name.removeprefix("share="))
            shuffled.setdefault(share, []).append(path.as_posix())
            self.places.staging.upload([path.as_posix()], self.folder)
        return shuffled

    def exported_rows(self, table: str, listed: ExportedTable) -> str:
        """A query that reads some of the export's files in place."""
        export = export_at(self.places.export.place, Manifest.of({table: listed}))
        return export.rows(self.db, table)

    def downloaded_rows(self, table: str, listed: ExportedTable) -> str:
        """A query that reads local copies of some of the export's files."""
        paths = [file.path for file in listed.files if file.rows]
        self.places.export.download(paths, self._downloads)
        return export_at(str(self._downloads), Manifest.of({table: listed})).rows(self.db, table)

    def load_exported(self, tables: Mapping[str, ExportedTable]) -> None:
        for table, listed in tables.items():
            self.run(f"INSERT INTO data.{table} {self.downloaded_rows(table, listed)}")

    def read_in_place(self, table: str, listed: ExportedTable) -> None:
        """Replaces a table with a view of the export's files."""
        self._drop(table)
        self.db.execute(f"CREATE VIEW data.{table} AS {self.exported_rows(table, listed)}")

    def keep_only_dates_of_traces(self, tables: Iterable[str]) -> None:
        """Reads what exporting these tables needs of `data.traces` once, instead of many times."""
        columns = migrate.tables(migrate.FORMAT_VERSION)
        ids = [
            f"SELECT trace_id FROM data.{name}" for name in tables if "trace_id" in columns[name]
        ]
        self.run(
            "CREATE TABLE data.dates AS SELECT trace_id, started_at FROM data.traces "
            f"WHERE trace_id IN ({' UNION ALL '.join(ids)})"
        )
        self._drop("traces")
        self.db.execute("ALTER TABLE data.dates RENAME TO traces")

    def export(self, tables: Iterable[str]) -> dict[str, ExportedTable]:
        """Writes tables into the export's folder. Readers see them once a manifest lists them."""
        folder = self.folder / _new_name()
        folder.mkdir()
        written = write_tables(self.db, folder, _new_name(), tables)
        self.places.export.upload((file.path for file in written.files), folder)
        return written.tables

    def take(
        self, table: str, listed: ExportedTable, key: str, keys: Sequence[str], shares: int
    ) -> Taken:
        """Shuffles the export's rows whose key is in the files `keys`, and copies the others.

        A file without such rows is kept as it is, and only its keys are read.
        """
        self.run(f"CREATE TABLE wanted AS FROM {self.fetched_rows(keys)}")
        is_wanted = f"coalesce({key} IN (FROM wanted), false)"
        names = self.places.export.in_place(self.db, (file.path for file in listed.files))
        found = self.run(f"SELECT DISTINCT filename FROM {parquet_source(names)} WHERE {is_wanted}")
        by_name = dict(zip(names, listed.files, strict=True))
        affected = [by_name.pop(name) for (name,) in sorted(found)]
        taken = Taken(list(by_name.values()))
        if affected:
            rows = self.downloaded_rows(table, ExportedTable(listed.columns, affected))
            taken.rows = self.shuffle(f"FROM ({rows}) WHERE {is_wanted}", key, shares)
        for file in affected:
            others = f"FROM {parquet_source([self._downloads / file.path])} WHERE NOT {is_wanted}"
            copy = partial(copy_beside, self.db, others, self._downloads, file, _new_name())
            if (rest := in_little_memory(self.db, copy)).rows:
                self.places.export.upload([rest.path], self._downloads)
                taken.files.append(rest)
        return taken

    @property
    def _downloads(self) -> Path:
        return self.folder / "downloads"

    def _drop(self, table: str) -> None:
        query = "FROM duckdb_views() WHERE schema_name = 'data' AND view_name = ?"
        kind = "VIEW" if self.db.execute(query, [table]).fetchall() else "TABLE"
        self.db.execute(f"DROP {kind} data.{table}")


def by_share(pieces: Iterable[Shuffled]) -> Shuffled:
    """Joins what several tasks have shuffled."""
    joined: Shuffled = {}
    for piece in pieces:
        for share, paths in piece.items():
            joined.setdefault(share, []).extend(paths)
    return dict(sorted(joined.items()))


def _new_name() -> str:
    return os.urandom(8).hex()
