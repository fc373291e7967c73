"""Logfire, and pydantic-ai's agent and tool spans. Its model spans use GenAI keys."""

from ciagent.core.damaged_text import is_placeholder
from ciagent.core.jsontext import decoded
from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import first, listed, mapping, set_provider_usage, text
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill
from ciagent_importers.otel.dialects.genai import read_events

_HISTORY = ("pydantic_ai.all_messages", "all_messages_events")


def _before(span: Span, attributes: Attributes) -> None:
    if span.kind is None and not attributes.keys().isdisjoint(("final_result", *_HISTORY)):
        span.kind = SpanKind.AGENT
    if "final_result" in attributes:
        result = decoded(attributes["final_result"])
        if not (isinstance(result, str) and is_placeholder(result)):
            span.answer = text(result)
    # Earlier releases kept their GenAI events in an attribute.
    if events := listed(first(attributes, "events", "all_messages_events")):
        read_events(
            span, [{"name": e.get("event.name"), "attributes": e} for e in map(mapping, events)]
        )
    if request := mapping(attributes.get("request_data")):  # Logfire's own OpenAI and Anthropic
        span.kind = span.kind or (SpanKind.LLM if "messages" in request else None)
        fill(span, "model", request.get("model"))
        set_provider_usage(span, mapping(mapping(attributes.get("response_data")).get("usage")))


DIALECT = Dialect(
    prefixes=("logfire.", "pydantic_ai.", "final_result", "all_messages_events", "tool_arguments"),
    before=_before,
    fields={
        "input": (
            "gen_ai.input.messages",
            "pydantic_ai.all_messages",
            "tool_arguments",
            "request_data",
        ),
        "output": ("gen_ai.output.messages", "final_result", "tool_response", "response_data"),
        "model": ("model_name",),
        "input_tokens": ("gen_ai.aggregated_usage.input_tokens",),
        "output_tokens": ("gen_ai.aggregated_usage.output_tokens",),
    },
)
