"""Records the user's OpenTelemetry spans, without setting a provider or creating a span.

A span records nothing if there is no provider, or if it was sampled out. Such a span is replaced
with one that keeps its data. The span context stays the same, so other code sees no difference.
"""

import time
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from opentelemetry import trace

from ciagent.agents.capture.recording import OTEL, RawStep, current, new_id
from ciagent.core.snapshot import snapshot
from ciagent.core.usercode.patching import wrap_method

_SCOPE = "_ciagent_scope"
"""Set on a tracer that does nothing only because no provider is set."""


class _RecordedSpan(trace.NonRecordingSpan):
    """Replaces a span that records nothing. It has the fields of the SDK's `ReadableSpan`."""

    def __init__(self, context: trace.SpanContext, name: str, start_time: int | None) -> None:
        super().__init__(context)
        self.own_id = new_id()
        self.name, self.context = name, context
        self.attributes: dict[str, Any] = {}
        self.events: list[Any] = []
        self.status = trace.Status()
        self.start_time = start_time or time.time_ns()
        self.end_time: int | None = None

    def is_recording(self) -> bool:
        return self.end_time is None

    def end(self, end_time: int | None = None) -> None:
        self.end_time = self.end_time or end_time or time.time_ns()

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self.attributes |= snapshot(attributes)

    def set_attribute(self, key: str, value: Any) -> None:
        self.attributes[key] = snapshot(value)

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        at = timestamp or time.time_ns()
        self.events.append(
            SimpleNamespace(name=name, attributes=snapshot(attributes), timestamp=at)
        )

    def update_name(self, name: str) -> None:
        self.name = name

    def set_status(self, status: Any, description: str | None = None) -> None:
        self.status = (
            status if hasattr(status, "status_code") else trace.Status(status, description)
        )

    def record_exception(self, exception: BaseException, *args: Any, **kwargs: Any) -> None:
        details = {"exception.type": type(exception).__name__, "exception.message": exception}
        self.add_event("exception", details)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception):
            self.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {snapshot(error)}")
        self.end()


def watch_api(api: ModuleType) -> None:
    wrap_method(api.NoOpTracer, "start_span", _start_span)
    delegate = getattr(api.ProxyTracer, "_tracer", None)
    if isinstance(delegate, property):
        api.ProxyTracer._tracer = property(
            lambda proxy: _with_scope(delegate.__get__(proxy), proxy._instrumenting_module_name)
        )


def watch_sdk(sdk: ModuleType) -> None:
    wrap_method(sdk.Tracer, "start_span", _start_span)
    wrap_method(sdk.TracerProvider, "get_tracer", _get_tracer)


def current_span_id(context: Any = None) -> str | None:
    return _id_of(trace.get_current_span(context))


def _get_tracer(get: Callable[..., Any], provider: Any, args: Any, kwargs: Any) -> Any:
    name = args[0] if args else kwargs.get("instrumenting_module_name")
    return _with_scope(get(*args, **kwargs), name)


def _with_scope(tracer: Any, scope: str | None) -> Any:
    if isinstance(tracer, trace.NoOpTracer):
        setattr(tracer, _SCOPE, scope)
    return tracer


def _start_span(start: Callable[..., Any], tracer: Any, args: Any, kwargs: Any) -> Any:
    span = start(*args, **kwargs)
    recording = current()
    # A library that picks a NoOpTracer itself has been told not to trace.
    if not recording or (isinstance(tracer, trace.NoOpTracer) and not hasattr(tracer, _SCOPE)):
        return span
    names = ("name", "context", "kind", "attributes", "links", "start_time")
    given = dict(zip(names, args, strict=False)) | kwargs
    if isinstance(span, trace.NonRecordingSpan):
        span = _RecordedSpan(span.get_span_context(), given["name"], given.get("start_time"))
        span.set_attributes(given.get("attributes") or {})
    scope = getattr(getattr(tracer, "_instrumentation_scope", None), "name", None)
    parent_id = current_span_id(given.get("context"))
    recording.add(partial(_read, span, parent_id, getattr(tracer, _SCOPE, scope)))
    return span


def _id_of(span: Any) -> str | None:
    if isinstance(span, _RecordedSpan):
        return span.own_id
    context = span.get_span_context()
    return f"{context.span_id:016x}" if context.is_valid else None


def _read(span: Any, parent_id: str | None, scope: str | None) -> RawStep:
    events = [
        {"name": event.name, "timestamp": event.timestamp, "attributes": event.attributes}
        for event in span.events
    ]
    record = {
        "trace_id": "1",
        "span_id": _id_of(span),
        "parent_id": parent_id,
        "name": span.name,
        "start_time_unix_nano": span.start_time,
        "end_time_unix_nano": span.end_time or time.time_ns(),
        "attributes": span.attributes or {},
        "events": events,
        "status": {"code": span.status.status_code.name, "message": span.status.description},
        "dropped_attributes": getattr(span, "dropped_attributes", None) or None,
        "scope": {"name": scope},
    }
    return {"source": OTEL, "record": snapshot(record)}
