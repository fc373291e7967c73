"""The rows that `simulate` and `evaluate` read and write, beyond those of any run."""

from collections.abc import Collection, Mapping, Sequence

from ciagent.core.jsontext import json_text
from ciagent.store.audit import GOLDEN_SOURCE, RESULTS_SOURCE
from ciagent.store.connection import Store
from ciagent.store.judgments import CallKey
from ciagent.store.runs import LIVE_SOURCE
from ciagent.store.sql import Connection, insert_rows, sql_literal

SIMULATION_SOURCE = "simulation"
_DATASET = "coalesce(dataset, source)"


def _among(column: str, values: Collection[str]) -> str:
    return f"{column} IN (SELECT unnest({sql_literal(json_text(list(values)))}::JSON::VARCHAR[]))"


def _of_run(run_id: str) -> str:
    attempts = f"data.attempts WHERE run_id = {sql_literal(run_id)}"
    return f"trace_id IN (SELECT unnest(trace_ids) FROM {attempts})"


def stored_replies(
    store: Store, keys: Collection[CallKey]
) -> dict[CallKey, tuple[str | None, str | None]]:
    """The judge's words and the reason beside them, for each of these calls that was made."""
    with store.read() as db:
        rows = db.execute(f"""
            FROM (SELECT trace_id, judge_id, repeat, reply, reason FROM data.judgments
                  UNION ALL SELECT trace_id, judge_id, repeat, NULL, reason FROM failed_calls)
            WHERE {_among("trace_id", {key[0] for key in keys})}
        """).fetchall()
    return {row[:3]: row[3:] for row in rows if row[:3] in keys}


def read_details(db: Connection, run_id: str) -> str | None:
    query = f"SELECT details FROM data.simulations WHERE run_id = {sql_literal(run_id)}"
    return next((str(details) for (details,) in db.execute(query).fetchall()), None)


def set_notes(db: Connection, run_id: str, notes: Sequence[str]) -> None:
    listed = f"{sql_literal(json_text(notes))}::JSON::VARCHAR[]"
    db.execute(f"UPDATE data.runs SET notes = {listed} WHERE run_id = {sql_literal(run_id)}")


def datasets_of(db: Connection, run_id: str) -> list[str]:
    rows = db.execute(f"""
        SELECT DISTINCT {_DATASET} FROM answers WHERE {_of_run(run_id)} ORDER BY 1
    """).fetchall()
    return [name for (name,) in rows]


def replace_screening(
    db: Connection, run_id: str, check: str, rows: Sequence[Mapping[str, object]]
) -> None:
    """Outcomes for an audit to hold judges against. Those of another screen stand."""
    db.execute(f"""
        DELETE FROM data.outcomes
        WHERE origin = 'screen' AND check_name = {sql_literal(check)} AND {_of_run(run_id)}
    """)
    db.execute("CREATE OR REPLACE TEMP TABLE arriving AS FROM data.outcomes LIMIT 0")
    insert_rows(db, "arriving", rows)
    db.execute(
        "INSERT INTO data.outcomes FROM arriving "
        "ANTI JOIN (FROM data.outcomes WHERE origin = 'screen') USING (trace_id)"
    )


def stored_conversations(
    db: Connection, datasets: Collection[str] | None, most: int | None = None
) -> list[tuple[str, list[str]]]:
    """Each conversation's id and traces; a trace outside any session is one of its own.

    Without `datasets`, all that were imported. With `most`, a sample that is the same each time.
    """
    imported = "NOT " + _among(
        "source", (LIVE_SOURCE, GOLDEN_SOURCE, RESULTS_SOURCE, SIMULATION_SOURCE)
    )
    return db.execute(f"""
        SELECT conversation, trace_ids FROM (
            SELECT coalesce(session_id, trace_id) AS conversation, min(started_at) AS began,
                   list(trace_id ORDER BY started_at, length(trace_id), trace_id) AS trace_ids
            FROM answers
            WHERE {imported if datasets is None else _among(_DATASET, datasets)}
            GROUP BY 1 HAVING count(question) > 0 OR count(answer) > 0
            {f"ORDER BY md5(conversation) LIMIT {int(most)}" if most else ""}
        ) ORDER BY began, conversation
    """).fetchall()
