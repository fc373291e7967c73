"""One span for each model call, however many hooks and instrumentations saw it."""

import math
from collections import defaultdict

from ciagent.core.trace import Span, SpanKind

WIRE, LANGCHAIN = "ciagent.http", "ciagent.langchain"
"""The scopes of our own spans. Where two records differ, the wire is believed."""
_FILLED = (
    *("input", "output", "model", "call_id", "input_tokens", "output_tokens", "cost_usd"),
    *("cache_read_tokens", "cache_write_tokens", "reasoning_tokens", "events", "resource"),
)


def each_call_once(spans: list[Span]) -> list[Span]:
    """In start order. Empty if no span is of a known kind."""
    if not any(span.kind for span in spans):
        return []
    spans = sorted(spans, key=lambda span: span.started_us or 0)
    merged_into: dict[str | None, str] = {}
    for kept, *others in _records_by_call(spans):
        own_ids = {span.span_id for span in (kept, *others)}
        parents = (span.parent_id for span in (*others, kept))
        kept.parent_id = next((id_ for id_ in parents if id_ and id_ not in own_ids), None)
        for other in others:
            _fill(kept, other)
            merged_into[other.span_id] = kept.span_id
    spans = [span for span in spans if span.span_id not in merged_into]
    known = {span.span_id for span in spans}
    for span in spans:
        parent_id = merged_into.get(span.parent_id, span.parent_id)
        span.parent_id = parent_id if parent_id in known else None
    return spans


def _records_by_call(spans: list[Span]) -> list[list[Span]]:
    """No witness records a call twice, so those that overlap are paired off one to one."""
    calls = [span for span in spans if span.kind is SpanKind.LLM]
    wrappers = {span.parent_id for span in calls if span.scope not in (WIRE, LANGCHAIN)}
    witnesses: dict[str | None, list[Span]] = defaultdict(list, {WIRE: [], LANGCHAIN: []})
    for span in calls:
        if span.span_id not in wrappers:
            witnesses[span.scope].append(span)
    groups: list[list[Span]] = []
    for records in witnesses.values():
        unpaired = list(groups)
        for record in sorted(records, key=_end):
            candidates = [group for group in unpaired if _may_be_one(group[0], record)]
            if not candidates:
                groups.append([record])
                continue
            best = max(candidates, key=lambda group: _likeness(group[0], record))
            best.append(record)
            unpaired = [group for group in unpaired if group is not best]
    return groups


def _end(span: Span) -> float:
    return span.ended_us or math.inf


def _same_id(one: Span, other: Span) -> bool:
    return one.call_id is not None and one.call_id == other.call_id


def _may_be_one(one: Span, other: Span) -> bool:
    if (one.started_us or 0) > _end(other) or (other.started_us or 0) > _end(one):
        return False
    if _same_id(one, other) or one.parent_id == other.span_id or not other.model:
        return True
    # One may name the model as it was asked for, and the other as it answered.
    names = [name.lower() for name in (one.model, one.name) if name]
    return any(name in other.model.lower() or other.model.lower() in name for name in names)


def _likeness(one: Span, other: Span) -> tuple[bool, bool, bool, float]:
    usage = [(span.input_tokens, span.output_tokens) for span in (one, other)]
    return one.parent_id == other.span_id, _same_id(one, other), usage[0] == usage[1], -_end(one)


def _fill(kept: Span, other: Span) -> None:
    for name in _FILLED:
        if getattr(kept, name) is None:
            setattr(kept, name, getattr(other, name))
    # Checks find a call by its name, which is the user's to give, or by its model.
    if kept.scope == WIRE and kept.attributes and kept.name == kept.attributes.get("model"):
        kept.name = other.name or kept.name
    kept.attributes = (other.attributes or {}) | (kept.attributes or {}) or None
