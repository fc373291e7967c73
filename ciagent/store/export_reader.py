"""Reading an export in place, as if it were a store."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from ciagent.core.errors import CiagentError
from ciagent.core.files.exports import MANIFEST
from ciagent.core.files.remote import is_url, locate, reaching
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.secrets import without_url_secrets
from ciagent.store import migrate
from ciagent.store.duckdb_helpers import Connection, connect_in_memory, parquet_source, sql_literal
from ciagent.store.manifest import DERIVED, File, Manifest, damaged, decode_manifest
from ciagent.store.parquet_layout import write_tables


@dataclass(frozen=True)
class Export:
    name: str
    """The folder or URL for messages, without any password."""
    manifest: Manifest
    root: str
    """The folder or URL that DuckDB reads."""
    remote_files: Any = None

    def rows(self, db: Connection, table: str) -> str:
        """A query for the table as it was in its store."""
        register_file_system(db, self.remote_files)
        listed = self.manifest.tables[table]
        columns = migrate.tables(self.manifest.format_version)[table]
        if not listed.rows:
            nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
            return f"SELECT {nulls} WHERE false"
        stored = ", ".join(
            f'if("{name}{DERIVED}", NULL, "{name}") AS "{name}"'
            if name + DERIVED in listed.columns
            else f'"{name}"::{kind} AS "{name}"'
            for name, kind in columns.items()
        )
        paths = self._paths(file for file in listed.files if file.rows)
        return f"SELECT {stored} FROM {parquet_source(paths)}"

    def _paths(self, files: Iterable[File]) -> list[str]:
        return [f"{self.root}/{file.path}" for file in files]

    def create_store_views(self, db: Connection) -> None:
        """Give an empty database the tables and views of a store."""
        # A user's query may read these and no others.
        allowed = ", ".join(map(sql_literal, self._paths(self.manifest.files)))
        db.execute(f"SET allowed_paths = [{allowed}]")
        db.execute("SET parquet_metadata_cache = true; CREATE SCHEMA data")
        for table in self.manifest.tables:
            db.execute(f"CREATE VIEW data.{table} AS {self.rows(db, table)}")
        migrate.apply_views(db)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Wraps queries that read the files, since damage shows only when a file is read."""
        try:
            yield
        except (duckdb.InterruptException, duckdb.OutOfMemoryException):
            raise
        except duckdb.Error as error:
            cause = without_url_secrets(str(error).splitlines()[0])
            raise CiagentError(
                f"the export cannot be read: {cause}",
                file=self.name,
                hint="If its files were changed, copy or export it again.",
            ) from None


def read_manifest(place: str) -> Manifest | None:
    files, root = locate(place)
    with reaching(place):
        try:
            content = files.cat_file(f"{root}/{MANIFEST}")
        except (FileNotFoundError, NotADirectoryError):
            return None
    return decode_manifest(content, without_url_secrets(place))


def open_export(place: str) -> Export:
    """The export in a folder or at a URL, checked to be whole, in the current format version."""
    name, manifest = without_url_secrets(place), read_manifest(place)
    if manifest is None:
        raise CiagentError(
            f"there is no export here: {MANIFEST} is missing",
            file=name,
            hint="Name a store file, or a folder that `ciagent export` wrote.",
        )
    if damage := first_damage(place, manifest):
        raise damaged(name, damage)
    export = export_at(place, manifest)
    return export if manifest.format_version == migrate.FORMAT_VERSION else _migrated(export)


def first_damage(place: str, manifest: Manifest) -> str | None:
    """Says which of the manifest's files is missing or has another size, if one does."""
    files, root = locate(place)
    with reaching(place):
        sizes = {path: info["size"] for path, info in files.find(root, detail=True).items()}
    for file in manifest.files:
        if (size := sizes.get(f"{root}/{file.path}")) != file.bytes:
            return f"{file.path} {'is missing' if size is None else 'has changed'}"
    return None


def export_at(place: str, manifest: Manifest) -> Export:
    """The files of this manifest, without any check."""
    return Export(without_url_secrets(place), manifest, *duckdb_root(place))


def duckdb_root(place: str) -> tuple[str, Any]:
    """The name by which DuckDB reads a folder or URL, and the file system it needs, if any."""
    files, root = locate(place)
    is_remote = is_url(place) and "file" not in files.protocol
    return (files.unstrip_protocol(root), files) if is_remote else (root, None)


def register_file_system(db: Connection, files: Any) -> None:
    if files and not db.filesystem_is_registered(files.unstrip_protocol("").partition(":")[0]):
        db.register_filesystem(files)


def _migrated(old: Export) -> Export:
    """A copy, made by loading it into a store of its own version and migrating that."""
    scratch = ExitStack()
    folder = scratch.enter_context(scratch_folder())
    store = folder / "store.duckdb"
    with connect_in_memory(folder / "spill") as db, old.explaining():
        db.execute(f"ATTACH {sql_literal(store)} AS store; USE store")
        migrate.apply_steps(db, 0, old.manifest.format_version)
        for table in old.manifest.tables:
            db.execute(f"INSERT INTO data.{table} {old.rows(db, table)}")
        migrate.upgrade(db, store)
        manifest = write_tables(db, folder, "migrated")
    store.unlink()
    export = Export(old.name, manifest, folder.as_posix())
    weakref.finalize(export, scratch.close)
    return export
