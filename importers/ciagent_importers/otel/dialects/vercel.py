"""The Vercel AI SDK, up to version 6."""

from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import first, listed, tags
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill

_WRAPPERS = ("generatetext", "streamtext", "generateobject", "streamobject")


def _reply(span: Span, attributes: Attributes) -> None:
    words = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
    calls = listed(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    if words or calls:
        fill(span, "output", {"role": "assistant", "content": words, "tool_calls": calls})
    span.tags = span.tags or tags(attributes.get("ai.telemetry.metadata.tags"))


DIALECT = Dialect(
    prefixes=("ai.operationId", "ai.toolCall."),
    kinds={
        "ai.operationId": {
            **{f"ai.{name}": SpanKind.CHAIN for name in (*_WRAPPERS, "embed", "embedmany")},
            **{
                f"ai.{name}.do{how}": SpanKind.LLM
                for name in _WRAPPERS
                for how in ("generate", "stream")
            },
            **{f"ai.{name}.doembed": SpanKind.EMBEDDING for name in ("embed", "embedmany")},
            "ai.toolcall": SpanKind.TOOL,
        }
    },
    before=_reply,
    fields={
        "input": ("ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "ai.toolCall.input"),
        "output": ("ai.toolCall.result", "ai.toolCall.output"),
        "tool_name": ("ai.toolCall.name",),
        "call_id": ("ai.toolCall.id", "ai.response.id"),
        "model": ("ai.response.model", "ai.model.id"),
        "input_tokens": ("ai.usage.promptTokens", "ai.usage.inputTokens"),
        "output_tokens": ("ai.usage.completionTokens", "ai.usage.outputTokens"),
        "cache_read_tokens": ("ai.usage.cachedInputTokens",),
        "reasoning_tokens": ("ai.usage.reasoningTokens",),
        "session_id": ("ai.telemetry.metadata.sessionId",),
    },
)
