"""The lock that a run holds while it is running, so that other commands can see it.

The system releases the lock however the process ends. An unfinished run whose lock is free was
therefore interrupted.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ciagent.core.errors import CiagentError, system_error
from ciagent.store.connection import Store

FOLDER = "attempts"
# `is_running` takes the lock for a moment, which must not be mistaken for a run.
_WAIT_S = 0.5


@contextmanager
def holding_run(store: Store, run_id: str) -> Iterator[None]:
    """Raises `CiagentError` if another process is running this run."""
    store.side_folder(FOLDER)
    lock = FileLock(_path(store, run_id))
    try:
        lock.acquire(timeout=_WAIT_S)
    except Timeout:
        raise still_running(run_id) from None
    except OSError as error:
        raise system_error(error, "written", lock.lock_file) from None
    try:
        yield
    finally:
        lock.release()


def remove_lock(store: Store, run_id: str) -> None:
    """Call this only once the run has ended, when no one can resume it."""
    with suppress(OSError):
        _path(store, run_id).unlink()


def is_running(store: Store, run_id: str) -> bool:
    path = _path(store, run_id)
    if store.is_export or not path.exists():
        return False
    try:
        with FileLock(path, timeout=0.1):
            return False
    except Timeout:
        return True
    except OSError:  # the folder is read-only, so nothing runs there
        return False


def still_running(run_id: str) -> CiagentError:
    return CiagentError(
        f"the run {run_id} is still running in another process",
        hint="Wait for it to end, or name another run.",
    )


def _path(store: Store, run_id: str) -> Path:
    return store.path.with_name(f"{store.path.name}.{FOLDER}") / f"{run_id}.lock"
