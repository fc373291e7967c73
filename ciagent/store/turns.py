"""Stored traces as checks see them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ciagent.core.context import documents_from_column, history_from_column
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import read_reply, read_tool_results
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import ToolUse, Turn
from ciagent.store.sql import Connection, sql_literal

_TOTALS = (
    *("trace_id", "question", "answer", "context", "llm_calls", "input_tokens", "output_tokens"),
    *("cost_usd", "duration_ms", "model", "error"),
)
_STEP = {
    **{name: name for name in ("trace_id", "span_id", "parent_id", "kind", "name", "error")},
    **{name: name for name in ("tool_name", "call_id", "model", "input_tokens", "output_tokens")},
    **{name: name for name in ("cost_usd", "attributes", "requested_tools", "context")},
    "started_us": "epoch_us(started_at)",
    "ended_us": "epoch_us(ended_at)",
    "input": "coalesce(input, json_extract_string(attributes, input_pointer))",
    "output": "coalesce(output, json_extract_string(attributes, output_pointer))",
}


def read_turns(db: Connection, trace_ids: Iterable[str], *, steps: bool = True) -> dict[str, Turn]:
    """Those of these traces that are stored. Without `steps`, tools have their names only."""
    wanted = sql_literal(json_text(list(trace_ids)))
    db.execute(
        "CREATE OR REPLACE TEMP TABLE wanted_traces AS "
        f"SELECT unnest({wanted}::JSON::VARCHAR[]) AS trace_id"
    )
    spans = _spans(db) if steps else {}
    turns = {}
    for names, tool_span_ids, documents, history, *totals in db.execute(
        "SELECT tools, tool_span_ids, data.documents_in(context, document_marks), "
        f"coalesce(history, session_history), {', '.join(_TOTALS)} "
        "FROM data.traces SEMI JOIN wanted_traces USING (trace_id)"
    ).fetchall():
        own = tuple(spans.get(totals[0], ()))
        tools = None if names is None else _tools(names, tool_span_ids or (), own)
        turns[totals[0]] = Turn(
            **dict(zip(_TOTALS, totals, strict=True)),
            tools=tools,
            spans=own,
            documents=documents_from_column(documents),
            history=history_from_column(history),
        )
    return turns


def _spans(db: Connection) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    for row in db.execute(
        f"SELECT {', '.join(_STEP.values())} FROM data.spans "
        "SEMI JOIN wanted_traces USING (trace_id) WHERE kind IS DISTINCT FROM 'trace' "
        "ORDER BY if(bool_and(started_at IS NOT NULL) OVER (PARTITION BY trace_id), started_at, "
        "NULL), position"
    ).fetchall():
        span = Span(**dict(zip(_STEP, row, strict=True)))
        span.kind = SpanKind(span.kind) if span.kind else None
        span.attributes = decoded(span.attributes)
        spans[span.trace_id].append(span)
    return spans


def _tools(names: list[str], span_ids: Sequence[str], spans: Sequence[Span]) -> tuple[ToolUse, ...]:
    """`names` decides what was used; the spans add arguments and results where they have them."""
    places = {span.span_id: place for place, span in enumerate(spans)}
    details = [
        use for span_id in span_ids if span_id in places for use in _uses(spans, places[span_id])
    ]
    if [use.name for use in details] == names:
        return tuple(details)
    return tuple(ToolUse(name) for name in names)


def _uses(spans: Sequence[Span], place: int) -> Iterator[ToolUse]:
    span = spans[place]
    if span.kind is SpanKind.TOOL:
        result = _told(spans, place, span.call_id) if span.output is None else span.output
        name = span.tool_name or span.name or ""
        yield ToolUse(name, decoded(span.input), decoded(result), span.error, span.attributes)
    elif (reply := read_reply(span.output)) and reply.requested_tools == span.requested_tools:
        for request in reply.requests:
            result = _told(spans, place, request.call_id)
            yield ToolUse(request.name, decoded(request.arguments), decoded(result))
    else:
        yield from map(ToolUse, span.requested_tools or ())


def _told(spans: Sequence[Span], place: int, call_id: str | None) -> Any:
    """What a later prompt says that this call returned. Some servers reuse ids: the next counts."""
    for later in spans[place + 1 :] if call_id else ():
        if later.kind is SpanKind.LLM and call_id in (results := read_tool_results(later.input)):
            return results[call_id]
    return None
