"""Builds an `AgentReply` from what a call of a Python agent returned and recorded."""

from collections import Counter
from typing import Any

from ciagent.agents.base import AgentReply
from ciagent.agents.capture.recording import WRAPPED_TOOL
from ciagent.agents.capture.steps import spans_of_steps
from ciagent.agents.faults import read_fault
from ciagent.agents.recorded_call import RawReply
from ciagent.agents.reported_tools import listed_tools, no_tool_used, with_reported_tools
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.trace import Span, SpanKind
from ciagent.core.upstream import models
from ciagent.core.upstream.traces import answer_of, spans_of
from ciagent.core.usercode.loading import describe


def read_raw_reply(raw: RawReply, *, spec_lists_tools: bool) -> AgentReply:
    captured = spans_of_steps(raw.steps)
    reply = AgentReply(
        answer=raw.answer,
        fault=read_fault(raw.fault) if raw.fault else None,
        spans=captured or [],
        started_us=raw.started_us,
        ended_us=raw.ended_us,
        wrapped_tools=raw.wrapped_tools,
    )
    try:
        if raw.trace is not None:
            _read_trace(reply, raw.trace, raw.started_us)
        elif raw.tool_calls is not None:
            reply.spans = with_reported_tools(reply.spans, listed_tools(raw.tool_calls))
        elif captured == [] and spec_lists_tools and not raw.may_lack_calls:
            reply.spans = [no_tool_used()]
        if raw.tool_calls is None and not (raw.trace or {}).get("spans"):
            reply.traced_tools = [] if captured is None else raw.traced_tools
    except Exception as error:  # the agent can set the fields of its result to anything
        reply.answer = None
        reply.fault = _crash(f"a result that cannot be read: {describe(error)}")
    return reply


def _read_trace(reply: AgentReply, fields: dict[str, Any], started_us: int) -> None:
    trace = _unvalidated_trace(fields)
    reply.spans = _with_captured_calls(spans_of(trace, started_us), reply.spans)
    if trace.spans and not any(s.kind in (SpanKind.AGENT, SpanKind.TOOL) for s in reply.spans):
        reply.spans.append(no_tool_used())
    reply.answer = answer_of(trace)
    if reply.answer is None:
        reply.fault = _crash('a Trace with no answer. Set metadata["final_output"].')
    stated = (span.ended_us for span in reply.spans if span.kind is SpanKind.TRACE)
    reply.ended_us = next(filter(None, stated), reply.ended_us)


def _unvalidated_trace(fields: dict[str, Any]) -> models.Trace:
    """An agent may assign any value to a field, and most such values can still be read."""

    def build(model: Any, given: dict[str, Any]) -> Any:
        values = {name: value for name, value in given.items() if value is not None}
        for name in values.keys() & lists.keys():
            values[name] = [build(lists[name], item) for item in values[name]]
        return model.model_construct(**values)

    lists = {"spans": models.Span, "tool_calls": models.ToolCall, "llm_calls": models.LLMCall}
    trace: models.Trace = build(models.Trace, fields)
    return trace


def _with_captured_calls(own: list[Span], captured: list[Span]) -> list[Span]:
    """Adds the wrapped tools' calls that the agent left out, and model calls if it has none."""
    has_model_calls = any(s.kind is SpanKind.LLM or s.input_tokens is not None for s in own)
    reported = Counter(span.tool_name for span in own if span.kind is SpanKind.TOOL)
    added: list[Span] = []
    for span in captured:
        if span.scope == WRAPPED_TOOL:
            reported[span.tool_name] -= 1
        is_left_out = span.scope == WRAPPED_TOOL and reported[span.tool_name] < 0
        if is_left_out or (span.kind is SpanKind.LLM and not has_model_calls):
            span.position = len(own) + len(added)
            added.append(span)
    return own + added


def _crash(returned: str) -> Fault:
    return Fault(FaultKind.CRASH, f"the agent returned {returned}")
