"""Leads each call of a wrapped tool to its conversation's world, from any thread or task.

This runs in the agent's process. The worlds themselves are in ciagent's process (`playback`).
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ciagent.agents.world.calls import WorldAnswer, WorldCall, as_returned, call_of
from ciagent.agents.world.tool import (
    ACTIVE,
    STRAYS,
    RecordedToolError,
    WorldMiss,
    WorldTool,
    refuse_in_child,
    stray_server,
)
from ciagent.core.usercode.patching import wrap_method


@dataclass(frozen=True)
class ToolServer:
    """Asks a world how to answer a call, and then returns or raises in the tool's place."""

    ask: Callable[[WorldCall, bool], WorldAnswer]
    """Takes the call and `in_thread`."""
    in_thread: bool = False
    """Whether this is a thread that the conversation started, and which may outlive it."""

    def __call__(self, tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        answer = self.ask(call_of(tool, args, kwargs), self.in_thread)
        if answer.use_real_tool:
            return tool.function(*args, **kwargs)
        if answer.miss is not None:
            raise WorldMiss(answer.miss)
        if answer.error is not None:
            raise RecordedToolError(answer.error)
        return as_returned(tool, answer.response)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)


def route_stray_calls(server: ToolServer) -> None:
    """From now on, `server` answers the calls that belong to no conversation."""
    _follow_threads_and_forks()
    STRAYS.append(server)


@cache
def _follow_threads_and_forks() -> None:
    wrap_method(threading.Thread, "start", _start)
    wrap_method(ThreadPoolExecutor, "submit", _submit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_refuse_after_fork)


def _current_server() -> ToolServer | None:
    server = ACTIVE.get() or stray_server()
    return server if isinstance(server, ToolServer) else None


def _start(start: Callable[..., Any], thread: Any, args: Any, kwargs: Any) -> Any:
    if server := _current_server():
        thread.run = partial(_served_by, replace(server, in_thread=True), thread.run)
    return start(*args, **kwargs)


def _submit(submit: Callable[..., Any], pool: ThreadPoolExecutor, args: Any, kwargs: Any) -> Any:
    # This is needed outside a replay too, since the worker may have been started during one.
    if args and "interpreter" not in type(pool).__module__:
        args = (partial(_served_by, _current_server(), args[0]), *args[1:])
    return submit(*args, **kwargs)


def _served_by(
    server: ToolServer | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    token = ACTIVE.set(server)
    try:
        return work(*args, **kwargs)
    finally:
        ACTIVE.reset(token)


def _refuse_after_fork() -> None:
    """A fork could answer from its copy of the world, but nobody would learn of its misses."""
    if STRAYS:
        STRAYS.append(refuse_in_child)
        ACTIVE.set(None)
