"""Temporary folders that are removed even if the command that made them is killed.

Each folder holds a lock, which the system releases however the process ends. A later command
removes the folders whose lock is free.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "ciagent-scratch-"
_LOCK = "lock"
# Created once the lock is held, so that a folder is never taken for abandoned before that.
_FILES = "files"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new, empty folder that only this user can read."""
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with FileLock(folder / _LOCK, thread_local=False):
            (folder / _FILES).mkdir()
            yield folder / _FILES
    finally:
        remove_folder(folder)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or it belongs to another user
            if not folder.is_symlink() and (folder / _FILES).is_dir():
                with FileLock(folder / _LOCK, blocking=False):
                    remove_folder(folder / _FILES)
                remove_folder(folder)


def remove_folder(folder: Path) -> None:
    """Removes a folder with all that it holds. Symbolic links are never followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    for parent, names, _ in os.walk(folder):  # an agent may have made a folder read-only
        for path in (Path(parent), *(Path(parent, name) for name in names)):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
