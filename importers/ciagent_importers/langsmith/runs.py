"""Translates LangSmith's runs. A post and its patch give parts of one span, merged later."""

from collections.abc import Iterator
from typing import Any

from ciagent import CiagentError
from ciagent.importer import Span, SpanKind, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text

_KINDS = {
    "llm": SpanKind.LLM,
    "tool": SpanKind.TOOL,
    "retriever": SpanKind.RETRIEVER,
    "embedding": SpanKind.EMBEDDING,
    **dict.fromkeys(("chain", "prompt", "parser"), SpanKind.CHAIN),
}
# The top-level `session_id` is the project, not the conversation.
_THREAD_KEYS = ("session_id", "thread_id", "conversation_id")


def is_run(record: dict[str, Any]) -> bool:
    return (
        "run_type" in record
        or "dotted_order" in record
        or record.get("operation") in ("post", "patch")
        or ("id" in record and ("parent_run_id" in record or "parent_run_ids" in record))
    )


def run_spans(run: dict[str, Any], parent: Span | None = None) -> Iterator[Translated]:
    span = _span(run, parent)
    yield span
    if children := listed(run.get("child_runs")):
        yield from translate_each(children, lambda child: run_spans(child, span), "a LangSmith run")


def _span(run: dict[str, Any], parent: Span | None) -> Span:
    # dotted_order is <time>Z<id> for each run from the root down to this one.
    order = [part.partition("Z") for part in (text(run.get("dotted_order")) or "").split(".")]
    path = [part[2] for part in order if part[2]]
    run_id = text(first(run, "id", "run_id")) or (path[-1] if path else None)
    if run_id is None:
        raise CiagentError("a LangSmith run has no id", hint="Export `id` or `dotted_order` too.")
    ancestors = path[:-1] or list(map(str, listed(run.get("parent_run_ids"))))
    parent_id = text(run.get("parent_run_id")) or (ancestors[-1] if ancestors else None)
    parent_id = parent_id or (parent.span_id if parent else None)
    trace_id = text(run.get("trace_id")) or (parent.trace_id if parent else None)
    trace_id = trace_id or (ancestors[0] if ancestors else None)

    extra = mapping(run.get("extra"))
    metadata = mapping(extra.get("metadata")) | mapping(run.get("metadata"))
    outputs = mapping(run.get("outputs"))
    span = Span(
        trace_id=trace_id or parent_id or run_id,
        trace_by_parent=trace_id is None and parent_id is not None,
        span_id=run_id,
        parent_id=parent_id,
        kind=_KINDS.get(str(run.get("run_type")).lower()),
        name=text(run.get("name")),
        started_us=fields.microseconds(
            run.get("start_time") or (path and order[-1][0] and _time(order[-1][0]))
        ),
        ended_us=fields.microseconds(run.get("end_time")),
        input=mapping(run.get("inputs")) or None,
        output=outputs or None,
        attributes=fields.without(run, "inputs", "outputs", "child_runs", "operation"),
        session_id=text(first(run, "thread_id") or first(metadata, *_THREAD_KEYS)),
        tags=fields.tags(run.get("tags")),
        error=text(run.get("error")),
        model=text(metadata.get("ls_model_name") or _invoked_model(extra)),
        cost_usd=_cost(run),
    )
    if str(run.get("status")).lower() == "error":
        span.error = span.error or "error"
    if span.kind is SpanKind.CHAIN:
        child_ids = first(run, "child_run_ids", "direct_child_run_ids")
        span.has_children = child_ids is None or bool(listed(child_ids))
    if span.kind in (SpanKind.LLM, None):
        fields.set_provider_usage(
            span, _reported_usage(outputs) or mapping(metadata.get("usage_metadata"))
        )
    # The server's own count. On a parent it is its children's sum, which the store leaves out.
    fields.set_tokens(span, run.get("prompt_tokens"), run.get("completion_tokens"))
    if run.get("prompt_tokens"):
        _set_token_details(span, run)
        fields.add_tokens_missing_from_parts(span, run.get("total_tokens"))
    return span


def _set_token_details(span: Span, run: dict[str, Any]) -> None:
    """The v2 API puts the counts under `raw`."""
    given, made = (mapping(run.get(f"{part}_token_details")) for part in ("prompt", "completion"))
    given, made = mapping(given.get("raw")) or given, mapping(made.get("raw")) or made
    span.cache_read_tokens = span.cache_read_tokens or fields.count(given.get("cache_read"))
    span.cache_write_tokens = span.cache_write_tokens or fields.count(given.get("cache_creation"))
    span.reasoning_tokens = span.reasoning_tokens or fields.count(made.get("reasoning"))


def _time(stamp: str) -> str:
    """Converts a time such as 20260214T235927524920 to ISO text."""
    return f"{stamp[:15]}.{stamp[15:] or 0}"


def _invoked_model(extra: dict[str, Any]) -> Any:
    return first(mapping(extra.get("invocation_params")), "model", "model_name")


def _cost(run: dict[str, Any]) -> float | None:
    given, made = fields.number(run.get("prompt_cost")), fields.number(run.get("completion_cost"))
    return fields.number(run.get("total_cost")) or (given or 0) + (made or 0) or None


def _reported_usage(outputs: dict[str, Any]) -> dict[str, Any]:
    generation: Any = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    message = mapping(mapping(generation).get("message"))
    return mapping(
        outputs.get("usage_metadata")
        or (mapping(message.get("kwargs")) or message).get("usage_metadata")
        or first(mapping(outputs.get("llm_output")), "token_usage", "usage")
        or outputs.get("usage")
    )
