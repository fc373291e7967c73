"""The rows of runs, cases, attempts and their outcomes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ciagent.store.duckdb_helpers import Connection, insert_rows

Row = dict[str, Any]
_Rows = Sequence[Mapping[str, object]]

LIVE_SOURCE = "live"
MOCK_SOURCE = "mock"
RECENT_RUNS = 5
_MIN_ATTEMPTS_FOR_MEDIAN = 3


def query_rows(db: Connection, query: str, parameters: Sequence[object] = ()) -> list[Row]:
    found = db.execute(query, parameters)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def list_runs(db: Connection) -> list[Row]:
    """All runs, the latest first."""
    return query_rows(db, "FROM data.runs ORDER BY started_at DESC, run_id")


def rows_of(db: Connection, table: str, run_id: str) -> list[Row]:
    """A run's `cases`, `attempts` or `outcomes`."""
    order = "" if table == "attempts" else "ORDER BY position"
    return query_rows(db, f"FROM data.{table} WHERE run_id = ? {order}", [run_id])


def replace_rows(db: Connection, table: str, run_id: str, rows: _Rows) -> None:
    db.execute(f"DELETE FROM data.{table} WHERE run_id = ?", [run_id])
    insert_rows(db, f"data.{table}", rows)


def add_attempts(db: Connection, rows: _Rows) -> None:
    """Appends the attempts that the store does not have yet."""
    db.execute("CREATE OR REPLACE TEMP TABLE arriving AS FROM data.attempts LIMIT 0")
    insert_rows(db, "arriving", rows)
    db.execute(
        "INSERT INTO data.attempts SELECT DISTINCT ON (run_id, case_id, run) * "
        "FROM arriving ANTI JOIN data.attempts USING (run_id, case_id, run)"
    )


def record_spending(db: Connection, run_id: str, spent_usd: float) -> None:
    query = "UPDATE data.runs SET spent_usd = greatest(spent_usd, ?) WHERE run_id = ?"
    db.execute(query, [spent_usd, run_id])


def _recent(condition: str) -> str:
    """The latest real runs of the same agent and command, up to the run `$1`."""
    return f"""(
        SELECT run_id, other.gate, other.runs FROM data.runs other
        JOIN (SELECT command, name, started_at AS until FROM data.runs
              WHERE run_id = $1) USING (command, name)
        WHERE started_at <= until AND ended_at IS NOT NULL AND NOT mock AND rescored_from IS NULL
          AND {condition}
        ORDER BY started_at DESC LIMIT {RECENT_RUNS}
    )"""


def recent_usage(db: Connection, run_id: str) -> Iterable[tuple[str, float | None, float | None]]:
    """Each case's median cost and tokens in the runs before this one, where there are enough."""
    enough = f"count(*) >= {_MIN_ATTEMPTS_FOR_MEDIAN}"
    return db.execute(
        f"""
        SELECT case_id, median(cost_usd), median(input_tokens + output_tokens)
        FROM attempts SEMI JOIN {_recent("run_id <> $1")} USING (run_id)
        JOIN traces USING (trace_id) WHERE fault IS NULL GROUP BY case_id HAVING {enough}
    """,
        [run_id],
    ).fetchall()


def narrow_passes(db: Connection, run_id: str) -> Iterable[tuple[str, int, int]]:
    """For each case, in how many recent runs it met its quorum exactly, and in how many it ran."""
    with_slack = "(gate ->> 'quorum')::INTEGER < runs"
    return db.execute(
        f"""
        SELECT case_id, count(*) FILTER (narrow), count(*) FROM (
            SELECT case_id,
                   count(*) FILTER (status IN ('pass', 'warn')) = min(gate ->> 'quorum')::INTEGER
                   AND bool_or(status = 'fail') AS narrow
            FROM data.attempts JOIN {_recent(with_slack)} USING (run_id)
            GROUP BY run_id, case_id
        ) GROUP BY case_id
    """,
        [run_id],
    ).fetchall()
