"""Writing the store to a folder or a URL. A reader finds the old export or the new one, whole."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.exports import MANIFEST
from ciagent.core.files.remote import is_url, locate, reaching
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.secrets import without_url_secrets
from ciagent.store import migrate
from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import Connection
from ciagent.store.export_reader import Export, open_export
from ciagent.store.journal import fold_journals
from ciagent.store.manifest import Manifest
from ciagent.store.parquet_layout import FILE_PREFIX, write_tables

_OUR_FILE = re.compile(rf"\w+/date=[^/]+/{FILE_PREFIX}[0-9a-f]{{8,16}}-\d+-\d+\.parquet")
_LOCK = ".ciagent-export.lock"
# The tables whose rows cannot be computed again, each with its key.
_IRREPLACEABLE = {
    "traces": "trace_id",
    "runs": "run_id",
    "judgments": "trace_id, judge_id, repeat",
    "labels": "trace_id, name, rater",
}


@dataclass(frozen=True)
class ExportResult:
    folder: str
    format_version: int
    files: int
    bytes: int
    rows: dict[str, int]


def export_store(store: Store, place: str, *, force: bool = False) -> ExportResult:
    """Replaces an earlier export only if no row of it would be lost, or with `force`."""
    if store.is_export:
        raise CiagentError(
            "--store names an export, which cannot be exported again",
            file=str(store),
            hint="Name a store file with --store. An export can be copied like any folder.",
        )
    files_of_an_export(place)  # refuses someone else's folder before the lock is written there
    with lock_export(place, force=force):
        manifest = _replace_export(store, place, force)
    return ExportResult(
        without_url_secrets(place),
        migrate.FORMAT_VERSION,
        len(manifest.files),
        sum(file.bytes for file in manifest.files),
        {name: table.rows for name, table in manifest.tables.items()},
    )


@contextmanager
def lock_export(place: str, *, force: bool = False) -> Iterator[None]:
    """Two exports at once would each leave their files, and a reader would see every row twice."""
    files, root = locate(place)
    lock = f"{root}/{_LOCK}"
    with ExitStack() as held:
        with reaching(place, "written"):
            if not is_url(place):
                Path(root).mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(lock))
            else:
                try:
                    files.pipe_file(lock, b"", mode="overwrite" if force else "create")
                except FileExistsError:
                    raise CiagentError(
                        "another command is writing to this folder, or was killed",
                        file=without_url_secrets(place),
                        hint=f"Wait for it to end. If none is running, delete {_LOCK} there, or "
                        "export with --force.",
                    ) from None
                held.callback(files.rm_file, lock)
        yield


def _replace_export(store: Store, place: str, force: bool) -> Manifest:
    files, root = locate(place)
    before = files_of_an_export(place)
    old = open_export(place) if MANIFEST in before and not force else None
    fold_journals(store)
    # The files are written locally first, so that the store is not held during an upload.
    with scratch_folder() as scratch:
        with store.read() as db:
            if old:
                _refuse_loss(db, old)
            manifest = write_tables(db, scratch, os.urandom(4).hex())
        with reaching(place, "written"):
            (_upload if is_url(place) else _move)(manifest, scratch, files, root)
    write_manifest(place, manifest)
    remove_files(place, before)
    return manifest


def write_manifest(place: str, manifest: Manifest) -> None:
    files, root = locate(place)
    with reaching(place, "written"):
        if is_url(place):
            files.pipe_file(f"{root}/{MANIFEST}", manifest.encode())
        else:
            write_atomically(Path(root, MANIFEST), manifest.encode())


def remove_files(place: str, paths: Iterable[str]) -> None:
    """Removes Parquet files of an export, but never its manifest."""
    files, root = locate(place)
    with reaching(place, "written"):
        for path in set(paths) - {MANIFEST}:
            files.rm_file(f"{root}/{path}")
            if not is_url(place):
                with suppress(OSError):  # the folders of its date and table, unless they are in use
                    Path(root, path).parent.rmdir()
                    Path(root, path).parent.parent.rmdir()


def files_of_an_export(place: str) -> list[str]:
    """The files of earlier exports, finished or not. Refuses a folder that holds other files."""
    files, root = locate(place)
    name, tables = without_url_secrets(place), migrate.tables(migrate.FORMAT_VERSION)
    with reaching(place, "written"):
        if files.isfile(root):
            raise CiagentError("it is a file, not a folder", file=name, hint="Name a new folder.")
        top = {Path(path).name for path in files.ls(root, False)} if files.isdir(root) else set()
        # The top level is checked first, since listing a home folder would take very long.
        others = {entry for entry in top - {*tables, Path(root).name} if entry[0] != "."}
        listed = files.find(root) if MANIFEST in top or not others else []
    paths = [path.removeprefix(f"{root}/") for path in listed if not path.endswith("/")]
    ours = [path for path in paths if path == MANIFEST or _OUR_FILE.fullmatch(path)]
    others |= {path for path in paths if not path.startswith(".")}.difference(ours)
    if others and MANIFEST not in top:
        raise CiagentError(
            f"the folder holds other files, such as {min(others)}",
            file=name,
            hint="Name a new or empty folder.",
        )
    return ours


def _refuse_loss(db: Connection, old: Export) -> None:
    for table, key in _IRREPLACEABLE.items():
        with old.explaining():
            [(lost,)] = db.sql(
                f"SELECT count(*) FROM (SELECT {key} FROM ({old.rows(db, table)}) "
                f"EXCEPT SELECT {key} FROM data.{table})"
            ).fetchall()
        if lost:
            raise CiagentError(
                f"the existing export has {table} which this store lacks ({lost:,})",
                file=old.name,
                hint="Give each store its own folder, or import this one first to keep both. "
                "--force replaces it.",
            )


def _move(manifest: Manifest, scratch: Path, files: Any, root: str) -> None:
    for file in manifest.files:
        Path(root, file.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(scratch, file.path), Path(root, file.path))


def _upload(manifest: Manifest, scratch: Path, files: Any, root: str) -> None:
    paths = [file.path for file in manifest.files]
    files.put([f"{scratch}/{path}" for path in paths], [f"{root}/{path}" for path in paths])
