"""Reads Langfuse's types, usage and cost, from its exports and its OpenTelemetry spans."""

from typing import Any

from ciagent.importer import Span, SpanKind
from ciagent.ingest.plugin import fields

KINDS = {
    "generation": SpanKind.LLM,
    "embedding": SpanKind.EMBEDDING,
    "tool": SpanKind.TOOL,
    "retriever": SpanKind.RETRIEVER,
    "agent": SpanKind.AGENT,
    "chain": SpanKind.CHAIN,
    "evaluator": SpanKind.EVALUATOR,
    "guardrail": SpanKind.GUARDRAIL,
}


def set_usage(span: Span, usage: dict[str, Any]) -> None:
    """Langfuse's buckets are meant to be disjoint, but some writers repeat a part in its whole."""
    if "input" not in usage and "output" not in usage:
        fields.set_provider_usage(span, usage)
        return
    buckets = {name: fields.count(value) or 0 for name, value in usage.items()}
    given, made, total = buckets.pop("input", 0), buckets.pop("output", 0), buckets.pop("total", 0)
    if not buckets:
        fields.set_tokens(span, given, made)
        fields.add_tokens_missing_from_parts(span, total)
        return

    def within(*marks: str) -> int:
        return sum(n for name, n in buckets.items() if any(mark in name for mark in marks))

    extra_input = within("input", "prompt", "cache")
    extra_output = within("output", "completion", "reasoning", "thought")
    if total and total < given + made + extra_input + extra_output:
        # The total says which of the extra buckets are really extra.
        spare = total - given - made
        extra_input, extra_output = (
            extra_input if spare == extra_input else 0,
            extra_output if spare == extra_output and spare != extra_input else 0,
        )
    fields.set_tokens(span, given + extra_input, made + extra_output)
    span.cache_write_tokens = within("cache_creation", "cache_write") or None
    span.cache_read_tokens = within("cache_read", "cached") or None
    span.reasoning_tokens = within("reasoning", "thought") or None
    if total > given + made + sum(buckets.values()):
        span.output_tokens = (
            (span.output_tokens or 0) + total - given - made - sum(buckets.values())
        )


def set_cost(span: Span, details: dict[str, Any], total: Any = None) -> None:
    """Langfuse writes 0 for a model whose price it does not know."""
    span.cost_usd = fields.number(details.get("total")) or fields.number(total) or None
    if details and span.cost_usd is None:
        parts = (fields.number(cost) or 0 for name, cost in details.items() if name != "total")
        span.cost_usd = sum(parts) or None
