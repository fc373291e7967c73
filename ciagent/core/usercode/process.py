"""Starts and controls a child process that runs the user's code. `host` is its other side.

Calls go over a socket, so nothing that the code prints can corrupt them.
"""

import asyncio
import os
import socket
import subprocess
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.usercode import host
from ciagent.core.usercode.channel import Channel
from ciagent.core.usercode.interpreter import environment_for
from ciagent.core.usercode.process_group import ProcessGroup
from ciagent.core.usercode.threads import Raised, in_a_thread

_BOOTSTRAP = Path(__file__).with_name("bootstrap.py")
EXIT_TIMEOUT_S = 2.0
_CANCEL_TIMEOUT_S = 5.0
_STUCK = "stopped responding during a call that timed out, and was killed"

ParentHandlers = Mapping[str, Callable[..., Any]]
"""The functions that the child may call with `host.call_parent`, by name."""


class UserProcess:
    def __init__(
        self,
        python: Path,
        role: str,
        handlers: ParentHandlers,
        folder: Path,
        environment: Mapping[str, str],
        *,
        keep_output: bool = False,
    ) -> None:
        """`role` is "agent" or "judge". Output goes to standard error, unless it is kept."""
        self._role, self._handlers = role, handlers
        self._is_stuck = False
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._group = ProcessGroup(
                [python, "-u", _BOOTSTRAP, str(theirs.fileno())],
                folder,
                environment_for(python, environment),
                keep_output=keep_output,
                pass_fds=[theirs.fileno()],
            )
        self.kill, self.printed = self._group.kill, self._group.printed
        self._channel = Channel(self._socket, self._handle)
        self._reader = threading.Thread(target=self._read, name="ciagent-read", daemon=True)
        self._reader.start()
        threading.Thread(target=self._watch, name="ciagent-watch", daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._group.is_killed

    def call_blocking(self, function: str, /, **arguments: Any) -> Any:
        return self._channel.request(function, arguments)[1].result()

    async def call(self, function: str, /, **arguments: Any) -> Any:
        """Raises `ProcessEnded` if the child dies. Cancelling this cancels the call there too."""
        number, result = self._channel.request(function, arguments)
        try:
            return await asyncio.wrap_future(result)
        except asyncio.CancelledError:
            timer = threading.Timer(_CANCEL_TIMEOUT_S, self._kill_as_stuck)
            timer.daemon = True
            timer.start()
            _, cancelled = self._channel.request(host.CANCEL, {"number": number})
            cancelled.add_done_callback(lambda _: timer.cancel())
            raise

    def stop(self) -> None:
        """Gives the user's exit handlers a moment to run, and then ends the process."""
        with suppress(CiagentError, TimeoutError):
            self._channel.request(host.SHUT_DOWN, {})[1].result(EXIT_TIMEOUT_S)
        self.close()

    def close(self) -> None:
        """Ends the process at once, and frees its files."""
        self.kill()
        if threading.current_thread() is not self._reader:
            self._reader.join(EXIT_TIMEOUT_S)
        self._group.close()
        self._socket.close()

    def _kill_as_stuck(self) -> None:
        self._is_stuck = True
        self.kill()

    def _handle(self, number: int, name: str, arguments: dict[str, Any]) -> None:
        try:
            self._channel.reply(number, self._handlers[name](**arguments))
        except Exception as error:
            self._channel.reply_error(number, error)

    def _watch(self) -> None:
        """Stops the reading when the child dies, since a fork of it may keep the socket open."""
        self._group.process.wait()
        self.kill()
        self._reader.join(EXIT_TIMEOUT_S / 2)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _read(self) -> None:
        self._channel.read_until_closed()
        with suppress(subprocess.TimeoutExpired):
            self._group.process.wait(EXIT_TIMEOUT_S)
        self.kill()
        how = _STUCK if self._is_stuck else self._group.how_it_ended()
        self._channel.close(f"the {self._role}'s process {how}")


class RestartingProcess:
    """Keeps a `UserProcess` for as long as this object lives, and replaces one that has died."""

    def __init__(self, python: Path, role: str, handlers: ParentHandlers) -> None:
        self._settings = (python, role, handlers, Path.cwd(), dict(os.environ))
        self._setup_calls: list[tuple[str, dict[str, Any]]] = []
        self._process: UserProcess | None = None
        self._lock = threading.Lock()

    def set_up(self, function: str, /, **arguments: Any) -> Any:
        """Makes a call now, and again in every replacement of the process."""
        result = self._running().call_blocking(function, **arguments)
        self._setup_calls.append((function, arguments))
        return result

    def call_blocking(self, function: str, /, **arguments: Any) -> Any:
        return self._running().call_blocking(function, **arguments)

    async def running(self) -> UserProcess:
        if (process := self._process) and process.is_running:
            return process
        try:
            started: UserProcess = await in_a_thread(self._running)
        except Raised as raised:
            raise raised.error from None
        return started

    def _running(self) -> UserProcess:
        with self._lock:
            if self._process is None or not self._process.is_running:
                process = UserProcess(*self._settings)
                weakref.finalize(self, process.stop)
                for function, arguments in self._setup_calls:
                    process.call_blocking(function, **arguments)
                if self._process:
                    self._process.close()
                self._process = process
            return self._process
