"""OTLP requests: traces and logs, from the collector, from protobuf and from Tempo."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ciagent import CiagentError
from ciagent.importer import Span, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping
from ciagent_importers.otel import values
from ciagent_importers.otel.dialects import interpret
from ciagent_importers.otel.logs import log_records
from ciagent_importers.otel.values import SPAN_ID_DIGITS, TRACE_ID_DIGITS, hex_id

_SPAN_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_LOG_RESOURCES = ("resourceLogs", "resource_logs")
# A collector may write its metrics to the same file.
_RESOURCES = (*_SPAN_RESOURCES, *_LOG_RESOURCES, "resourceMetrics", "resource_metrics")
_SCOPES = (
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"),
    *("scopeLogs", "scope_logs"),
)


def is_request(record: dict[str, Any]) -> bool:
    return isinstance(first(record, *_RESOURCES), list)


def translate(request: dict[str, Any]) -> Iterator[Translated]:
    for batch in first(request, *_SPAN_RESOURCES, *_LOG_RESOURCES) or ():
        resource = values.attributes(mapping(batch.get("resource")).get("attributes"))
        for scoped in first(batch, *_SCOPES) or ():
            scope = mapping(first(scoped, "scope", "instrumentationLibrary")).get("name")
            read = partial(_read_span, resource, fields.text(scope))
            yield from translate_each(scoped.get("spans") or (), read, "a span")
            logs = first(scoped, "logRecords", "log_records") or ()
            yield from translate_each(logs, log_records, "a log record")


def _read_span(
    resource: dict[str, Any] | None, scope: str | None, raw: dict[str, Any]
) -> Iterable[Translated]:
    get = raw.get
    trace_id = hex_id(get("traceId") or get("trace_id"), TRACE_ID_DIGITS)
    span_id = hex_id(get("spanId") or get("span_id"), SPAN_ID_DIGITS)
    if not (trace_id and span_id):
        raise CiagentError("a span has no trace id or no span id", hint="Export it with its ids.")
    span = Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=hex_id(get("parentSpanId") or get("parent_span_id"), SPAN_ID_DIGITS),
        name=fields.text(get("name")),
        started_us=fields.from_nanoseconds(get("startTimeUnixNano") or get("start_time_unix_nano")),
        ended_us=fields.from_nanoseconds(get("endTimeUnixNano") or get("end_time_unix_nano")),
        attributes=values.attributes(get("attributes")),
        resource=resource,
        scope=scope,
    )
    if events := get("events"):
        span.events = values.events(events)
    if status := get("status"):
        span.error = values.failure(status)
    if (dropped := get("droppedAttributesCount") or get("dropped_attributes_count")) is not None:
        span.dropped_attributes = fields.count(dropped)
    return interpret(span)
