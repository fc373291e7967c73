"""Upstream CIAgent's `TraceContext`, for adapters that build their own `Trace`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

from ciagent.agents.capture.hooks import install
from ciagent.agents.capture.recording import current, now_us, recording
from ciagent.core import prices
from ciagent.core.jsontext import decoded
from ciagent.core.messages import read_reply, read_tool_results
from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span, SpanKind
from ciagent.core.upstream import models
from ciagent.core.upstream.traces import named_arguments
from ciagent.ingest.plugin.fields import listed


class TraceContext:
    """When the `with` block ends, `trace` holds the model and tool calls made inside it."""

    def __init__(self, agent_name: str = "", test_name: str = "") -> None:
        self._root = models.Span(name=agent_name)
        self.trace = models.Trace(agent_name=agent_name, test_name=test_name, spans=[self._root])
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        install()
        self._started_us = now_us()
        self._recording = self._exits.enter_context(recording(current()))
        return self

    def __exit__(self, *exception: object) -> None:
        with self._exits:
            spans = self._recording.spans()
        root = self._root
        calls = [span for span in spans if span.kind is SpanKind.LLM]
        wrappers = {span.parent_id for span in calls}
        calls = [span for span in calls if span.span_id not in wrappers]
        if not any(span.llm_calls for span in self.trace.spans):
            root.llm_calls = [_llm_call(span) for span in calls]
        if not self.trace.tool_call_details:
            exchanged = (part for span in calls for part in (span.input, span.output))
            root.tool_calls = _executed(spans) or _requested(exchanged)
        if root.output_data is None and calls and (reply := read_reply(calls[-1].output)):
            root.output_data = reply.answer
        if self.trace.graph_state and "final_output" in self.trace.metadata:
            self.trace.spans += (_node(span) for span in spans if span.kind is SpanKind.CHAIN)
        root.duration_ms = (now_us() - self._started_us) / 1000
        self.trace.compute_metrics()

    def attach_langgraph_state(self, state: Mapping[str, Any]) -> None:
        """Take the answer and the tool calls from a graph's final state."""
        self.trace.graph_state = snapshot(dict(state))
        messages = listed(self.trace.graph_state.get("messages"))
        asked = [n for n, message in enumerate(messages) if _is_the_users(message)]
        messages = messages[asked[-1] + 1 :] if asked else messages
        if (reply := read_reply(messages)) and reply.answer is not None:
            self.trace.metadata.setdefault("final_output", reply.answer)
        exchanged = (part for message in messages for part in ([message], message))
        self._root.tool_calls = _requested(exchanged) or self._root.tool_calls
        self.trace.compute_metrics()

    attach = attach_langgraph_state


def langgraph_trace(agent_name: str = "") -> TraceContext:
    """A `TraceContext` to which a graph's final state is given with `attach`."""
    context = TraceContext(agent_name)
    context.trace.framework = "langgraph"
    return context


def _is_the_users(message: Any) -> bool:
    role = message.get("role") or message.get("type") if isinstance(message, dict) else None
    return role in ("user", "human")


def _executed(spans: Sequence[Span]) -> list[models.ToolCall]:
    return [
        models.ToolCall(
            tool_name=span.tool_name or span.name or "",
            arguments=named_arguments(span.input),
            result=decoded(span.output),
            error=span.error,
        )
        for span in spans
        if span.kind is SpanKind.TOOL
    ]


def _requested(exchanged: Iterable[Any]) -> list[models.ToolCall]:
    """From prompts and replies in turn."""
    calls: list[models.ToolCall] = []
    waiting: dict[str | None, models.ToolCall] = {}
    for number, part in enumerate(exchanged):
        if number % 2 == 0:
            for call_id, result in read_tool_results(part).items():
                if call_id in waiting:
                    waiting.pop(call_id).result = decoded(result)
        elif reply := read_reply(part):
            for request in reply.requests:
                arguments = named_arguments(request.arguments)
                calls.append(models.ToolCall(tool_name=request.name, arguments=arguments))
                waiting[request.call_id] = calls[-1]
    return calls


def _llm_call(span: Span) -> models.LLMCall:
    reply = read_reply(span.output)
    tokens_in, tokens_out = span.input_tokens or 0, span.output_tokens or 0
    cost_usd = span.cost_usd
    if cost_usd is None and span.model and tokens_in:
        cost_usd = prices.cost_usd(span.model, tokens_in, tokens_out)
    return models.LLMCall(
        model=span.model or "",
        input_messages=listed(decoded(span.input)),
        output_text=(reply and reply.answer) or "",
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        cost_usd=cost_usd or 0.0,
        duration_ms=max((span.ended_us or 0) - (span.started_us or 0), 0) / 1000,
    )


def _node(span: Span) -> models.Span:
    return models.Span(name=span.name or "", input_data=span.input, output_data=span.output)
