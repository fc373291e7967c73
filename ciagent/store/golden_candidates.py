"""Finds the stored traces from which goldens can be made."""

from dataclasses import dataclass

import duckdb

from ciagent.store.duckdb_helpers import Connection
from ciagent.store.runs import LIVE_SOURCE, MOCK_SOURCE
from ciagent.store.sql_condition import condition_error, refuse_outside_reads

# A wrong answer stays wrong in every trace that repeats it for the same question and context.
_CANDIDATES = """
    WITH verdicts AS (
        SELECT trace_id, 'it is labelled wrong' AS problem FROM labels
        WHERE about_answer AND label = 'fail' AND NOT stale
        UNION ALL
        SELECT trace_id, 'screening found it wrong: ' || left(reason, 300) FROM outcomes
        WHERE origin = 'screen' AND status = 'fail' AND NOT stale
    ), wrong AS (
        SELECT md5(concat_ws(chr(0), question, answer, context)) AS content, min(problem) AS problem
        FROM verdicts JOIN data.traces USING (trace_id) GROUP BY content
    ), rated AS (
        SELECT trace_id, started_at, coalesce(trim(question), '') AS asked,
            CASE WHEN asked = '' THEN 'the trace holds no question'
                 WHEN error IS NOT NULL THEN 'the trace ended in an error: ' || left(error, 200)
                 WHEN coalesce(trim(answer), '') = '' THEN 'the trace holds no answer'
                 ELSE problem END AS obstacle,
            coalesce(history, session_history, '[]') <> '[]'
                OR trace_id IN (SELECT trace_id FROM conversations WHERE turn > 1) AS has_history,
            trace_id IN (SELECT trace_id FROM data.screened) AS is_screened
        FROM data.traces SEMI JOIN matching USING (trace_id)
        LEFT JOIN wrong ON content = md5(concat_ws(chr(0), question, answer, context))
    ), best AS (
        SELECT *, count(*) OVER same_question AS times_asked FROM rated
        WINDOW same_question AS (PARTITION BY coalesce(nullif(lower(asked), ''), trace_id))
        QUALIFY row_number() OVER (
            same_question ORDER BY obstacle IS NOT NULL, has_history, started_at DESC, trace_id) = 1
    )
    SELECT trace_id, asked, times_asked, obstacle, has_history, is_screened, count(*) OVER ()
    FROM best
    ORDER BY if($by_frequency, times_asked, 0) DESC, obstacle IS NOT NULL, has_history,
             started_at DESC, trace_id
    LIMIT $limit
"""


@dataclass(frozen=True, slots=True)
class GoldenCandidate:
    """The best trace for one question: the latest that has no obstacle and no earlier turns."""

    trace_id: str
    question: str
    times_asked: int
    obstacle: str | None
    """Why the trace should not become a golden."""
    has_history: bool
    is_screened: bool


def golden_candidates(
    db: Connection, where: str | None, limit: int, *, whole_store: bool, by_frequency: bool
) -> tuple[list[GoldenCandidate], int]:
    """Return up to `limit` candidates, and the number of different questions that match.

    Without `whole_store`, only the traces of the import that is in progress are considered.
    """
    if whole_store:
        traces = db.table("data.traces").filter(
            duckdb.ColumnExpression("source").isnotin(
                *map(duckdb.ConstantExpression, (LIVE_SOURCE, MOCK_SOURCE))
            )
        )
    else:
        traces = db.sql("FROM data.traces WHERE trace_id IN (SELECT trace_id FROM trace_changes)")
    try:
        if where:
            refuse_outside_reads(db, where)
        (traces.filter(where) if where else traces).query(
            "selected", "CREATE OR REPLACE TEMP TABLE matching AS SELECT trace_id FROM selected"
        )
    except duckdb.Error as error:
        raise condition_error(str(error)) from None
    rows = db.execute(_CANDIDATES, {"by_frequency": by_frequency, "limit": limit}).fetchall()
    return [GoldenCandidate(*row[:-1]) for row in rows], rows[0][-1] if rows else 0
