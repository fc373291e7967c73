"""The main loop of the child process, which runs the functions of ours that the parent names.

A function is named as `module:function`, and its arguments and result are JSON data. A sync one
runs on the main thread, outside any event loop, so that importing the user's code works as it does
in production. Async ones run concurrently on one event loop, and can be cancelled.
"""

import asyncio
import atexit
import inspect
import os
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any, NoReturn

from ciagent.core.errors import CiagentError
from ciagent.core.secrets import key_marker
from ciagent.core.usercode.channel import Channel

CANCEL = f"{__name__}:cancel"
SHUT_DOWN = f"{__name__}:shut_down"


class _Host:
    def __init__(self, descriptor: int) -> None:
        self.pid = os.getpid()
        self.tasks: dict[int, asyncio.Task[Any]] = {}
        self._main_thread_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._loop = asyncio.new_event_loop()
        os.set_inheritable(descriptor, False)
        # The keys are looked up for each message, because the user's code may load more of them.
        self.channel = Channel(
            socket.socket(fileno=descriptor), self._dispatch, lambda line: key_marker()(line)
        )

    def run(self) -> NoReturn:
        for work in (self._loop.run_forever, self._read):
            threading.Thread(target=work, name="ciagent-host", daemon=True).start()
        while True:
            self._main_thread_jobs.get()()

    def _read(self) -> None:
        self.channel.read_until_closed()
        os._exit(0)

    def _dispatch(self, number: int, name: str, arguments: dict[str, Any]) -> None:
        module, _, attribute = name.partition(":")
        function = getattr(import_module(module), attribute)
        call = partial(function, **arguments)
        if inspect.iscoroutinefunction(function):
            self._loop.call_soon_threadsafe(self._start_task, number, call)
        else:
            self._main_thread_jobs.put(partial(self._reply, number, call))

    def _start_task(self, number: int, call: Callable[[], Any]) -> None:
        def finish(task: "asyncio.Task[Any]") -> None:
            del self.tasks[number]
            self._reply(number, (lambda: None) if task.cancelled() else task.result)

        self.tasks[number] = self._loop.create_task(call())
        self.tasks[number].add_done_callback(finish)

    def _reply(self, number: int, get_result: Callable[[], Any]) -> None:
        try:
            self.channel.reply(number, get_result())
        except Exception as error:
            self.channel.reply_error(number, error)


_host: _Host | None = None


def serve(descriptor: int) -> NoReturn:
    global _host
    _host = _Host(descriptor)
    _host.run()


def is_hosted() -> bool:
    """Whether this is the child process, or a fork of it."""
    return _host is not None


def call_parent(name: str, **arguments: Any) -> Future[Any]:
    """Calls one of the handlers that the parent gave to `UserProcess`."""
    if _host is None or _host.pid != os.getpid():
        raise CiagentError("ciagent cannot be reached from a process that the agent forked")
    return _host.channel.request(name, arguments)[1]


async def cancel(number: int) -> None:
    if _host and (task := _host.tasks.get(number)):
        task.cancel()


def shut_down() -> None:
    """Runs the user's exit handlers, which may still have traces or logs to send."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
