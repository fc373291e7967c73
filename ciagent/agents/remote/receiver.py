"""Collects the spans that a remote agent exports. The trace id that we sent names their turn."""

import asyncio
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ciagent.agents.otlp import translated
from ciagent.core.errors import CiagentError
from ciagent.core.spec.schema import TraceReceiver
from ciagent.core.trace import Span
from ciagent.ingest.otlp_server import OtlpServer

_QUIET_S = 0.1
_POLL_S = 0.02


class Arrivals:
    """The spans that have arrived for one turn."""

    def __init__(self, parent_id: str) -> None:
        self._parent_id = parent_id
        self._spans: list[Span] = []
        self._last_at = 0.0

    def add(self, span: Span) -> None:
        self._last_at = time.monotonic()
        if span.parent_id == self._parent_id:
            span.parent_id = None
        if span not in self._spans:  # exporters retry
            self._spans.append(span)

    def spans(self) -> list[Span]:
        """Returns the spans, or an empty list if none of them has a known kind."""
        spans = list(self._spans)
        return spans if any(span.kind for span in spans) else []

    async def wait(self, longest_s: float) -> list[Span]:
        """Waits until the spans form a whole tree and no more have arrived for a moment."""
        started = time.monotonic()
        while (now := time.monotonic()) < started + longest_s:
            spans = list(self._spans)
            parents = {span.parent_id for span in spans} - {span.span_id for span in spans}
            if parents == {None} and now > max(self._last_at, started) + _QUIET_S:
                break
            await asyncio.sleep(_POLL_S)
        return self.spans()


class Receiver:
    """An OTLP server on loopback, which listens for as long as an agent refers to it."""

    def __init__(self, host: str, port: int) -> None:
        self._expected: dict[str, Arrivals] = {}
        try:
            server = OtlpServer(host, port, partial(_deliver, self._expected))
        except OSError as error:
            raise CiagentError(
                f"the trace receiver cannot listen on {host}:{port}: {error.strerror}",
                hint="Stop the program that uses that port, or set another trace_receiver.port.",
            ) from None
        weakref.finalize(self, server.stop).atexit = False

    @contextmanager
    def expecting(self, trace_id: str, parent_id: str) -> Iterator[Arrivals]:
        self._expected[trace_id] = Arrivals(parent_id)
        try:
            yield self._expected[trace_id]
        finally:
            del self._expected[trace_id]


_listening: weakref.WeakValueDictionary[tuple[str, int], Receiver] = weakref.WeakValueDictionary()


def receiver_at(settings: TraceReceiver) -> Receiver:
    place = ("127.0.0.1" if settings.host == "localhost" else settings.host, settings.port)
    receiver = _listening[place] = _listening.get(place) or Receiver(*place)
    return receiver


def _deliver(expected: dict[str, Arrivals], request: dict[str, Any]) -> None:
    for span in translated(request):
        if arrivals := expected.get(span.trace_id):
            arrivals.add(span)
