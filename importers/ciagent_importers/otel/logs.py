"""Translates GenAI log records. The store merges each one into its span as an event."""

from collections.abc import Iterator
from typing import Any

from ciagent.core.messages import read_prompt
from ciagent.importer import Note, Span, Translated
from ciagent.ingest.plugin.fields import first, mapping, microseconds, text
from ciagent_importers.otel import values
from ciagent_importers.otel.dialects import interpret
from ciagent_importers.otel.dialects.genai import EVALUATION_EVENT, evaluation_score
from ciagent_importers.otel.values import SPAN_ID_DIGITS, TRACE_ID_DIGITS, hex_id

_NO_SPAN = (
    "Some GenAI log records have no trace id or span id, so they were left out. Emit them while "
    "their span is active."
)
_TIME = (
    "timeUnixNano",
    "time_unix_nano",
    "timestamp",
    "observedTimeUnixNano",
    "observed_timestamp",
)


def log_records(raw: dict[str, Any]) -> Iterator[Translated]:
    attributes = values.attributes(raw.get("attributes"))
    name = text(first(raw, "eventName", "event_name") or attributes.get("event.name")) or ""
    trace_id = hex_id(first(raw, "traceId", "trace_id"), TRACE_ID_DIGITS)
    span_id = hex_id(first(raw, "spanId", "span_id"), SPAN_ID_DIGITS)
    if not name.startswith("gen_ai."):
        return  # an application's own logs are not part of its traces
    body = values.any_value(raw.get("body"))
    details = mapping(body) or ({} if body is None else {"content": body})
    event = {
        "name": name,
        "time_us": microseconds(first(raw, *_TIME)),
        "attributes": attributes | details,
    }
    if not (trace_id and span_id):
        if name == EVALUATION_EVENT and "gen_ai.response.id" in attributes | details:
            yield evaluation_score(event, None, None)
        else:
            yield Note(_NO_SPAN, dropped=True)
        return
    span = Span(trace_id=trace_id, span_id=span_id, events=[event])
    translated = list(interpret(span))
    # One message is not the span's whole input, so only what it contributes is kept.
    if isinstance(span.input, list) and name.endswith(".message"):
        if prompt := read_prompt(span.input):
            span.question, span.context = prompt.question, prompt.tool_results
        span.input = None
    yield from translated
