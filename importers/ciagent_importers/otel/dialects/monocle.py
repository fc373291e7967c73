"""Monocle, which keeps content and usage in events."""

from typing import Any

from ciagent.core.jsontext import decoded
from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import first, set_provider_usage
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill


def _events(span: Span, attributes: Attributes) -> None:
    for event in span.events or ():
        body = event["attributes"]
        if event["name"] == "metadata":
            set_provider_usage(span, body)
        elif event["name"] in ("data.input", "data.output"):
            content = first(body, "input", "query", "response")
            if span.kind is SpanKind.LLM and content:
                content = [
                    _message(entry)
                    for entry in (content if isinstance(content, list) else [content])
                ]
            fill(span, event["name"].removeprefix("data."), content)


def _message(entry: Any) -> Any:
    """Monocle writes each message as the JSON object {role: text}."""
    body = decoded(entry)
    if isinstance(body, dict) and len(body) == 1:
        [(role, content)] = body.items()
        return {"role": role, "content": content}
    return entry


DIALECT = Dialect(
    prefixes=("monocle_apptrace.",),
    kinds={
        "span.type": {
            **dict.fromkeys(("inference", "inference.framework"), SpanKind.LLM),
            **dict.fromkeys(
                ("agentic.invocation", "agentic.request", "agentic.turn"), SpanKind.AGENT
            ),
            "agentic.tool.invocation": SpanKind.TOOL,
            "retrieval": SpanKind.RETRIEVER,
        }
    },
    before=_events,
    fields={"tool_name": ("entity.1.name",), "model": ("entity.2.name",)},
)
