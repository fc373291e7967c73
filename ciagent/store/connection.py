"""Short connections to the store. DuckDB lets one process write a file, so others wait."""

import glob
import os
import random
import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from ciagent.core.errors import FREE_SPACE_HINT, CiagentError
from ciagent.core.files.remote import is_url
from ciagent.core.files.scratch import remove_folder, scratch_folder
from ciagent.core.secrets import without_url_secrets
from ciagent.store import migrate
from ciagent.store.duckdb_helpers import OFFLINE, Connection, connect_in_memory, sql_literal

if TYPE_CHECKING:
    from ciagent.store.export_reader import Export


DEFAULT_PATH = Path(".ciagent", "store.duckdb")
DEFAULT_WAIT_S = 120.0
_TELL_AFTER_S = 2.0
# Spans are wide: row groups below DuckDB's default are written in parallel, and in less memory.
_ROW_GROUP = 16384
_SMALL_ROW_GROUP = 4096
_STORAGE_ERRORS = (
    duckdb.IOException,
    duckdb.OutOfMemoryException,
    duckdb.SerializationException,
    duckdb.FatalException,
)
# DuckDB gives the cause of a storage error only in its message.
_DISK_FULL = re.compile("No space left|Disk quota|File too large|not enough space", re.IGNORECASE)
_DAMAGED = re.compile("corrupt|checksum|serializ|Could not read (enough|all) bytes", re.IGNORECASE)


