"""Keeps the user's agent or judge from disturbing the command's output and exit."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TextIO

from ciagent.cli.shared import Exit

_GRACE_S = 1.0


class _Stdout:
    """Standard output for the thread that writes the report, and standard error for any other."""

    def __init__(self, real: TextIO) -> None:
        self.real = real
        self.reporter: threading.Thread | None = None

    def __getattr__(self, name: str) -> Any:
        is_report = threading.current_thread() is self.reporter
        return getattr(self.real if is_report else sys.stderr, name)


@contextmanager
def user_code() -> Iterator[None]:
    """Sends what the code prints to standard error, also after a timeout or from a child."""
    real = sys.stdout.real if isinstance(sys.stdout, _Stdout) else sys.stdout
    real.flush()
    saved = None
    with suppress(OSError, ValueError):  # the streams are not files
        if (real.fileno(), sys.stderr.fileno()) == (1, 2):
            saved = os.dup(1)
            os.dup2(2, 1)
    sys.stdout = stdout = _Stdout(real)
    try:
        with _no_silent_exit():
            yield
    finally:
        real.flush()
        if saved is not None:
            os.dup2(saved, 1)
            os.close(saved)
        stdout.reporter = threading.current_thread()
        sys.stdout = stdout  # the user's code may have put another in its place


@contextmanager
def _no_silent_exit() -> Iterator[None]:
    """An agent's `os._exit(0)` would end the command as if its gates had passed."""
    real_exit, pid = os._exit, os.getpid()

    def exit_as_unmeasured(status: int) -> NoReturn:
        if os.getpid() == pid:  # a forked child may end as it likes
            with suppress(OSError):
                os.write(2, f"Error: the agent or judge called os._exit({status}).\n".encode())
            status = Exit.NOT_MEASURED
        real_exit(status)

    os._exit = exit_as_unmeasured
    try:
        yield
    finally:
        os._exit = real_exit


def leave_despite_threads(code: int) -> None:
    """Exits soon even if an agent's threads hang. Exit handlers are not cut short."""
    if not isinstance(sys.stdout, _Stdout):
        return
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    timer = threading.Timer(_GRACE_S, os._exit, [code])
    timer.daemon = True
    timer.start()
    # Handlers run last in, first out, and only once the threads have ended.
    atexit.register(timer.cancel)
