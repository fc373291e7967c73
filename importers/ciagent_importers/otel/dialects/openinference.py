"""OpenInference (Arize Phoenix)."""

import re
from collections.abc import Iterator
from typing import Any

from ciagent.core.documents import documents_in_attributes
from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text
from ciagent_importers.otel.dialects.dialect import Attributes, Dialect, fill, unflatten

# The numbered messages leave out Anthropic's document blocks.
_DOCUMENT_BLOCK = re.compile(r'"type": ?"(?:document|search_result)"')
_SCORE_LISTS = ("evaluations", "annotations")


def _before(span: Span, attributes: Attributes) -> None:
    """The numbered messages are better than the `value` fields, which may be Python reprs."""
    request = attributes.get("input.value")
    if span.kind is SpanKind.LLM and isinstance(request, str) and _DOCUMENT_BLOCK.search(request):
        fill(span, "input", request if mapping(request) else None)
    for name in ("input", "output"):
        entries = unflatten(attributes, f"llm.{name}_messages")
        fill(span, name, [_message(mapping(entry).get("message")) for entry in entries] or None)
    if span.kind is SpanKind.RETRIEVER:
        span.documents = documents_in_attributes(attributes) or None
    span.tags = span.tags or fields.tags(attributes.get("tag.tags"))


def _message(flattened: Any) -> dict[str, Any]:
    message = mapping(flattened)
    parts = [mapping(entry).get("message_content") for entry in listed(message.get("contents"))]
    calls = [mapping(entry).get("tool_call") for entry in listed(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name})
    return message | fields.without(
        {
            "role": "tool" if message.get("tool_call_id") else message.get("role") or "assistant",
            "contents": parts or None,
            "tool_calls": calls or None,
        }
    )


def _scores(span: Span, attributes: Attributes) -> Iterator[Score]:
    for plural in _SCORE_LISTS:
        entries = unflatten(attributes, plural) or listed(attributes.get(plural))
        for place, entry in enumerate(map(mapping, entries)):
            evaluation = mapping(entry.get(plural[:-1])) or entry
            score = Score(
                trace_id=span.trace_id,
                span_id=span.span_id,
                name=text(evaluation.get("name")) or plural[:-1],
                human=str(evaluation.get("annotator_kind")).upper() == "HUMAN",
                rater=text(evaluation.get("identifier")),
                reason=text(evaluation.get("explanation")),
                score_id=f"{span.span_id}:{plural}:{place}",
                attributes=evaluation,
            )
            score.set_value(first(evaluation, "score"), first(evaluation, "label"))
            direction = first(evaluation, "direction") or mapping(evaluation.get("metadata")).get(
                "direction"
            )
            score.lower_is_better = {"minimize": True, "maximize": False}.get(str(direction))
            yield score


DIALECT = Dialect(
    prefixes=(
        *("openinference.", "llm.token_count.", "llm.input_messages.", "llm.output_messages."),
        *("input.value", "output.value", "evaluations", "annotations"),
    ),
    kinds={
        "openinference.span.kind": {
            **{kind.value: kind for kind in SpanKind if kind not in ("trace", "message")},
            **dict.fromkeys(("reranker", "prompt"), SpanKind.CHAIN),
        }
    },
    before=_before,
    fields={
        "input": ("input.value",),
        "output": ("output.value",),
        "tool_name": ("tool.name",),
        "call_id": ("tool.id", "tool_call.id"),
        "model": ("llm.model_name", "embedding.model_name"),
        "input_tokens": ("llm.token_count.prompt",),
        "output_tokens": ("llm.token_count.completion",),
        "cache_read_tokens": ("llm.token_count.prompt_details.cache_read",),
        "cache_write_tokens": ("llm.token_count.prompt_details.cache_write",),
        "reasoning_tokens": ("llm.token_count.completion_details.reasoning",),
        "cost_usd": ("llm.cost.total",),
    },
    scores=_scores,
    score_prefixes=_SCORE_LISTS,
)
