"""Reads the fields that `TraceContext` puts into its `Trace`. Input and output are JSON data."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ciagent.agents.capture.recording import RawStep
from ciagent.agents.capture.steps import spans_of_steps
from ciagent.core import prices
from ciagent.core.jsontext import decoded
from ciagent.core.messages import read_reply, read_tool_results
from ciagent.core.trace import Span, SpanKind
from ciagent.core.upstream.traces import named_arguments
from ciagent.ingest.plugin.fields import listed

_Fields = dict[str, Any]


def read_steps(data: Sequence[RawStep]) -> _Fields:
    spans = spans_of_steps(data) or []
    calls = [span for span in spans if span.kind is SpanKind.LLM]
    wrappers = {span.parent_id for span in calls}
    calls = [span for span in calls if span.span_id not in wrappers]
    exchanged = (part for span in calls for part in (span.input, span.output))
    reply = read_reply(calls[-1].output) if calls else None
    return {
        "llm_calls": [_llm_call(span) for span in calls],
        "tool_calls": _executed_tools(spans) or _requested_tools(exchanged),
        "answer": reply and reply.answer,
        "nodes": [
            {"name": span.name or "", "input_data": span.input, "output_data": span.output}
            for span in spans
            if span.kind is SpanKind.CHAIN
        ],
    }


def read_graph_state(data: _Fields) -> _Fields:
    """Reads the messages that follow the user's last one."""
    messages = listed(data.get("messages"))
    asked = [n for n, message in enumerate(messages) if _is_from_user(message)]
    messages = messages[asked[-1] + 1 :] if asked else messages
    reply = read_reply(messages)
    exchanged = (part for message in messages for part in ([message], message))
    return {"answer": reply and reply.answer, "tool_calls": _requested_tools(exchanged)}


READERS: dict[str, Callable[..., Any]] = {
    "read_steps": read_steps,
    "read_graph_state": read_graph_state,
}


def _is_from_user(message: Any) -> bool:
    role = message.get("role") or message.get("type") if isinstance(message, dict) else None
    return role in ("user", "human")


def _executed_tools(spans: Sequence[Span]) -> list[_Fields]:
    return [
        {
            "tool_name": span.tool_name or span.name or "",
            "arguments": named_arguments(span.input),
            "result": decoded(span.output),
            "error": span.error,
        }
        for span in spans
        if span.kind is SpanKind.TOOL
    ]


def _requested_tools(exchanged: Iterable[Any]) -> list[_Fields]:
    """`exchanged` alternates between a prompt and its reply."""
    calls: list[_Fields] = []
    waiting: dict[str | None, _Fields] = {}
    for number, part in enumerate(exchanged):
        if number % 2 == 0:
            for call_id, result in read_tool_results(part).items():
                if call_id in waiting:
                    waiting.pop(call_id)["result"] = decoded(result)
        elif reply := read_reply(part):
            for request in reply.requests:
                arguments = named_arguments(request.arguments)
                calls.append({"tool_name": request.name, "arguments": arguments})
                waiting[request.call_id] = calls[-1]
    return calls


def _llm_call(span: Span) -> _Fields:
    reply = read_reply(span.output)
    tokens_in, tokens_out = span.input_tokens or 0, span.output_tokens or 0
    cost_usd = span.cost_usd
    if cost_usd is None and span.model and tokens_in:
        cost_usd = prices.cost_usd(span.model, tokens_in, tokens_out)
    return {
        "model": span.model or "",
        "input_messages": listed(decoded(span.input)),
        "output_text": (reply and reply.answer) or "",
        "tokens_in": tokens_in,
        "tokens_out": tokens_out,
        "cost_usd": cost_usd or 0.0,
        "duration_ms": max((span.ended_us or 0) - (span.started_us or 0), 0) / 1000,
    }
