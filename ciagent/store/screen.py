"""The screen's queries: which answers need screening, and what was found in them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ciagent.core.outcome import Outcome, Status
from ciagent.store.correctness_labels import find_agreed_labels
from ciagent.store.duckdb_helpers import Connection, insert_rows

_EARLIER_TURNS = 10
# `simulate` also stores outcomes with the origin 'screen', under another check name.
_OWN_OUTCOME = "origin = 'screen' AND check_name = 'facts'"
_ANSWERS = "data.traces WHERE source <> 'mock' AND trim(answer) <> ''"
_INPUTS_HASH = """hash($settings, question, answer, context, document_marks, retrieval_empty,
                       coalesce(history, session_history), len(tools) > 0)"""
_TO_SCREEN = f"""
    SELECT trace_id, md5(answer) AS answer_hash, {_INPUTS_HASH} AS inputs_hash, question, answer,
           data.documents_in(context, document_marks) AS documents,
           coalesce(history, session_history)::JSON AS history,
           coalesce(retrieval_empty, false) AS retrieval_empty,
           coalesce(len(tools) > 0, false) AS used_tools, session_id IS NOT NULL AS in_session
    FROM {_ANSWERS} AND trace_id IN (FROM pending)
"""
_AS_FILE = "(FORMAT json, COMPRESSION zstd)"


def find_pending(db: Connection, settings: str) -> int:
    """Count the answers that are new or changed, and list them for this connection's queries.

    `settings` identifies the knowledge base and the rules. When it changes, every answer is new.
    """
    db.execute("SET memory_limit = '400MB'")
    db.execute(
        f"""CREATE TEMP TABLE pending AS
            SELECT trace_id FROM (SELECT trace_id, {_INPUTS_HASH} AS inputs_hash FROM {_ANSWERS})
            ANTI JOIN data.screened USING (trace_id, inputs_hash)""",
        {"settings": settings},
    )
    return int(db.execute("SELECT count(*) FROM pending").fetchall()[0][0])


def write_pending(db: Connection, settings: str, path: Path) -> None:
    """Write the pending answers as JSON lines, so that they are screened with the store closed."""
    db.execute("SET preserve_insertion_order = false")
    db.execute(
        f"COPY ({_TO_SCREEN}) TO $path {_AS_FILE}", {"settings": settings, "path": str(path)}
    )


def write_with_earlier_context(
    db: Connection, settings: str, trace_ids: Sequence[str], path: Path
) -> None:
    """Like `write_pending`, for these answers and with what their sessions retrieved before."""
    db.execute("CREATE TEMP TABLE pending AS SELECT unnest(?::VARCHAR[]) AS trace_id", [trace_ids])
    db.execute(
        f"""COPY (
                WITH turns AS (
                    SELECT trace_id, list(trace_id) OVER (
                        PARTITION BY session_id ORDER BY started_at, trace_id
                        ROWS BETWEEN {_EARLIER_TURNS} PRECEDING AND 1 PRECEDING) AS before
                    FROM data.traces WHERE session_id IS NOT NULL
                    QUALIFY trace_id IN (FROM pending)
                ), earlier AS (
                    SELECT turn.trace_id, list(context ORDER BY started_at) AS earlier_context
                    FROM (SELECT trace_id, unnest(before) AS earlier_id FROM turns) turn
                    JOIN data.traces t ON t.trace_id = earlier_id
                    WHERE context <> '' GROUP BY ALL
                )
                FROM ({_TO_SCREEN}) LEFT JOIN earlier USING (trace_id)
            ) TO $path {_AS_FILE}""",
        {"settings": settings, "path": str(path)},
    )


def count_unchanged(db: Connection) -> tuple[Counter[str], int]:
    """Count the stored results of the answers that are not pending.

    Also returns how many of those answers had nothing to be compared with.
    """
    rows = db.execute(f"""
        SELECT result, count(*), count(*) FILTER (signals IS NULL) FROM data.screened
        WHERE trace_id IN (SELECT trace_id FROM {_ANSWERS}) AND trace_id NOT IN (FROM pending)
        GROUP BY result
    """).fetchall()
    return Counter({result: size for result, size, _ in rows}), sum(row[2] for row in rows)


def has_verdicts(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM judgments LIMIT 1").fetchall())


def unchanged_failures(db: Connection, limit: int) -> list[tuple[str, str | None, str, Outcome]]:
    """Return the trace id, question, answer and outcome of failures that are not pending."""
    rows = db.execute(
        f"""SELECT trace_id, question, answer, check_name, reason, cause, expected, found, o.source
            FROM (FROM data.outcomes WHERE {_OWN_OUTCOME} AND status = 'fail') o
            JOIN (FROM {_ANSWERS}) USING (trace_id) WHERE trace_id NOT IN (FROM pending)
            ORDER BY cause, trace_id, reason LIMIT ?""",
        [limit],
    ).fetchall()
    return [(row[0], row[1], row[2], Outcome(row[3], Status.FAIL, *row[4:])) for row in rows]


def replace_results(
    db: Connection, screened: Sequence[Mapping[str, Any]], outcomes: Sequence[Mapping[str, Any]]
) -> None:
    """Store rows of `data.screened` and their outcomes, in place of those answers' old ones."""
    db.execute("CREATE OR REPLACE TEMP TABLE arriving AS FROM data.screened LIMIT 0")
    insert_rows(db, "arriving", screened)
    replaced = "trace_id IN (SELECT trace_id FROM arriving)"
    db.execute(f"DELETE FROM data.outcomes WHERE {_OWN_OUTCOME} AND {replaced}")
    db.execute(f"DELETE FROM data.screened WHERE {replaced}")
    db.execute("INSERT INTO data.screened FROM arriving")
    insert_rows(db, "data.outcomes", outcomes)


def labelled_signals(db: Connection) -> list[tuple[list[float], bool]]:
    """Return the risk signals of each answer whose raters agree, and whether they failed it."""
    find_agreed_labels(db)
    return db.execute("""
        SELECT signals, is_wrong FROM data.screened JOIN agreed_labels USING (trace_id)
        WHERE signals IS NOT NULL ORDER BY trace_id
    """).fetchall()


def update_risk(db: Connection, weights: Sequence[float]) -> None:
    score = "list_dot_product(signals, $1::DOUBLE[])"
    db.execute(
        f"UPDATE data.screened SET risk = {score} "
        f"WHERE len(signals) = len($1::DOUBLE[]) AND risk IS DISTINCT FROM {score}",
        [list(weights)],
    )


def riskiest_unflagged(db: Connection, limit: int) -> list[tuple[str, str | None, str, float]]:
    """Return the trace id, question, answer and risk score of the most suspect other answers."""
    return db.execute(
        """SELECT trace_id, question, answer, risk FROM (
               FROM data.screened WHERE result IN ('supported', 'unchecked') AND risk IS NOT NULL
               ORDER BY risk DESC, trace_id LIMIT ?
           ) JOIN data.traces USING (trace_id) ORDER BY risk DESC, trace_id""",
        [limit],
    ).fetchall()
