"""The answers that were drawn to be labelled, and the labels that are given in the UI."""

from datetime import UTC, datetime

from ciagent.core.outcome import Status
from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.runs import Row, query_rows

_FROM_THE_UI = '{"source":"ui"}'
_MAX_WAITING = 500
_MAX_UNDONE = 50


def drawn_ids(db: Connection) -> list[str]:
    rows = db.execute("SELECT DISTINCT trace_id FROM draws WHERE drawn").fetchall()
    return [trace_id for (trace_id,) in rows]


def label_queue(db: Connection, dataset: str, name: str, rater: str) -> list[Row]:
    """The rater's latest labels, and then the drawn answers that have none.

    Neither the order nor any column tells how an answer was judged, or why it was drawn.
    """
    query = f"""
        WITH current AS (
            FROM labels WHERE about_answer AND name = ? AND NOT stale AND criterion IS NULL
        ), votes AS (
            SELECT trace_id, count(*) FILTER (label = 'pass') = count(*) FILTER (label = 'fail')
                   AS undecided
            FROM current GROUP BY trace_id
        ), own AS (
            SELECT trace_id, label, labelled_at FROM current
            WHERE rater = ? AND attributes::VARCHAR = ?
        ), drawn AS (
            SELECT trace_id, question, answer, context, reference, label, labelled_at, undecided
            FROM answers SEMI JOIN (FROM draws WHERE drawn) USING (trace_id)
            LEFT JOIN votes USING (trace_id) LEFT JOIN own USING (trace_id)
            WHERE coalesce(dataset, source) = ?
        )
        SELECT * EXCLUDE (labelled_at, undecided) FROM (
            (FROM drawn WHERE label IS NOT NULL ORDER BY labelled_at DESC LIMIT {_MAX_UNDONE})
            UNION ALL
            (FROM drawn WHERE label IS NULL AND undecided IS NOT FALSE
             ORDER BY md5(trace_id) LIMIT {_MAX_WAITING})
        ) ORDER BY labelled_at NULLS LAST, md5(trace_id)
    """
    return query_rows(db, query, [name, rater, _FROM_THE_UI, dataset])


def set_label(db: Connection, trace_id: str, name: str, rater: str, label: Status | None) -> None:
    """Store the rater's label. None removes a label that they gave in the UI."""
    db.execute(
        "DELETE FROM data.labels WHERE trace_id = ? AND name = ? AND rater = ? "
        "AND span_id IS NULL AND criterion IS NULL AND (? OR attributes::VARCHAR = ?)",
        [trace_id, name, rater, label is not None, _FROM_THE_UI],
    )
    if label:
        row = {"trace_id": trace_id, "name": name, "rater": rater, "label": label.value}
        now = datetime.now(UTC).replace(tzinfo=None)
        insert_rows(db, "data.labels", [row | {"labelled_at": now, "attributes": _FROM_THE_UI}])
