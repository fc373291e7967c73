"""OpenLLMetry (Traceloop). Its newer releases use GenAI keys; older ones number their messages."""

from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import tags
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill, unflatten
from ciagent_importers.otel.dialects.genai import with_blocks


def _messages(span: Span, attributes: Attributes) -> None:
    for name, prefix, role in (("input", "prompt", "user"), ("output", "completion", "assistant")):
        if getattr(span, name) is None:
            found = unflatten(attributes, f"gen_ai.{prefix}") or unflatten(
                attributes, f"llm.{prefix}s"
            )
            messages = [
                {
                    **message,
                    "role": message.get("role") or role,
                    "content": with_blocks(message.get("content")),
                }
                for message in found
                if isinstance(message, dict)
            ]
            fill(span, name, messages or None)
    span.tags = span.tags or tags(attributes.get("traceloop.association.properties.tags"))


DIALECT = Dialect(
    prefixes=("traceloop.", "llm.request.type", "gen_ai.prompt.", "gen_ai.completion."),
    kinds={
        "llm.request.type": {
            "chat": SpanKind.LLM,
            "completion": SpanKind.LLM,
            "embedding": SpanKind.EMBEDDING,
        },
        "traceloop.span.kind": {
            "workflow": SpanKind.CHAIN,
            "task": SpanKind.CHAIN,
            "agent": SpanKind.AGENT,
            "tool": SpanKind.TOOL,
        },
    },
    before=_messages,
    fields={
        "input": ("traceloop.entity.input",),
        "output": ("traceloop.entity.output",),
        "tool_name": ("traceloop.entity.name",),
        "reasoning_tokens": ("llm.usage.reasoning_tokens",),
        "session_id": tuple(
            f"traceloop.association.properties.{name}" for name in ("session_id", "thread_id")
        ),
    },
)
