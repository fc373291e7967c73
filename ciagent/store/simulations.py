"""The rows that `simulate` and `evaluate` read and write, beyond those of any run."""

from collections.abc import Collection, Mapping, Sequence

from ciagent.store.audit import GOLDEN_SOURCE, RESULTS_SOURCE
from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.runs import LIVE_SOURCE

SIMULATION_SOURCE = "simulation"
_DATASET = "coalesce(dataset, source)"
_IN_RUN = "trace_id IN (SELECT unnest(trace_ids) FROM data.attempts WHERE run_id = $run_id)"


def read_details(db: Connection, run_id: str) -> str | None:
    rows = db.execute("SELECT details FROM data.simulations WHERE run_id = ?", [run_id]).fetchall()
    return str(rows[0][0]) if rows else None


def set_notes(db: Connection, run_id: str, notes: Sequence[str]) -> None:
    db.execute("UPDATE data.runs SET notes = ? WHERE run_id = ?", [list(notes), run_id])


def datasets_of(db: Connection, run_id: str) -> list[str]:
    query = f"SELECT DISTINCT {_DATASET} FROM answers WHERE {_IN_RUN} ORDER BY 1"
    return [name for (name,) in db.execute(query, {"run_id": run_id}).fetchall()]


def replace_screening(
    db: Connection, run_id: str, check: str, rows: Sequence[Mapping[str, object]]
) -> None:
    """Replace the outcomes of one check on the run's answers. An audit compares judges to them."""
    db.execute(
        f"DELETE FROM data.outcomes WHERE origin = 'screen' AND check_name = $name AND {_IN_RUN}",
        {"name": check, "run_id": run_id},
    )
    insert_rows(db, "data.outcomes", rows)


def stored_conversations(
    db: Connection, datasets: Collection[str] | None, limit: int | None = None
) -> list[tuple[str, list[str]]]:
    """Return each conversation's id and traces. A trace with no session is its own conversation.

    Without `datasets`, all imported ones are read. `limit` takes the same sample each time.
    """
    if datasets is None:
        chosen = "source NOT IN (SELECT unnest($names))"
        names = [LIVE_SOURCE, GOLDEN_SOURCE, RESULTS_SOURCE, SIMULATION_SOURCE]
    else:
        chosen, names = f"{_DATASET} IN (SELECT unnest($names))", list(datasets)
    query = f"""
        SELECT conversation, trace_ids FROM (
            SELECT coalesce(session_id, trace_id) AS conversation, min(started_at) AS began,
                   list(trace_id ORDER BY started_at, length(trace_id), trace_id) AS trace_ids
            FROM answers WHERE {chosen}
            GROUP BY 1 HAVING count(question) > 0 OR count(answer) > 0
            ORDER BY md5(conversation) LIMIT $max_rows
        ) ORDER BY began, conversation
    """
    return db.execute(query, {"names": names, "max_rows": limit or None}).fetchall()
