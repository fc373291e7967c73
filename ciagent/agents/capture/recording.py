"""The steps of one call of an agent. A context variable says whose a step is."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ciagent.agents.capture.merge import each_call_once
from ciagent.core.messages import read_reply
from ciagent.core.trace import Span, SpanKind

_WINDING_DOWN_S = (0.001, 0.004, 0.015, 0.08, 0.4)


def now_us() -> int:
    return time.time_ns() // 1000


def new_id() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, slots=True)
class _PendingStep:
    read: Callable[[], Iterable[Span]]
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
    _steps: list[_PendingStep] = field(default_factory=list)

    def add(self, read: Callable[[], Iterable[Span]]) -> None:
        """Note a step as it starts. `read` is called at the end, and gives new objects."""
        scope = SCOPE.get()
        step = _PendingStep(read, scope.workers if scope else ())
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
        """Empty if they would not tell which tools were used."""
        own: list[Span] = []
        for step in self._steps:
            if not step.is_left_running():
                own += step.read()
            elif any(map(_involves_a_tool, step.read())):
                return []
        return each_call_once(own)

    def close(self) -> None:
        self.is_open = False
        self._steps, self.state = [], {}


@dataclass(frozen=True, slots=True)
class RecordingScope:
    recording: Recording
    workers: tuple[Callable[[], bool], ...] = ()
    """For each thread and task that handed the recording on, whether it is still running."""

    def through(self, is_running: Callable[[], bool]) -> "RecordingScope":
        return RecordingScope(self.recording, (*self.workers, is_running))


SCOPE: ContextVar[RecordingScope | None] = ContextVar("ciagent_capture", default=None)


def current() -> Recording | None:
    scope = SCOPE.get()
    return scope.recording if scope and scope.recording.is_open else None


@contextmanager
def recording(outer: Recording | None = None) -> Iterator[Recording]:
    started = Recording(outer)
    token = SCOPE.set(RecordingScope(started))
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


def _involves_a_tool(span: Span) -> bool:
    reply = read_reply(span.output) if span.kind is SpanKind.LLM else None
    return span.kind is SpanKind.TOOL or bool(reply and reply.requests)
