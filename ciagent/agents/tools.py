"""Tool calls that an agent reports beside its answer."""

from collections import Counter
from typing import Any

from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.fields import first, mapping, text


def tool_span(number: int, name: str, arguments: Any, result: Any, call_id: str | None) -> Span:
    return Span(
        trace_id="",
        span_id=f"tool{number}",
        kind=SpanKind.TOOL,
        name=name,
        tool_name=name,
        input=arguments,
        output=result,
        call_id=call_id,
    )


def listed_tools(calls: object) -> list[Span]:
    """From `{id, name, arguments, result, error}`, or OpenAI's `{id, function}`."""
    spans = []
    for number, call in enumerate(map(mapping, snapshot(calls))):
        call |= mapping(first(call, "function", "custom"))
        name = text(first(call, "name", "tool_name")) or "unnamed"
        given, result = first(call, "arguments", "args", "input"), call.get("result")
        spans.append(tool_span(number, name, given, result, text(call.get("id"))))
        spans[-1].error = text(call.get("error"))
    return spans


def no_tool_used() -> Span:
    """With no step at all, tool use would be unknown."""
    return Span(trace_id="", span_id="agent", kind=SpanKind.AGENT, name="agent")


def with_told_tools(seen: list[Span], told: list[Span]) -> list[Span]:
    """Each call once: of a tool that was both seen and reported, the report stands."""
    reported = Counter(span.tool_name for span in told)
    for span in seen:
        name = span.tool_name or span.name
        if span.kind is SpanKind.TOOL and reported[name]:
            reported[name] -= 1
            span.kind, span.tool_name = SpanKind.CHAIN, None  # it may have children
    return told + seen
