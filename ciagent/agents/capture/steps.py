"""Turns the steps that the hooks recorded into spans."""

from collections.abc import Sequence
from typing import Any

from ciagent.agents.capture.merge import merge_duplicates
from ciagent.agents.capture.recording import HTTP, OTEL, RawStep
from ciagent.agents.otlp import translated
from ciagent.agents.payloads import model_call, set_offered_tools
from ciagent.core.messages import read_reply
from ciagent.core.secrets import without_secrets
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.fields import count, mapping, text

_SETTINGS = ("model", "temperature", "top_p", "max_tokens", "max_completion_tokens", "stream")


def spans_of_steps(steps: Sequence[RawStep]) -> list[Span] | None:
    """Returns None if a worker that is still running used a tool, which makes tool use unknown."""
    spans: list[Span] = []
    for step in steps:
        if not step["left_running"]:
            spans += _spans_of(step)
        elif any(map(_involves_a_tool, _spans_of(step))):
            return None
    return merge_duplicates(spans)


def _spans_of(step: RawStep) -> list[Span]:
    if step["source"] == OTEL:
        return translated({"spans": [step["record"]]})
    if step["source"] == HTTP:
        return [_http_span(step)]
    fields = {name: step[name] for name in Span.__struct_fields__ if name in step}
    fields["kind"] = SpanKind(step["kind"])
    span = Span(**fields, trace_id="", scope=step["source"])
    if span.kind is SpanKind.LLM:
        _read_langchain_message(span, mapping(span.output))
        set_offered_tools(span, step)
    return [span]


def _http_span(step: RawStep) -> Span:
    request = step["request"]
    span = model_call(step["span_id"], request, step["response"])
    span.parent_id, span.scope = step["parent_id"], HTTP
    span.started_us, span.ended_us = step["started_us"], step["ended_us"]
    span.error = without_secrets(": ".join(filter(None, (step["failure"], span.error)))) or None
    settings = {key: request[key] for key in _SETTINGS if request.get(key) is not None}
    span.attributes = (span.attributes or {}) | settings | {"server.address": step["host"]}
    return span


def _read_langchain_message(span: Span, message: dict[str, Any]) -> None:
    span.call_id = text(mapping(message.get("response_metadata")).get("id"))
    usage = mapping(message.get("usage_metadata"))
    cache = mapping(usage.get("input_token_details"))
    span.input_tokens = count(usage.get("input_tokens"))
    span.output_tokens = count(usage.get("output_tokens"))
    span.cache_read_tokens = count(cache.get("cache_read"))
    span.cache_write_tokens = count(cache.get("cache_creation"))


def _involves_a_tool(span: Span) -> bool:
    reply = read_reply(span.output) if span.kind is SpanKind.LLM else None
    return span.kind is SpanKind.TOOL or bool(reply and reply.requests)
