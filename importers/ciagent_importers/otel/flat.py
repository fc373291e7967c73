"""Translates spans outside OTLP: console output, SDK dumps and lists, with or without ids."""

from collections.abc import Iterable
from typing import Any

from ciagent.importer import Origin, Span, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, microseconds, text
from ciagent_importers.otel import values
from ciagent_importers.otel.dialects import interpret
from ciagent_importers.otel.logs import log_records
from ciagent_importers.otel.values import SPAN_ID_DIGITS, TRACE_ID_DIGITS, hex_id

_CONTEXT = ("context", "spanContext", "_spanContext", "span_context")
_TRACE_ID = ("trace_id", "traceId", "traceID")
_SPAN_ID = ("span_id", "spanId", "spanID")
_PARENT = ("parent_span_id", "parentSpanId", "parent_id", "parentId", "parent", "parentSpanContext")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_SCOPE = ("scope", "instrumentation_scope", "instrumentationScope", "instrumentationLibrary")


def _is_span(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "name" in record
        and (
            isinstance(record.get("attributes"), dict | list)
            or (first(_ids(record), *_SPAN_ID) is not None and first(record, *_START) is not None)
        )
    )


def is_complete_span(record: dict[str, Any]) -> bool:
    """Whether the record has a span's name, both ids, a start time and attributes."""
    if "attributes" not in record or not _is_span(record):
        return False
    ids = _ids(record)
    return all((first(ids, *_TRACE_ID), first(ids, *_SPAN_ID), first(record, *_START)))


def _is_log(record: dict[str, Any]) -> bool:
    return "body" in record and "attributes" in record and not record.keys().isdisjoint(_SPAN_ID)


def _ids(record: dict[str, Any]) -> dict[str, Any]:
    return mapping(first(record, *_CONTEXT)) or record


def recognises(record: dict[str, Any]) -> bool:
    spans = record.get("spans")
    return _is_span(spans[0] if isinstance(spans, list) and spans else record) or _is_log(record)


def translate(record: dict[str, Any], origin: Origin) -> Iterable[Translated]:
    if isinstance(record.get("spans"), list):
        # Without ids, a list is one trace.
        whole = hex_id(first(record, *_TRACE_ID), TRACE_ID_DIGITS)
        trace_id = whole or fields.content_key(record["spans"][0])
        return translate_each(record["spans"], lambda raw: _span(raw, trace_id), "a span")
    return _span(record, origin.file_key) if _is_span(record) else log_records(record)


def _span(raw: dict[str, Any], default_trace_id: str) -> Iterable[Translated]:
    span_id = hex_id(first(_ids(raw), *_SPAN_ID), SPAN_ID_DIGITS)
    parent = first(raw, *_PARENT)
    resource = mapping(raw.get("resource"))
    span = Span(
        trace_id=hex_id(first(_ids(raw), *_TRACE_ID), TRACE_ID_DIGITS) or default_trace_id,
        span_id=span_id or fields.content_key(raw)[:SPAN_ID_DIGITS],
        parent_id=hex_id(
            first(parent, *_SPAN_ID) if isinstance(parent, dict) else parent, SPAN_ID_DIGITS
        ),
        parent_by_time=span_id is None,
        name=text(raw["name"]),
        started_us=microseconds(first(raw, *_START)),
        ended_us=microseconds(first(raw, *_END)),
        attributes=values.attributes(raw.get("attributes")),
        resource=values.attributes(resource.get("attributes", resource)),
        events=values.events(fields.listed(first(raw, "events", "span_events"))),
        error=values.failure(first(raw, "status", "status_code")),
        dropped_attributes=fields.count(first(raw, "droppedAttributesCount", "dropped_attributes")),
        scope=text(mapping(first(raw, *_SCOPE)).get("name")),
    )
    return interpret(span)
