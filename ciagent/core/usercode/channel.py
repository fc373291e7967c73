"""Calls between two processes, in both directions, as lines of JSON over one socket."""

import json
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any

from ciagent.core.errors import CiagentError, unexpected_error

Handler = Callable[[int, str, dict[str, Any]], None]
"""Takes a call's number, name and arguments. It must lead to a `reply` or a `reply_error`."""


class ProcessEnded(CiagentError):
    """The other process ended before it replied."""


class Channel:
    """Sending never blocks, so a stuck process cannot hold up the one that calls it."""

    def __init__(
        self, connection: socket.socket, handle: Handler, mask: Callable[[bytes], bytes] = bytes
    ) -> None:
        """`mask` removes secrets from each line before it is sent."""
        self._connection, self._handle, self._mask = connection, handle, mask
        self._numbers = count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._why_closed: str | None = None
        threading.Thread(target=self._write, name="ciagent-write", daemon=True).start()

    def request(self, name: str, arguments: dict[str, Any]) -> tuple[int, Future[Any]]:
        """Starts a call, and returns its number and its future result."""
        number, future = next(self._numbers), Future[Any]()
        future.set_running_or_notify_cancel()
        self._waiting[number] = future
        self._send({"number": number, "name": name, "arguments": arguments})
        if self._why_closed is not None:
            self._fail_waiting(self._why_closed)
        return number, future

    def reply(self, number: int, result: Any) -> None:
        try:
            self._send({"number": number, "result": result})
        except (TypeError, ValueError, RecursionError) as error:
            self.reply_error(number, error)

    def reply_error(self, number: int, error: Exception) -> None:
        known = error if isinstance(error, CiagentError) else unexpected_error(error)
        self._send({"number": number, "error": known.to_json()})

    def read_until_closed(self) -> None:
        # A line that is not JSON was cut off, because the other process died while writing it.
        with suppress(OSError, ValueError), self._connection.makefile("rb") as lines:
            for message in map(json.loads, lines):
                if "name" in message:
                    self._handle(message["number"], message["name"], message["arguments"])
                elif future := self._waiting.pop(message["number"], None):
                    if "error" in message:
                        future.set_exception(CiagentError(**message["error"]))
                    else:
                        future.set_result(message["result"])

    def close(self, why: str) -> None:
        """Makes all waiting and later calls raise `ProcessEnded`."""
        self._why_closed = why
        self._outgoing.put(b"")
        self._fail_waiting(why)

    def _fail_waiting(self, why: str) -> None:
        for number in list(self._waiting):
            if future := self._waiting.pop(number, None):
                future.set_exception(ProcessEnded(why))

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message, ensure_ascii=False).encode(errors="backslashreplace")
        self._outgoing.put(self._mask(line) + b"\n")

    def _write(self) -> None:
        with suppress(OSError):
            for line in iter(self._outgoing.get, b""):
                self._connection.sendall(line)
