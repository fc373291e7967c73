"""Tool calls that an agent reports beside its answer."""

from collections import Counter
from typing import Any

from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.fields import first, mapping, text


def tool_span(span_id: str, name: str, arguments: Any, result: Any, call_id: str | None) -> Span:
    return Span(
        trace_id="",
        span_id=span_id,
        kind=SpanKind.TOOL,
        name=name,
        tool_name=name,
        input=arguments,
        output=result,
        call_id=call_id,
    )


def listed_tools(calls: object) -> list[Span]:
    """Reads a list of `{id, name, arguments, result, error}`, or of OpenAI's `{id, function}`."""
    spans = []
    for number, call in enumerate(map(mapping, snapshot(calls))):
        call |= mapping(first(call, "function", "custom"))
        name = text(first(call, "name", "tool_name")) or "unnamed"
        given, result = first(call, "arguments", "args", "input"), call.get("result")
        spans.append(tool_span(f"tool{number}", name, given, result, text(call.get("id"))))
        spans[-1].error = text(call.get("error"))
    return spans


def no_tool_used() -> Span:
    """A span that says that no tool was used. A reply without spans leaves tool use unknown."""
    return Span(trace_id="", span_id="agent", kind=SpanKind.AGENT, name="agent")


def with_reported_tools(captured: list[Span], calls: list[Span]) -> list[Span]:
    """Joins the captured spans with the agent's own list of all its tool calls.

    For a call that is in both, the agent's record is kept.
    """
    reported = Counter(span.tool_name for span in calls)
    for span in captured:
        name = span.tool_name or span.name
        if span.kind is SpanKind.TOOL and reported[name]:
            reported[name] -= 1
            span.kind, span.tool_name = SpanKind.CHAIN, None  # it may have children
    has_agent = any(span.kind is SpanKind.AGENT for span in captured)
    return calls + captured if calls or has_agent else [no_tool_used(), *captured]
