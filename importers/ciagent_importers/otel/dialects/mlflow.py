"""MLflow Tracing. Its files and its OTLP exporter encode every attribute value as JSON text."""

from typing import Any

from ciagent.core.jsontext import decoded
from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin.fields import (
    add_tokens_missing_from_parts,
    count,
    first,
    mapping,
    set_tokens,
)
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill

_KINDS = {
    **dict.fromkeys(("llm", "chat_model"), SpanKind.LLM),
    **dict.fromkeys(("chain", "parser", "reranker", "memory", "workflow", "task"), SpanKind.CHAIN),
    "agent": SpanKind.AGENT,
    "tool": SpanKind.TOOL,
    "retriever": SpanKind.RETRIEVER,
    "embedding": SpanKind.EMBEDDING,
    "guardrail": SpanKind.GUARDRAIL,
    "evaluator": SpanKind.EVALUATOR,
}


def _read(span: Span, attributes: Attributes) -> None:
    span.kind = span.kind or _KINDS.get(str(_value(attributes, "mlflow.spanType")).lower())
    for name, key in (("input", "mlflow.spanInputs"), ("output", "mlflow.spanOutputs")):
        if attributes.get(key) != "null":
            fill(span, name, attributes.get(key))
    fill(span, "session_id", _value(attributes, "session.id"))
    fill(span, "model", _value(attributes, "mlflow.llm.model", "model"))
    fill(span, "cost_usd", mapping(attributes.get("mlflow.llm.cost")).get("total_cost"))
    if usage := mapping(attributes.get("mlflow.chat.tokenUsage")):
        set_tokens(span, usage.get("input_tokens"), usage.get("output_tokens"))
        span.cache_read_tokens = count(usage.get("cache_read_input_tokens"))
        span.cache_write_tokens = count(usage.get("cache_creation_input_tokens"))
        add_tokens_missing_from_parts(span, usage.get("total_tokens"))


def _value(attributes: Attributes, *keys: str) -> Any:
    value = decoded(first(attributes, *keys))
    return None if value == "null" else value


DIALECT = Dialect(prefixes=("mlflow.",), before=_read)
