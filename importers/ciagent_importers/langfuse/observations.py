"""Translates Langfuse's traces and observations to spans."""

import re
from collections.abc import Iterator
from typing import Any

from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, text
from ciagent_importers.event_spans import join_events_of_one_call
from ciagent_importers.langfuse.scores import column_scores
from ciagent_importers.langfuse_usage import KINDS, set_cost, set_usage
from ciagent_importers.otel.dialects import identify

_TOOL_NAME = re.compile(r"(?:execute_tool |running tool: |ai\.toolCall )(.+)")
_OLDER_USAGE = {"usage", "promptTokens", "completionTokens", "inputUsage", "outputUsage"}
_MAX_LATENCY_MS = 10**11
_VERCEL_WRAPPER = re.compile(r"ai\.(?:generate|stream)(?:Text|Object)")
_NO_ORIGINAL = Span(trace_id="", span_id="")


def trace_records(trace: dict[str, Any]) -> Iterator[Span | Score]:
    started = fields.microseconds(trace.get("timestamp"))
    span = Span(
        trace_id=text(trace["id"]) or "",
        span_id="trace",
        kind=SpanKind.TRACE,
        name=text(trace.get("name")),
        started_us=started,
        input=_content(trace.get("input")),
        output=_content(trace.get("output")),
        attributes=fields.without(trace, "input", "output", "observations", "scores"),
        session_id=text(trace.get("sessionId")),
        tags=fields.tags(trace.get("tags")),
        cost_usd=fields.number(trace.get("totalCost")) or None,
    )
    if not any(isinstance(row, dict) for row in fields.listed(trace.get("observations"))):
        _set_totals(span, trace)
    yield span
    yield from column_scores(trace, span.trace_id, None)


def _set_totals(span: Span, trace: dict[str, Any]) -> None:
    """A row of the traces table has no observations, but has their totals."""
    usage = trace | mapping(trace.get("usage"))
    fields.set_tokens(
        span,
        first(usage, "inputTokens", "promptTokens"),
        first(usage, "outputTokens", "completionTokens"),
    )
    seconds = fields.number(trace.get("latency")) or 0
    milliseconds = fields.number(trace.get("latencyMs")) or seconds * 1000
    if span.started_us and 0 < milliseconds < _MAX_LATENCY_MS:
        span.ended_us = span.started_us + round(milliseconds * 1000)


def observation_span(row: dict[str, Any]) -> Iterator[Span | Score]:
    name = text(row.get("name"))
    span = Span(
        trace_id=text(row["traceId"]) or "",
        span_id=text(row["id"]) or "",
        parent_id=text(row.get("parentObservationId")),
        kind=KINDS.get(str(row.get("type")).lower()),
        name=name,
        started_us=fields.microseconds(row.get("startTime")),
        ended_us=fields.microseconds(row.get("endTime")),
        input=_content(row.get("input")),
        output=_content(row.get("output")),
        attributes=fields.without(row, "input", "output"),
        session_id=text(row.get("sessionId")),
        tags=fields.tags(first(row, "traceTags", "tags")),
        model=text(first(row, "model", "providedModelName")),
    )
    if str(row.get("level")).upper() == "ERROR":
        span.error = text(row.get("statusMessage")) or "error"
    if usage := mapping(row.get("usageDetails")):
        set_usage(span, usage)
    elif not _OLDER_USAGE.isdisjoint(row):
        set_usage(span, _older_usage(row))
    set_cost(span, mapping(row.get("costDetails")), first(row, "totalCost", "calculatedTotalCost"))
    _read_original_span(span, mapping(row.get("metadata")))
    join_events_of_one_call(span)
    yield span
    yield from column_scores(row, span.trace_id, span.span_id)


def _content(value: Any) -> Any:
    return None if value == "null" else value


def _older_usage(row: dict[str, Any]) -> dict[str, Any]:
    usage = mapping(row.get("usage"))
    if usage.get("unit") not in (None, "TOKENS"):
        return {}
    return {
        "input": usage.get("input") or first(row, "promptTokens", "inputUsage"),
        "output": usage.get("output") or first(row, "completionTokens", "outputUsage"),
    }


def _metadata_group(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    """Langfuse v4 flattens nested metadata to keys such as `scope.name`."""
    prefix, group = f"{name}.", {}
    for key in metadata:
        if key.startswith(prefix):
            group[key.removeprefix(prefix)] = metadata[key]
    return group | mapping(metadata[name]) if name in metadata else group


def _read_original_span(span: Span, metadata: dict[str, Any]) -> None:
    """Langfuse's type is coarse. The span's name and its OpenTelemetry attributes say more."""
    span.scope = text(_metadata_group(metadata, "scope").get("name"))
    attributes = _metadata_group(metadata, "attributes")
    original = identify(span.name, attributes) if attributes else _NO_ORIGINAL
    named = _TOOL_NAME.fullmatch(span.name or "")
    if original.kind is SpanKind.TOOL or named or span.name == "ai.toolCall":
        span.kind = SpanKind.TOOL
    elif _VERCEL_WRAPPER.fullmatch(span.name or "") and span.kind is SpanKind.LLM:
        span.kind = SpanKind.CHAIN
    span.call_id = original.call_id
    if span.kind is SpanKind.TOOL:
        span.tool_name = original.tool_name or (named[1] if named else None)
        if span.output in (None, "{}", {}) and original.output is not None:
            span.input, span.output = original.input, original.output
