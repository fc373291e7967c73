"""Converts between upstream CIAgent's `Trace` and our spans and turns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ciagent.core import prices
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import result_text
from ciagent.core.snapshot import snapshot, sound_text
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import ToolUse, Turn
from ciagent.core.upstream import models

_KINDS = {
    models.SpanKind.AGENT: SpanKind.AGENT,
    models.SpanKind.LLM_CALL: SpanKind.LLM,
    models.SpanKind.TOOL_CALL: SpanKind.TOOL,
    models.SpanKind.HANDOFF: SpanKind.HANDOFF,
    models.SpanKind.GUARDRAIL: SpanKind.GUARDRAIL,
}
_THEIR_KINDS = {ours: theirs for theirs, ours in _KINDS.items()}
_USAGE = ("input_tokens", "output_tokens", "cost_usd")
# Upstream's format cannot tell "no tool was called" from "calls were not captured".
_TOOLS_CAPTURED = "tools_captured"


def answer_of(trace: models.Trace) -> str | None:
    answer = trace.metadata.get("final_output")
    if answer is None and trace.spans:
        answer = trace.spans[-1].output_data
    answer = snapshot(answer)
    return answer if answer is None or isinstance(answer, str) else json_text(answer)


def spans_of(trace: models.Trace, started_us: int) -> list[Span]:
    """Steps have an order and no times. A stated duration is a span of kind `TRACE`."""
    spans: list[Span] = []
    ids: dict[str | None, str] = {}
    for number, span in enumerate(trace.spans):
        spans += _steps(span, f"s{number}", ids.get(span.parent_span_id))
        ids[span.span_id] = f"s{number}"
    spans += _stated_usage(trace, spans)
    if duration_ms := _stated(trace.total_duration_ms):
        whole = Span(trace_id="", span_id="stated-duration", kind=SpanKind.TRACE)
        whole.started_us, whole.ended_us = started_us, started_us + round(duration_ms * 1000)
        spans.append(whole)
    for position, step in enumerate(spans):
        step.trace_id, step.position = snapshot(trace.trace_id), position
    return spans


def turn_of(trace: models.Trace, question: str | None) -> Turn:
    """The turn that the store would build from `spans_of(trace)`."""
    spans = spans_of(trace, 0)
    steps = [span for span in spans if span.kind is not SpanKind.TRACE]
    tools = tuple(
        ToolUse(span.tool_name or "", span.input, span.output, span.error, span.attributes)
        for span in steps
        if span.kind is SpanKind.TOOL
    )
    results = [result_text(tool.result) for tool in tools if tool.result is not None]
    calls = [span for span in _calls(spans) if span.in_totals]
    used = calls or [span for span in spans if span.kind is SpanKind.TRACE and _has_usage(span)]
    return Turn(
        trace_id=trace.trace_id,
        question=question,
        answer=answer_of(trace),
        tools=tools if steps and trace.metadata.get(_TOOLS_CAPTURED) is not False else None,
        context="\n\n".join(filter(None, results)) if results else None,
        llm_calls=_total(span.llm_calls or 1 for span in calls),
        input_tokens=_total(span.input_tokens for span in used),
        output_tokens=_total(span.output_tokens for span in used),
        cost_usd=_total(map(_cost, used)),
        duration_ms=_stated(trace.total_duration_ms),
        model=next((span.model for span in reversed(spans) if span.model), None),
        spans=tuple(steps),
    )


def trace_of(turn: Turn, agent: str) -> models.Trace:
    root = models.Span(name=agent, input_data=turn.question, output_data=turn.answer)
    root.tool_calls = [
        models.ToolCall(
            tool_name=tool.name,
            arguments=named_arguments(tool.arguments),
            result=tool.result,
            error=tool.error,
        )
        for tool in turn.tools or ()
    ]
    offered = (_listed((span.attributes or {}).get("handoffs")) for span in turn.spans)
    if handoffs := list(dict.fromkeys(str(name) for names in offered for name in names)):
        root.metadata["handoffs"] = handoffs
    passed = [span for span in turn.spans if span.kind in (SpanKind.HANDOFF, SpanKind.GUARDRAIL)]
    metadata: dict[str, Any] = {"final_output": turn.answer}
    if turn.tools is None:
        metadata[_TOOLS_CAPTURED] = False
    if turn.model:
        metadata["model"] = turn.model
    return models.Trace(
        trace_id=turn.trace_id,
        spans=[root, *(_their_span(span, root.span_id) for span in passed)],
        total_cost_usd=turn.cost_usd or 0.0,
        total_tokens=turn.total_tokens or 0,
        total_tokens_in=turn.input_tokens or 0,
        total_tokens_out=turn.output_tokens or 0,
        total_duration_ms=turn.duration_ms or 0.0,
        total_llm_calls=turn.llm_calls or 0,
        total_tool_calls=len(root.tool_calls),
        test_name=turn.question or "",
        agent_name=agent,
        metadata=metadata,
    )


def _steps(span: models.Span, span_id: str, parent_id: str | None) -> Iterator[Span]:
    kind = _KINDS[span.kind]
    step = Span(
        trace_id="",
        span_id=span_id,
        parent_id=parent_id,
        kind=kind,
        name=_text(span.name or span.guardrail_name),
        input=snapshot(span.input_data),
        output=snapshot(span.output_data),
        attributes=_attributes(span),
    )
    tools = [_tool(call, f"{span_id}.t{n}", span_id) for n, call in enumerate(span.tool_calls)]
    if kind is SpanKind.TOOL and len(tools) > 1:
        step.kind = SpanKind.CHAIN
    elif kind is SpanKind.TOOL and tools:  # two records of one call
        call = tools.pop()
        step.tool_name, step.error = call.tool_name, call.error
        step.name = step.name or call.name
        step.input = call.input or step.input
        step.output = step.output if call.output is None else call.output
    elif kind is SpanKind.TOOL:
        step.tool_name = step.name
    elif kind is SpanKind.LLM and not span.llm_calls:
        step.input_tokens = _stated(span.total_tokens_in)
        step.output_tokens = _stated(span.total_tokens_out)
        step.cost_usd = _stated(span.total_cost_usd)
    yield step
    yield from (_call(call, f"{span_id}.m{n}", span_id) for n, call in enumerate(span.llm_calls))
    yield from tools


def _attributes(span: models.Span) -> dict[str, Any] | None:
    said = {
        "metadata": span.metadata,
        "handoffs": span.metadata.get("handoffs"),
        "graph_state": span.graph_state,
        "stop_reason": span.stop_reason,
        "duration_ms": span.duration_ms,
        "from_agent": span.from_agent,
        "to_agent": span.to_agent,
        "guardrail_name": span.guardrail_name,
    }
    attributes = span.attributes | {key: value for key, value in said.items() if value}
    if span.kind == models.SpanKind.GUARDRAIL:
        attributes["guardrail_triggered"] = span.guardrail_triggered
    return snapshot(attributes) if attributes else None


def _tool(call: models.ToolCall, span_id: str, parent_id: str) -> Span:
    name = _text(call.tool_name)
    return Span(
        trace_id="",
        span_id=span_id,
        parent_id=parent_id,
        kind=SpanKind.TOOL,
        name=name,
        tool_name=name,
        input=snapshot(call.arguments),
        output=snapshot(call.result),
        error=_text(call.error),
    )


def _call(call: models.LLMCall, span_id: str, parent_id: str) -> Span:
    said = {key: getattr(call, key) for key in ("provider", "stop_reason", "duration_ms")}
    return Span(
        trace_id="",
        span_id=span_id,
        parent_id=parent_id,
        kind=SpanKind.LLM,
        name=_text(call.model) or "llm",
        input=snapshot(call.input_messages) or None,
        output=_text(call.output_text),
        attributes=snapshot({key: value for key, value in said.items() if value}) or None,
        model=_text(call.model),
        input_tokens=_stated(call.tokens_in),
        output_tokens=_stated(call.tokens_out),
        cost_usd=_stated(call.cost_usd),
    )


def _stated_usage(trace: models.Trace, steps: Sequence[Span]) -> list[Span]:
    """One span for the totals, in place of the calls, unless the calls add up to them."""
    calls = _calls(steps)
    itemised = {field: _total(getattr(call, field) for call in calls) for field in _USAGE}
    itemised["llm_calls"] = len(calls) or None
    stated = _totals(trace)
    if all(
        value is None or math.isclose(value, itemised[field] or 0)
        for field, value in stated.items()
    ):
        return []
    for call in calls:
        call.in_totals = False
    totals = {field: itemised[field] if said is None else said for field, said in stated.items()}
    kind = SpanKind.LLM if totals["llm_calls"] else SpanKind.TRACE
    used = {call.model for call in calls}
    # Without the split of the tokens, or with several models, any price would be a guess.
    can_price = len(used) == 1 and totals["output_tokens"]
    model = used.pop() if can_price else None
    return [Span(trace_id="", span_id="stated-usage", kind=kind, model=model, **totals)]


def _totals(trace: models.Trace) -> dict[str, Any]:
    def total(field: str) -> Any:
        of_spans = (_stated(getattr(span, field)) or 0 for span in trace.spans)
        return _stated(getattr(trace, field)) or _stated(sum(of_spans))

    tokens_in, tokens_out = total("total_tokens_in"), total("total_tokens_out")
    if both := _stated(trace.total_tokens):
        tokens_in = tokens_in or max(both - (tokens_out or 0), 0)
        tokens_out = tokens_out or max(both - tokens_in, 0)
    return {
        "llm_calls": _stated(trace.total_llm_calls),
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cost_usd": total("total_cost_usd"),
    }


def _calls(spans: Sequence[Span]) -> list[Span]:
    calls = [span for span in spans if span.kind is SpanKind.LLM]
    wrappers = {span.parent_id for span in calls}
    return [span for span in calls if span.span_id not in wrappers]


def _has_usage(span: Span) -> bool:
    return any(getattr(span, field) is not None for field in _USAGE)


def _cost(span: Span) -> float | None:
    if span.cost_usd is None and span.model and span.input_tokens and span.output_tokens:
        return prices.cost_usd(span.model, span.input_tokens, span.output_tokens)
    return span.cost_usd


def _total(values: Iterable[Any]) -> Any:
    """The sum, or None if any value is unknown."""
    parts = list(values)
    return sum(parts) if parts and None not in parts else None


def _stated(number: Any) -> Any:
    return snapshot(number) if 0 < number < 2**53 else None


def _text(value: object) -> str | None:
    return sound_text(str(value)) if value else None


def named_arguments(arguments: Any) -> dict[str, Any]:
    arguments = decoded(arguments)
    if isinstance(arguments, dict):
        return arguments
    return {} if arguments is None else {"input": arguments}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _their_span(span: Span, parent_id: str) -> models.Span:
    attributes = span.attributes or {}
    return models.Span(
        parent_span_id=parent_id,
        kind=_THEIR_KINDS[span.kind or SpanKind.AGENT],
        name=span.name or "",
        from_agent=_text(attributes.get("from_agent")),
        to_agent=_text(attributes.get("to_agent")),
        guardrail_name=_text(attributes.get("guardrail_name")),
        guardrail_triggered=bool(attributes.get("guardrail_triggered")),
    )
