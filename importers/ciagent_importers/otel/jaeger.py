"""Jaeger's JSON, from its API or its "Download JSON" button."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from ciagent.importer import Span, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, text
from ciagent_importers.otel.dialects import interpret
from ciagent_importers.otel.values import SPAN_ID_DIGITS, TRACE_ID_DIGITS, hex_id


def _traces(record: dict[str, Any]) -> list[Any]:
    return record["data"] if isinstance(record.get("data"), list) else [record]


def is_export(record: dict[str, Any]) -> bool:
    spans = (
        span for trace in _traces(record)[:1] for span in fields.listed(mapping(trace).get("spans"))
    )
    return "operationName" in mapping(next(spans, None))


def translate(record: dict[str, Any]) -> Iterable[Translated]:
    for trace in _traces(record):
        read = partial(_span, processes=mapping(trace.get("processes")))
        yield from translate_each(trace["spans"], read, "a Jaeger span")


def _tags(tags: Any) -> dict[str, Any]:
    return {tag["key"]: tag.get("value") for tag in tags or ()}


def _span(raw: dict[str, Any], processes: dict[str, Any]) -> Iterable[Translated]:
    tags = _tags(raw.get("tags"))
    process = mapping(raw.get("process") or processes.get(raw.get("processID", "")))
    references = [ref for ref in raw.get("references") or () if ref["traceID"] == raw["traceID"]]
    references.sort(key=lambda ref: ref.get("refType") != "CHILD_OF")
    started = fields.from_nanoseconds(int(raw["startTime"]) * 1000)
    span = Span(
        trace_id=hex_id(raw["traceID"], TRACE_ID_DIGITS) or "",
        span_id=hex_id(raw["spanID"], SPAN_ID_DIGITS) or "",
        parent_id=hex_id(
            references[0]["spanID"] if references else raw.get("parentSpanID"), SPAN_ID_DIGITS
        ),
        name=text(raw["operationName"]),
        started_us=started,
        ended_us=fields.from_nanoseconds(((started or 0) + int(raw.get("duration") or 0)) * 1000),
        attributes=tags,
        resource={"service.name": process.get("serviceName"), **_tags(process.get("tags"))},
        events=[_event(log) for log in raw.get("logs") or ()] or None,
        scope=text(first(tags, "otel.scope.name", "otel.library.name")),
    )
    if tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR":
        span.error = text(tags.get("otel.status_description")) or "error"
    return interpret(span)


def _event(log: dict[str, Any]) -> dict[str, Any]:
    found = _tags(log.get("fields"))
    return {"name": found.pop("event", None), "time_us": log.get("timestamp"), "attributes": found}