class Store:
    """A DuckDB file. It can also be the folder or URL of an export, which is read-only."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        given = os.fspath(path or os.environ.get("CIAGENT_STORE") or DEFAULT_PATH)
        self.path = Path(without_url_secrets(given)).expanduser()
        self.place = given if is_url(given) else str(self.path)
        """The path or URL. A URL may hold a password, so messages use `str(store)`."""
        self.is_export = is_url(given) or os.path.isdir(self.path)  # noqa: PTH112 (never raises)

    def __str__(self) -> str:
        return without_url_secrets(self.place)

    @cached_property
    def _export(self) -> "Export":
        from ciagent.store.export_reader import open_export

        return open_export(self.place)

    def exists(self) -> bool:
        """False for an empty file too, such as `mktemp` makes: the store is created in it later."""
        if self.is_export:
            return bool(self._export)
        try:
            return self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self._unusable(error.strerror or str(error)) from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A read-only connection. Hold it briefly: writers wait for it."""
        if self.is_export:
            with (
                scratch_folder() as spill,
                connect_in_memory(spill) as db,
                self._export.explaining(),
                _interruptible(),
            ):
                self._export.create_store_views(db)
                yield db
            return
        if not self.exists():
            raise CiagentError(
                "there is no store here yet",
                file=self.path,
                hint="Run `ciagent import PATH` first, or name another with --store.",
            )
        with self._connect(read_only=True) as db:
            if migrate.stored_version(db, self.path) == migrate.FORMAT_VERSION:
                yield db
                return
        with self.write():
            pass
        with self._connect(read_only=True) as db:
            yield db

    @contextmanager
    def write(
        self, *, commit: bool = True, wait_s: float | None = None, rows: int | None = None
    ) -> Iterator[Connection]:
        """One transaction. The store is first created or migrated if necessary.

        `wait_s` replaces the usual time to wait for another process that holds the store.
        `rows` is about how many rows an import will add.
        """
        self.create()
        # Each write starts a row group, which takes at least 256 kB for each table. On closing,
        # DuckDB joins neighbouring groups that fit in fewer groups of the size given here. So a
        # small size joins what small imports left, and never rewrites the groups of large ones.
        is_small = rows is not None and rows <= _SMALL_ROW_GROUP
        row_group = _SMALL_ROW_GROUP if is_small else _ROW_GROUP
        with self._connect(read_only=False, wait_s=wait_s, row_group=row_group) as db:
            if rows is not None and not is_small:
                db.execute("SET max_vacuum_tasks = 0")  # or it compresses its last groups twice
            self._remove_leftovers()
            migrate.upgrade(db, self.path)
            db.begin()
            yield db
            if commit:
                db.commit()

    def create(self) -> None:
        """Creates an empty store, unless there is one."""
        self.require_writable()
        if not self.exists():
            self._create()

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """If there is no store yet, does most of the work of `create` while the block runs.

        That work needs no GIL. Nothing is written to the store's folder, and errors are left for
        `create` to meet again.
        """
        with ThreadPoolExecutor(1) as thread:
            if not (self.is_export or os.path.exists(self.path)):  # noqa: PTH110 (never raises)
                thread.submit(_blank_store, migrate.FORMAT_VERSION)
            yield

    def require_writable(self) -> None:
        if self.is_export:
            raise CiagentError(
                "an export is read-only, and this command needs to write to the store",
                file=str(self),
                hint="Name a store file with --store; `ciagent import` reads an export into one. "
                "Only `import` and `mine-checks` with --scheduler can write to an export.",
            )

    def side_folder(self, purpose: str) -> Path:
        """A folder beside the store for its working files, such as a journal."""
        self.require_writable()
        folder = self.path.with_name(f"{self.path.name}.{purpose}")
        self._make_folder(folder)
        return folder

    def side_files(self, purpose: str, pattern: str) -> list[Path]:
        """The files in a side folder. Unlike `side_folder`, this creates nothing."""
        if self.is_export:
            return []
        return list(self.path.with_name(f"{self.path.name}.{purpose}").glob(pattern))

    def _make_folder(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Traces hold users' text, so the default folder is kept out of git.
            ignore_file = self.path.parent / ".gitignore"
            if self.path.parent.name == DEFAULT_PATH.parent.name and not ignore_file.exists():
                ignore_file.write_text("*\n")
        except OSError as error:
            raise self._unusable(error.strerror or str(error)) from None

    def _temporary_path(self, suffix: object) -> Path:
        return self.path.absolute().with_name(f"{self.path.name}.tmp-{suffix}")

    def _remove_leftovers(self) -> None:
        """Removes the spill folders of killed commands. No other process has the store open."""
        for path in self.path.parent.glob(glob.escape(self._temporary_path("").name) + "[0-9]*"):
            if path.name.rpartition("-")[2].isdigit():
                remove_folder(path)

    def _create(self) -> None:
        # Written under another name and then linked, so that no one opens a half-written store.
        self._make_folder(self.path.parent)
        draft = self._temporary_path(f"new{os.urandom(6).hex()}")
        try:
            draft.write_bytes(_blank_store(migrate.FORMAT_VERSION))
            _publish(draft, self.path)
        except (duckdb.IOException, OSError) as error:
            raise self._unusable(str(error)) from None
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _connect(
        self, *, read_only: bool, wait_s: float | None = None, row_group: int = _ROW_GROUP
    ) -> Iterator[Connection]:
        mode = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {row_group}"
        with (
            self._attach(mode, _wait_s() if wait_s is None else wait_s) as db,
            _interruptible(),
        ):
            try:
                yield db
            except duckdb.Error as error:
                if not (isinstance(error, _STORAGE_ERRORS) or _DISK_FULL.search(str(error))):
                    raise
                raise self._unusable(str(error)) from None

    def _attach(self, mode: str, wait_s: float) -> Connection:
        # ATTACH, not connect: a file named like one of our schemas would shadow it, and a file
        # with another ending would be opened as CSV or JSON.
        options = f"TYPE duckdb, {mode}"
        started, told = time.monotonic(), False
        db = connect_in_memory(self._temporary_path(os.getpid()))
        while True:
            try:
                db.execute(f"ATTACH {sql_literal(self.path.absolute())} AS store ({options})")
                return db.execute("USE store")
            except duckdb.Error as error:
                if not _is_busy(error):
                    db.close()
                    raise self._unusable(str(error)) from None
                if time.monotonic() - started >= wait_s:
                    db.close()
                    raise CiagentError(
                        f"another process has held the store for over {wait_s:g} s",
                        file=self.path,
                        hint="Close it (a DuckDB shell or notebook holds the file while open), "
                        "or wait longer with CIAGENT_STORE_WAIT_S.",
                    ) from None
            if not told and time.monotonic() - started >= _TELL_AFTER_S:
                print(f"Waiting for another process that holds {self}.", file=sys.stderr)
                told = True
            time.sleep(random.uniform(0.02, 0.15))

    def _unusable(self, cause: str) -> CiagentError:
        if _DISK_FULL.search(cause):
            problem, hint = "cannot be written", FREE_SPACE_HINT
        elif _DAMAGED.search(cause):
            problem = "is damaged"
            hint = "Restore it from a backup, or move it away and import your data again."
        elif "memory" in cause.lower():
            problem, hint = "ran out of memory", "Free some memory, and run the command again."
        else:
            problem = "cannot be used"
            hint = "Check the path and its permissions, or choose another --store."
        detail = cause.splitlines()[0].rstrip("!")
        return CiagentError(f"the store {problem}: {detail}", file=self.path, hint=hint)


@contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupted" not in str(error).lower():
            raise
        raise KeyboardInterrupt from None


@cache
def _blank_store(version: int) -> bytes:
    """The bytes of an empty store. They are cached, because some jobs create many stores."""
    with scratch_folder() as folder:
        path = folder / "blank.duckdb"
        with duckdb.connect(path, config=OFFLINE) as db:
            migrate.upgrade(db, path)
        return path.read_bytes()


def _publish(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:  # another process was first, the file is empty, or links are not supported
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            draft.replace(path.resolve())


def _is_busy(error: duckdb.Error) -> bool:
    signs = ("lock on file", "file handle conflict", "already open", "another process")
    return any(sign in str(error).lower() for sign in signs)


def _wait_s() -> float:
    setting = os.environ.get("CIAGENT_STORE_WAIT_S") or DEFAULT_WAIT_S
    try:
        return float(setting)
    except ValueError:
        hint = "Set it to a number of seconds."
        raise CiagentError(f"CIAGENT_STORE_WAIT_S is {setting!r}", hint=hint) from None
