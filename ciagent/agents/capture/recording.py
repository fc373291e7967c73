"""The steps of one call of an agent. A context variable says whose a step is."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

from ciagent.agents.capture.merge import each_call_once
from ciagent.trace import Span

_WINDING_DOWN_S = (0.001, 0.004, 0.015, 0.08)


def now_us() -> int:
    return time.time_ns() // 1000


def new_id() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, slots=True)
class _Step:
    read: Callable[[], Iterable[Span]]
    thread: Thread | None
    task: "asyncio.Task[Any] | None"

    def is_left_running(self) -> bool:
        """A worker that outlives the call that started it may be serving other calls too."""
        if self.thread and self.thread.is_alive():
            return True
        return bool(self.task and not self.task.done() and self.task is not _current_task())


@dataclass(eq=False)
class Recording:
    outer: "Recording | None" = None
    is_open: bool = True
    state: dict[str, Any] = field(default_factory=dict)
    """What each hook needs to remember during the call."""
    _steps: list[_Step] = field(default_factory=list)

    def add(self, read: Callable[[], Iterable[Span]]) -> None:
        """Note a step as it starts. `read` is called at the end, and gives new objects."""
        scope = SCOPE.get()
        step = _Step(read, scope.thread if scope else None, _current_task())
        recording: Recording | None = self
        while recording and recording.is_open:
            recording._steps.append(step)
            recording = recording.outer

    async def settle(self) -> None:
        """Let threads and tasks that have handed over their result come to their end."""
        for wait_s in _WINDING_DOWN_S:
            if not any(step.is_left_running() for step in self._steps):
                return
            await asyncio.sleep(wait_s)

    def spans(self) -> list[Span]:
        """Empty unless a step was of a known kind: plumbing says nothing of tool use."""
        steps = [step for step in self._steps if not step.is_left_running()]
        return each_call_once([span for step in steps for span in step.read()]) if steps else []

    def close(self) -> None:
        self.is_open = False
        self._steps, self.state = [], {}


@dataclass(frozen=True, slots=True)
class Scope:
    recording: Recording
    thread: Thread | None = None
    """The agent's own thread, if that is how the recording got here."""


SCOPE: ContextVar[Scope | None] = ContextVar("ciagent_capture", default=None)


def current() -> Recording | None:
    scope = SCOPE.get()
    return scope.recording if scope and scope.recording.is_open else None


@contextmanager
def recording(outer: Recording | None = None) -> Iterator[Recording]:
    started = Recording(outer)
    token = SCOPE.set(Scope(started))
    try:
        yield started
    finally:
        started.close()
        with suppress(ValueError):  # left in another context than it was entered in
            SCOPE.reset(token)


def enclosing_span_id() -> str | None:
    """The user's current OpenTelemetry span."""
    watcher = getattr(sys.modules.get(f"{__package__}.otel"), "current_span_id", None)
    return watcher() if watcher else None


def _current_task() -> "asyncio.Task[Any] | None":
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None
