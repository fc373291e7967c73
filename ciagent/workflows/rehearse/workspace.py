"""The private folder that holds a sweep's copies. One that a killed sweep left is removed later."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ciagent.core.errors import CiagentError

_PREFIX = "ciagent-rehearsal-"
_IN_USE = "in-use"


@contextmanager
def workspace() -> Iterator[Path]:
    if os.name != "posix":
        raise CiagentError("a rehearsal needs Linux or macOS", hint="On Windows, use WSL.")
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        # The system frees the lock however we end. It has its name only once it is held.
        with (folder / "new").open("w") as mark:
            _lock(mark.fileno())
            (folder / "new").rename(folder / _IN_USE)
            yield folder
    finally:
        remove(folder)


def _lock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                with (folder / _IN_USE).open() as mark:
                    _lock(mark.fileno())
                    remove(folder)


def remove(folder: Path) -> None:
    """Links are never followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    for parent, names, _ in os.walk(folder):  # an agent may have made a folder read-only
        for path in (Path(parent), *(Path(parent, name) for name in names)):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
