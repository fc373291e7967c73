"""The GenAI semantic conventions: the current attributes, and the older ones with their events."""

from collections.abc import Iterator
from typing import Any

from ciagent.core.jsontext import decoded
from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, text
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill

EVALUATION_EVENT = "gen_ai.evaluation.result"
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}
_OPERATIONS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "call_llm"), SpanKind.LLM),
    **dict.fromkeys(("invoke_agent", "create_agent"), SpanKind.AGENT),
    "invoke_workflow": SpanKind.CHAIN,
    "embeddings": SpanKind.EMBEDDING,
    "execute_tool": SpanKind.TOOL,
    "retrieval": SpanKind.RETRIEVER,
}
_BLOCK_KEYS = ("text", "toolUse", "toolResult", "type", "image", "reasoningContent")
_INPUTS = ("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.tool.call.result", "gen_ai.retrieval.documents")


def _usage(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


def _after(span: Span, attributes: Attributes) -> None:
    if span.kind is None and not attributes.keys() & {"traceloop.span.kind", "llm.request.type"}:
        _infer_kind(span, attributes)
    name = span.name or ""
    if span.tool_name is None and name.startswith("execute_tool ") and span.kind is SpanKind.TOOL:
        fill(span, "tool_name", name.removeprefix("execute_tool "))
    if span.events:
        read_events(span, span.events)
    if span.cost_usd is None and "gen_ai.usage.input_cost" in attributes:
        costs = (
            fields.number(attributes.get(key)) or 0 for key in _usage("input_cost", "output_cost")
        )
        fill(span, "cost_usd", sum(costs))
    # The convention counts the cache within the input. An input smaller than its cache shows
    # that the writer passed on Anthropic's or Bedrock's figure, which does not.
    if span.cache_read_tokens or span.cache_write_tokens:
        cached = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)
        if span.input_tokens is not None and span.input_tokens < cached:
            span.input_tokens += cached


def _infer_kind(span: Span, attributes: Attributes) -> None:
    """Infers the kind of a span whose operation name is missing or not a standard one."""
    if "gen_ai.tool.name" in attributes:
        span.kind = SpanKind.TOOL
    elif span.input_tokens is None and attributes.keys() & {"rpc.system", "gen_ai.operation.name"}:
        return  # it names a model, but may make images or speech, or only prepare a call
    elif span.model and "gen_ai.agent.name" not in attributes:
        span.kind = SpanKind.EMBEDDING if "embed" in span.model.lower() else SpanKind.LLM


def read_events(span: Span, events: list[dict[str, Any]]) -> None:
    messages, choices = [], []
    for event in events:
        name, body = event["name"], event["attributes"]
        body = mapping(body.get("gen_ai.event.content")) or body
        if name in _MESSAGE_EVENTS:
            messages.append(_message(_MESSAGE_EVENTS[name], body, body.get("content")))
        elif name == "gen_ai.choice":
            inner = decoded(body.get("message"))
            is_message = isinstance(inner, dict) and not inner.keys().isdisjoint(
                ("role", "content", "tool_calls")
            )
            choices.append(
                _message("assistant", inner, inner.get("content"))
                if is_message
                else _message("assistant", body, first(body, "message", "content"))
            )
        else:
            fill(span, "input", first(body, "gen_ai.input.messages", "gen_ai.prompt"))
            fill(span, "output", first(body, "gen_ai.output.messages", "gen_ai.completion"))
    if span.kind is SpanKind.TOOL:
        fill(span, "input", messages[-1]["content"] if messages else None)
        fill(span, "output", choices[0]["content"] if choices else None)
    else:
        fill(span, "input", messages or None)
        fill(span, "output", choices[:1] or None)


def _message(role: str, body: dict[str, Any], content: Any) -> dict[str, Any]:
    calls = {"tool_calls": body["tool_calls"]} if body.get("tool_calls") else {}
    return {"role": role, "content": with_blocks(content), **calls}


def with_blocks(content: Any) -> Any:
    """Returns a message's content, decoded if it is a provider's blocks as JSON text."""
    blocks = decoded(content)
    if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict):
        return content if blocks[0].keys().isdisjoint(_BLOCK_KEYS) else blocks
    return content


def _scores(span: Span, attributes: Attributes) -> Iterator[Score]:
    for event in span.events or ():
        if event["name"] == EVALUATION_EVENT:
            yield evaluation_score(event, span.trace_id, span.span_id)


def evaluation_score(event: dict[str, Any], trace_id: str | None, span_id: str | None) -> Score:
    """An event outside any span names the model call that it rates by the response id."""
    recorded = event["attributes"]
    score = Score(
        trace_id=trace_id,
        span_id=span_id,
        call_id=None if span_id else text(recorded.get("gen_ai.response.id")),
        name=text(recorded.get("gen_ai.evaluation.name")) or "evaluation",
        reason=text(first(recorded, "gen_ai.evaluation.explanation", "error.type")),
        score_id=fields.content_key([span_id, event]),
        scored_us=event["time_us"],
        attributes=recorded,
    )
    score.set_value(*(recorded.get(f"gen_ai.evaluation.score.{key}") for key in ("value", "label")))
    return score


DIALECT = Dialect(
    prefixes=("gen_ai.",),
    kinds={"gen_ai.operation.name": _OPERATIONS},
    fields={
        "input": (*_INPUTS, "gen_ai.prompt", "gen_ai.tool.args"),
        "output": (*_OUTPUTS, "gen_ai.completion", "gen_ai.output"),
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "tool_name": ("gen_ai.tool.name",),
        "call_id": ("gen_ai.tool.call.id", "gen_ai.response.id"),
        "input_tokens": _usage("input_tokens", "prompt_tokens"),
        "output_tokens": _usage("output_tokens", "completion_tokens"),
        "cache_read_tokens": _usage(
            *("cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens"),
            *("input_tokens.cached", "details.cache_read_tokens"),
        ),
        "cache_write_tokens": _usage(
            *("cache_creation.input_tokens", "cache_creation_input_tokens"),
            *("cache_write.input_tokens", "cache_write_input_tokens", "cache_write_tokens"),
            *("input_tokens.cache_write", "details.cache_write_tokens"),
        ),
        "reasoning_tokens": _usage(
            "reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning"
        ),
        "cost_usd": (*_usage("cost"), "operation.cost"),
    },
    after=_after,
    scores=_scores,
    score_prefixes=(EVALUATION_EVENT,),
)
