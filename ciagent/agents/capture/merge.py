"""Keeps one span for each model or tool call, however many hooks and instrumentations saw it."""

import math
from collections import defaultdict

from ciagent.agents.capture.recording import HTTP, LANGCHAIN, WRAPPED_TOOL, new_id
from ciagent.agents.reported_tools import tool_span
from ciagent.core.messages import read_reply, read_tool_results
from ciagent.core.trace import Span, SpanKind

_FILLED = (
    *("input", "output", "model", "call_id", "input_tokens", "output_tokens", "cost_usd"),
    *("cache_read_tokens", "cache_write_tokens", "reasoning_tokens", "events", "resource"),
)


def merge_duplicates(spans: list[Span]) -> list[Span]:
    """Returns the spans in start order, or an empty list if none of them has a known kind."""
    if not any(span.kind for span in spans):
        return []
    spans = _without_repeated_tools(sorted(spans, key=_start))
    merged_into: dict[str | None, str] = {}
    for kept, *others in _records_by_call(spans):
        own_ids = {span.span_id for span in (kept, *others)}
        parents = (span.parent_id for span in (*others, kept))
        kept.parent_id = next((id_ for id_ in parents if id_ and id_ not in own_ids), None)
        for other in others:
            _fill(kept, other)
            merged_into[other.span_id] = kept.span_id
    spans = [span for span in spans if span.span_id not in merged_into]
    known = {span.span_id for span in spans}
    for span in spans:
        parent_id = merged_into.get(span.parent_id, span.parent_id)
        span.parent_id = parent_id if parent_id in known else None
    return sorted(spans + _unrecorded_requests(spans), key=_start)


def _without_repeated_tools(spans: list[Span]) -> list[Span]:
    """Drops our record of a wrapped tool's call if a framework recorded the same call."""
    unpaired = [s for s in spans if s.kind is SpanKind.TOOL and s.scope != WRAPPED_TOOL]
    kept = []
    for span in spans:
        twins = [
            other
            for other in (unpaired if span.scope == WRAPPED_TOOL else ())
            if (other.tool_name or other.name) == span.tool_name and _overlap(span, other)
        ]
        if twins:
            twin = min(twins, key=_end)
            unpaired.remove(twin)
            _fill(twin, span)
        else:
            kept.append(span)
    return kept


def _unrecorded_requests(spans: list[Span]) -> list[Span]:
    """Tool spans for the model's requests that no wrapped tool served.

    Requests count as tool calls only in a trace without tool spans. Without these spans, wrapping
    one tool would hide the calls of all the others.
    """
    tools = [span for span in spans if span.kind is SpanKind.TOOL]
    if {span.scope for span in tools} != {WRAPPED_TOOL}:
        return []
    calls = [span for span in spans if span.kind is SpanKind.LLM]
    wrappers = {span.parent_id for span in calls}
    calls = [span for span in calls if span.span_id not in wrappers]
    added = []
    for position, call in enumerate(calls):
        reply, time_us = read_reply(call.output), call.ended_us or _start(call)
        for request in reply.requests if reply else ():
            later = (tool for tool in tools if _start(tool) >= _start(call))
            if served := next((tool for tool in later if tool.tool_name == request.name), None):
                tools.remove(served)
                served.call_id, time_us = request.call_id, max(time_us, _start(served))
                continue
            results = (read_tool_results(each.input) for each in calls[position + 1 :])
            result = next((r[request.call_id] for r in results if request.call_id in r), None)
            span = tool_span(new_id(), request.name, request.arguments, result, request.call_id)
            span.parent_id = call.parent_id
            span.started_us = span.ended_us = time_us = time_us + 1
            added.append(span)
    return added


def _records_by_call(spans: list[Span]) -> list[list[Span]]:
    """Groups the records of each model call, with the HTTP hook's record first.

    No source records a call twice, so records that overlap in time are paired one to one.
    """
    calls = [span for span in spans if span.kind is SpanKind.LLM]
    wrappers = {span.parent_id for span in calls if span.scope not in (HTTP, LANGCHAIN)}
    by_source: dict[str | None, list[Span]] = defaultdict(list, {HTTP: [], LANGCHAIN: []})
    for span in calls:
        if span.span_id not in wrappers:
            by_source[span.scope].append(span)
    groups: list[list[Span]] = []
    for records in by_source.values():
        unpaired = list(groups)
        for record in sorted(records, key=_end):
            candidates = [group for group in unpaired if _may_be_same_call(group[0], record)]
            if not candidates:
                groups.append([record])
                continue
            best = max(candidates, key=lambda group: _similarity(group[0], record))
            best.append(record)
            unpaired = [group for group in unpaired if group is not best]
    return groups


def _start(span: Span) -> int:
    return span.started_us or 0


def _overlap(one: Span, other: Span) -> bool:
    return _start(one) <= _end(other) and _start(other) <= _end(one)


def _end(span: Span) -> float:
    return span.ended_us or math.inf


def _same_id(one: Span, other: Span) -> bool:
    return one.call_id is not None and one.call_id == other.call_id


def _may_be_same_call(one: Span, other: Span) -> bool:
    if not _overlap(one, other):
        return False
    if _same_id(one, other) or one.parent_id == other.span_id or not other.model:
        return True
    # One record may have the model's name from the request, and the other from the response.
    names = [name.lower() for name in (one.model, one.name) if name]
    return any(name in other.model.lower() or other.model.lower() in name for name in names)


def _similarity(one: Span, other: Span) -> tuple[bool, bool, bool, float]:
    usage = [(span.input_tokens, span.output_tokens) for span in (one, other)]
    return one.parent_id == other.span_id, _same_id(one, other), usage[0] == usage[1], -_end(one)


def _fill(kept: Span, other: Span) -> None:
    for name in _FILLED:
        if getattr(kept, name) is None:
            setattr(kept, name, getattr(other, name))
    # Checks find a call by its model or by its name, so a name that the user gave it is kept.
    if kept.scope == HTTP and kept.attributes and kept.name == kept.attributes.get("model"):
        kept.name = other.name or kept.name
    kept.attributes = (other.attributes or {}) | (kept.attributes or {}) or None
