"""Serving a world to one conversation, whichever thread or process the call comes from."""

import atexit
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from wrapt import wrap_function_wrapper

from ciagent.agents.world.calls import WorldCall, as_returned, call_of, shown_arguments
from ciagent.agents.world.file import Fixture, FrozenTool, World
from ciagent.agents.world.tool import (
    ACTIVE,
    REFUSALS_VARIABLE,
    STRAYS,
    RecordedToolError,
    Serve,
    WorldMiss,
    WorldTool,
    refuse_in_child,
    stray_server,
)

_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]
_MOST_MISSES = 100

_open: list["Playback"] = []


class Playback:
    """One conversation's tool calls. Without a world, they go to the real tools."""

    def __init__(self, world: World | None, redact: Callable[[Any], Any] = lambda it: it) -> None:
        self.world = world
        self.misses: list[str] = []
        self.used: set[tuple[str, int]] = set()
        """The fixtures of sequences that have been served."""
        self.served: set[tuple[str, int]] = set()
        """Every fixture that has, by its tool and its place."""
        self._redact = redact
        self._lock = threading.Lock()

    @contextmanager
    def open(self) -> Iterator[None]:
        _open.append(self)
        try:
            yield
        finally:
            _open.remove(self)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    def __call__(self, tool: WorldTool, args: _Args, kwargs: _Kwargs) -> Any:
        if self.world is None:
            return tool.function(*args, **kwargs)
        call = call_of(tool, args, kwargs, self._redact)
        frozen = self.world.tools.get(tool.name) or FrozenTool()
        matching = [n for n, fixture in enumerate(frozen.fixtures) if not call.differences(fixture)]
        with self._lock:
            place = next((n for n in matching if (tool.name, n) not in self.used), None)
            if frozen.sequence and place is not None:
                self.used.add((tool.name, place))
        if place is None:
            raise self.miss(_explain(call, self.world, frozen.fixtures, len(matching)))
        self.served.add((tool.name, place))
        fixture = frozen.fixtures[place]
        if fixture.error is not None:
            raise RecordedToolError(fixture.error)
        return as_returned(tool, fixture.response)

    def miss(self, message: str) -> WorldMiss:
        """Noted here, since the agent may swallow the exception."""
        if len(self.misses) < _MOST_MISSES:
            self.misses.append(message)
        return WorldMiss(message)

    def serve_thread(self, tool: WorldTool, args: _Args, kwargs: _Kwargs) -> Any:
        """A thread that this conversation started may have become a worker for others."""
        if self.world and self in _open:
            return self(tool, args, kwargs)
        if self.world or STRAYS:
            return _serve_stray(tool, args, kwargs)
        return tool.function(*args, **kwargs)


def _explain(call: WorldCall, world: World, fixtures: list[Fixture], spent: int) -> str:
    name = call.tool.name
    if spent:
        return f"{call} was called again after its last fixture (the sequence has {spent})"
    if not fixtures:
        known = ", ".join(world.tools) or "none"
        return f"{call} has no fixture: the world's tools are {known}"
    nearest = min(fixtures, key=call.distance)
    return (
        f"{call} has no fixture. The nearest is {name}({shown_arguments(nearest.match)}), "
        f"which differs in {', '.join(call.differences(nearest))}"
    )


def _serve_stray(tool: WorldTool, args: _Args, kwargs: _Kwargs) -> Any:
    """A call from a thread that no conversation can be told from, such as a queue's worker."""
    playbacks = _open[:]
    if not playbacks:
        raise WorldMiss(f"{tool.name} was called outside the conversations of a frozen replay")
    first, *others = playbacks
    frozen = first.world.tools.get(tool.name) if first.world else None
    if others and (
        any(other.world is not first.world for other in others) or (frozen and frozen.sequence)
    ):
        message = f"{tool.name} was called from a thread that several conversations share"
        raise [each.miss(f"{message}. Replay with --workers 1") for each in playbacks][0]  # noqa: RUF015
    try:
        return first(tool, args, kwargs)
    except WorldMiss as miss:
        for other in others:
            other.miss(f"{miss} (from a shared thread, so perhaps for another conversation)")
        raise


@contextmanager
def guarded() -> Iterator[Callable[[], list[str]]]:
    """While this lasts, only a live `Playback` reaches a real tool.

    Threads that start meanwhile, and exit handlers, stay cut off afterwards, since they may hold
    work that the agent put off. Gives a function that lists the tools refused to child processes.
    """
    _carry_into_threads()
    outer = os.environ.get(REFUSALS_VARIABLE)
    with tempfile.TemporaryDirectory(prefix="ciagent-world-") as folder:
        refusals = Path(folder, "refusals")
        refusals.touch()
        os.environ[REFUSALS_VARIABLE] = str(refusals)
        STRAYS.append(_serve_stray)
        try:
            yield lambda: refusals.read_text(encoding="utf-8").splitlines()
        finally:
            atexit.register(STRAYS.append, _serve_stray)  # the last in runs first
            STRAYS.remove(_serve_stray)
            os.environ.pop(REFUSALS_VARIABLE, None)
            os.environ.update({REFUSALS_VARIABLE: outer} if outer else {})


@cache
def _carry_into_threads() -> None:
    wrap_function_wrapper(threading.Thread, "start", _start)
    wrap_function_wrapper(ThreadPoolExecutor, "submit", _submit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_forked)


def _start(start: Callable[..., Any], thread: threading.Thread, args: Any, kwargs: Any) -> Any:
    if serve := ACTIVE.get() or stray_server():
        serve = serve.serve_thread if isinstance(serve, Playback) else serve
        thread.run = partial(_served_by, serve, thread.run)  # type: ignore[method-assign]
    return start(*args, **kwargs)


def _submit(submit: Callable[..., Any], pool: ThreadPoolExecutor, args: Any, kwargs: Any) -> Any:
    # Even outside a replay, since the worker may have been started within one.
    if args and "interpreter" not in type(pool).__module__:
        args = (partial(_served_by, ACTIVE.get() or stray_server(), args[0]), *args[1:])
    return submit(*args, **kwargs)


def _served_by(serve: Serve | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    earlier = ACTIVE.set(serve)
    try:
        return work(*args, **kwargs)
    finally:
        ACTIVE.reset(earlier)


def _forked() -> None:
    """A copy of the playback would answer, but its misses would be lost with the child."""
    if STRAYS:
        STRAYS.append(refuse_in_child)
        ACTIVE.set(None)
