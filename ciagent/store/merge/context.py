"""Finds documents and history in spans that are already in the store.

An import finds them while it translates. This module is for the two cases where it cannot: a
prompt that arrives as separate log records, and a store that an earlier format version wrote.
"""

from collections.abc import Iterator
from typing import Any

from ciagent.core.documents import documents_in_attributes
from ciagent.core.jsontext import decoded
from ciagent.core.span_content import find_content
from ciagent.core.trace import Span, SpanKind
from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.merge.scripts import run_script

_SPANS_PER_BATCH = 250_000
_SPANS_PER_READ = 4096
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def trace_batches(db: Connection, which: str) -> Iterator[bool]:
    """Points `rebuilt` and `members` at one batch of traces after another, to limit memory.

    `which` is a condition on `trace_changes`. Yields whether the batch has spans without ids.
    """
    run_script(db, "share_traces", which=which, size=_SPANS_PER_BATCH)
    for share, by_time in db.sql(
        "SELECT share, bool_or(parent_by_time) FROM all_members GROUP BY 1 ORDER BY 1"
    ).fetchall():
        db.execute(
            f"CREATE OR REPLACE TEMP VIEW rebuilt AS FROM all_rebuilt WHERE share = {share}; "
            f"CREATE OR REPLACE TEMP VIEW members AS FROM all_members WHERE share = {share}"
        )
        yield bool(by_time)


def add_session_history(db: Connection) -> None:
    """Updates the history that comes from the session, for the sessions of `trace_changes`."""
    db.execute(
        """CREATE OR REPLACE TEMP TABLE changed_sessions AS
           SELECT DISTINCT session_id FROM data.traces
           SEMI JOIN (FROM trace_changes WHERE change <> 'already_stored') USING (trace_id)
           WHERE session_id IS NOT NULL"""
    )
    if db.table("changed_sessions").limit(1).fetchall():
        run_script(db, "session_history")


def read_merged_events(db: Connection) -> None:
    """Reads the prompts of the spans in `merged` whose messages came as separate log records."""
    _fill_spans(
        db,
        """SELECT s.rowid FROM data.spans s SEMI JOIN (
               FROM merged WHERE events IS NOT NULL AND input IS NULL AND input_pointer IS NULL
           ) USING (trace_id, span_id)""",
    )


def add_context_to_stored_traces(db: Connection) -> None:
    """Adds documents, history and the release. Questions, answers and totals stay as they are."""
    _fill_spans(db, "SELECT rowid FROM data.spans")
    db.execute(
        """CREATE OR REPLACE TEMP TABLE trace_changes AS
           SELECT trace_id, count(*) AS spans, 'updated' AS change, min(rowid) AS seq
           FROM data.spans GROUP BY trace_id"""
    )
    for _ in trace_batches(db, "true"):
        for script in ("build_tree", "choose_texts", "find_context", "update_context"):
            run_script(db, script)
    add_session_history(db)
    db.execute("DROP TABLE trace_changes")


def _fill_spans(db: Connection, rowids_query: str) -> None:
    rowids = sorted(rowid for (rowid,) in db.sql(rowids_query).fetchall())
    if not rowids:
        return
    db.execute(
        """CREATE OR REPLACE TEMP TABLE span_contents (node BIGINT, release VARCHAR,
               history VARCHAR, context_marks VARCHAR, prompt_documents VARCHAR)"""
    )
    for start in range(0, len(rowids), _SPANS_PER_READ):
        batch = rowids[start : start + _SPANS_PER_READ]
        rows = db.execute(
            """SELECT rowid, context, kind, name, parent_id, resource, attributes, events,
                      coalesce(input, json_extract_string(attributes, input_pointer)),
                      coalesce(output, json_extract_string(attributes, output_pointer))
               FROM data.spans
               WHERE rowid BETWEEN ? AND ? AND rowid IN (SELECT unnest(?::JSON::BIGINT[]))""",
            [batch[0], batch[-1], str(batch)],
        ).fetchall()
        insert_rows(db, "span_contents", [found for row in rows if (found := _content(*row))])
    db.execute(
        """UPDATE data.spans SET release = coalesce(spans.release, found.release),
               history = found.history, prompt_documents = found.prompt_documents,
               context_marks = found.context_marks
           FROM span_contents found WHERE spans.rowid = node"""
    )


def _content(
    node: int, context: str | None, kind: str | None, name: str, parent_id: str, *texts: Any
) -> dict[str, object] | None:
    resource, attributes, events, given, returned = texts
    span = Span(
        trace_id="",
        span_id="",
        parent_id=parent_id,
        kind=SpanKind(kind) if kind else None,
        name=name,
        resource=decoded(resource),
        attributes=decoded(attributes),
        events=[decoded(event) for event in events or ()],
        output=returned,
    )
    span.input = given if given is not None else _messages(span.events or []) or None
    if span.kind is SpanKind.RETRIEVER:
        span.documents = documents_in_attributes(span.attributes or {}) or None
    try:
        content = find_content(span)
    except RecursionError:
        return None
    columns = {
        "history": content.history,
        "prompt_documents": content.prompt_documents,
        # The marks fit only the text that they were measured on.
        "context_marks": content.context_marks if span.context == context else None,
    }
    if not (content.release or any(columns.values())):
        return None
    texts_by_column = {name: value.decode() if value else None for name, value in columns.items()}
    return {"node": node, "release": content.release, **texts_by_column}


def _messages(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    in_order = sorted(events, key=lambda event: event.get("time_us") or 0)
    return [
        {**(event.get("attributes") or {}), "role": _MESSAGE_EVENTS[event["name"]]}
        for event in in_order
        if event.get("name") in _MESSAGE_EVENTS
    ]
