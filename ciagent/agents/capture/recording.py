"""Collects the steps of one call of an agent. A context variable says which call a step is in."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

HTTP, LANGCHAIN, WRAPPED_TOOL, OTEL = "ciagent.http", "ciagent.langchain", "ciagent.tool", "otel"
"""The values of a step's `source`, which names the hook that recorded it."""
_WORKER_WAITS_S = (0.001, 0.004, 0.015, 0.08, 0.4)

RawStep = dict[str, Any]
"""One step as JSON data. Apart from `source`, its keys depend on the hook."""


def now_us() -> int:
    return time.time_ns() // 1000


def new_id() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, slots=True)
class _PendingStep:
    read: Callable[[], RawStep | None]
    workers: tuple[Callable[[], bool], ...]

    def is_left_running(self) -> bool:
        """A worker that outlives the call that started it may be serving other calls too."""
        return any(is_running() for is_running in self.workers)


@dataclass(eq=False)
class Recording:
    outer: "Recording | None" = None
    is_open: bool = True
    state: dict[str, Any] = field(default_factory=dict)
    """What each hook needs to remember during the call."""
    unattributed_tools: set[str] = field(default_factory=set)
    """Tools that ran meanwhile on a thread that belongs to no call, perhaps for this one."""
    used_other_processes: bool = False
    """Whether the call gave Python work to another process, where any tool may run unseen."""
    _steps: list[_PendingStep] = field(default_factory=list)

    def add(self, read: Callable[[], RawStep | None]) -> None:
        """Adds a step as it starts. `read` is called at the end, and returns a new object."""
        scope = SCOPE.get()
        step = _PendingStep(read, scope.workers if scope else ())
        recording: Recording | None = self
        while recording and recording.is_open:
            recording._steps.append(step)
            recording = recording.outer

    async def wait_for_workers(self) -> None:
        """Gives threads and tasks that have already delivered their result a moment to end."""
        for wait_s in _WORKER_WAITS_S:
            if not any(step.is_left_running() for step in self._steps):
                return
            await asyncio.sleep(wait_s)

    def steps(self) -> list[RawStep]:
        return [
            raw | {"left_running": step.is_left_running()}
            for step in self._steps[:]
            if (raw := step.read())
        ]

    def close(self) -> None:
        self.is_open = False
        self._steps, self.state = [], {}


@dataclass(frozen=True, slots=True)
class RecordingScope:
    recording: Recording
    workers: tuple[Callable[[], bool], ...] = ()
    """For each thread and task that passed the recording on, whether it is still running."""

    def with_worker(self, is_running: Callable[[], bool]) -> "RecordingScope":
        return RecordingScope(self.recording, (*self.workers, is_running))


SCOPE: ContextVar[RecordingScope | None] = ContextVar("ciagent_capture", default=None)
OPEN_RECORDINGS: set[Recording] = set()
FRAMEWORK_TOOLS: set[str] = set()
"""The names of the tools whose calls a framework reports to our hooks."""


def current() -> Recording | None:
    scope = SCOPE.get()
    return scope.recording if scope and scope.recording.is_open else None


@contextmanager
def recording(outer: Recording | None = None) -> Iterator[Recording]:
    started = Recording(outer)
    token = SCOPE.set(RecordingScope(started))
    OPEN_RECORDINGS.add(started)
    try:
        yield started
    finally:
        OPEN_RECORDINGS.discard(started)
        started.close()
        with suppress(ValueError):  # the block was left in another context than it was entered in
            SCOPE.reset(token)


def note_unattributed(tool: str) -> None:
    """Tells every open recording that a tool ran outside all of them."""
    for each in OPEN_RECORDINGS.copy():
        each.unattributed_tools.add(tool)


def enclosing_span_id() -> str | None:
    """The id of the user's current OpenTelemetry span, if there is one."""
    watcher = getattr(sys.modules.get(f"{__package__}.otel"), "current_span_id", None)
    return watcher() if watcher else None
