"""Reads stored traces as the `Turn` objects that checks and judges work on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ciagent.core.context import ContextDocument, DocumentOrigin, history_from_column
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import read_reply, read_tool_results, read_tool_traffic
from ciagent.core.trace import TRACED_TOOLS, Span, SpanKind
from ciagent.core.turn import ToolUse, Turn
from ciagent.store.duckdb_helpers import Connection

_TRACE_FIELDS = (
    *("trace_id", "question", "answer", "context", "llm_calls", "input_tokens", "output_tokens"),
    *("cost_usd", "duration_ms", "model", "error"),
)
_SPAN_FIELDS = {
    **{name: name for name in ("trace_id", "span_id", "parent_id", "kind", "name", "error")},
    **{name: name for name in ("tool_name", "call_id", "model", "input_tokens", "output_tokens")},
    **{name: name for name in ("cost_usd", "attributes", "requested_tools", "context")},
    "started_us": "epoch_us(started_at)",
    "ended_us": "epoch_us(ended_at)",
    "input": "coalesce(input, json_extract_string(attributes, input_pointer))",
    "output": "coalesce(output, json_extract_string(attributes, output_pointer))",
}


def read_turns(db: Connection, trace_ids: Iterable[str], *, steps: bool = True) -> dict[str, Turn]:
    """Returns the traces that are stored, by id. Without `steps`, tools have only their names."""
    db.execute(
        "CREATE OR REPLACE TEMP TABLE wanted_traces AS "
        "SELECT unnest(?::JSON::VARCHAR[]) AS trace_id",
        [json_text(list(trace_ids))],
    )
    spans = _spans(db) if steps else {}
    traced_tools = _traced_tools(db) if steps else {}
    turns = {}
    for names, tool_span_ids, marks, history, *totals in db.execute(
        "SELECT tools, tool_span_ids, document_marks, "
        f"coalesce(history, session_history), {', '.join(_TRACE_FIELDS)} "
        "FROM data.traces SEMI JOIN wanted_traces USING (trace_id)"
    ).fetchall():
        fields = dict(zip(_TRACE_FIELDS, totals, strict=True))
        own = tuple(spans.get(totals[0], ()))
        tools = None if names is None else _tools(names, tool_span_ids or (), own)
        turns[totals[0]] = Turn(
            **fields,
            tools=tools,
            spans=own,
            documents=_documents(fields["context"], marks),
            history=history_from_column(history),
            traced_tools=traced_tools.get(totals[0]),
        )
    return turns


def _documents(context: str | None, marks: list[Any] | None) -> tuple[ContextDocument, ...]:
    """Cuts the context in Python, because DuckDB's `substr` is slow on long non-ASCII text."""
    if not context:
        return ()
    return tuple(
        ContextDocument(
            context[mark["start"] : mark["start"] + mark["length"]],
            mark["source"],
            DocumentOrigin(mark["origin"]),
        )
        for mark in marks or ()
    ) or (ContextDocument(context),)


def _traced_tools(db: Connection) -> dict[str, frozenset[str]]:
    rows = db.execute(
        "SELECT trace_id, json_extract(attributes, ?) AS names FROM data.spans "
        "SEMI JOIN wanted_traces USING (trace_id) WHERE kind = 'trace' AND names IS NOT NULL",
        [f"/{TRACED_TOOLS}"],
    ).fetchall()
    return {trace_id: frozenset(decoded(names)) for trace_id, names in rows}


def _spans(db: Connection) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    for row in db.execute(
        f"SELECT {', '.join(_SPAN_FIELDS.values())} FROM data.spans "
        "SEMI JOIN wanted_traces USING (trace_id) WHERE kind IS DISTINCT FROM 'trace' "
        "ORDER BY if(bool_and(started_at IS NOT NULL) OVER (PARTITION BY trace_id), started_at, "
        "NULL), position"
    ).fetchall():
        span = Span(**dict(zip(_SPAN_FIELDS, row, strict=True)))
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
        arguments, result = span.input, span.output
        if span.call_id and arguments is None:
            arguments = _requested_arguments(spans, place, span.call_id)
        if result is None:
            result = _reported_result(spans, place, span.call_id)
        name = span.tool_name or span.name or ""
        yield ToolUse(name, decoded(arguments), decoded(result), span.error, span.attributes)
    elif (reply := read_reply(span.output)) and reply.requested_tools == span.requested_tools:
        for request in reply.requests:
            result = _reported_result(spans, place, request.call_id)
            yield ToolUse(request.name, decoded(request.arguments), decoded(result))
    else:
        yield from map(ToolUse, span.requested_tools or ())


def _requested_arguments(spans: Sequence[Span], place: int, call_id: str) -> Any:
    """Finds a call's arguments in the nearest earlier reply, or in the messages of an agent."""
    for earlier in reversed(spans[:place]):
        if earlier.kind is SpanKind.LLM and (reply := read_reply(earlier.output)):
            for request in reply.requests:
                if request.call_id == call_id:
                    return request.arguments
    return _in_agent_messages(spans, call_id)[0]


def _reported_result(spans: Sequence[Span], place: int, call_id: str | None) -> Any:
    """Finds a call's result in the nearest later prompt, because some servers reuse call ids."""
    if not call_id:
        return None
    for later in spans[place + 1 :]:
        if later.kind is SpanKind.LLM and call_id in (results := read_tool_results(later.input)):
            return results[call_id]
    return _in_agent_messages(spans, call_id)[1]


def _in_agent_messages(spans: Sequence[Span], call_id: str) -> tuple[Any, Any]:
    """Some SDKs record no model calls, and list all messages on the agent's span instead."""
    arguments: dict[str, Any] = {}
    results: dict[str, Any] = {}
    for span in spans:
        if span.kind is SpanKind.AGENT:
            for messages in (span.input, span.output):
                found_arguments, found_results = read_tool_traffic(messages)
                arguments, results = found_arguments | arguments, found_results | results
    return arguments.get(call_id), results.get(call_id)
