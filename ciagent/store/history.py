"""The history of an agent's runs."""

from datetime import datetime

from ciagent.store.duckdb_helpers import Connection

PastRow = tuple[str, datetime, list[tuple[int, int]], int, float | None]


def past_runs(db: Connection, run_id: str, limit: int) -> list[PastRow]:
    """The real runs of the same agent and command up to this one, the oldest first.

    Each has its id, its start, each case's passes and scored attempts, the number of attempts, and
    the mean cost of those without a fault. That is unknown if the cost of any of their turns is.
    A rehearsal's controls and failovers are left out, as they are from its own pass rate.
    """
    return db.execute(
        """
        WITH alike AS (
            SELECT run_id, command, started_at FROM data.runs
            JOIN (SELECT command, name, started_at AS until FROM data.runs
                  WHERE run_id = $1 AND NOT mock) USING (command, name)
            WHERE started_at <= until AND ended_at IS NOT NULL AND NOT mock
              AND (rescored_from IS NULL OR run_id = $1)
            ORDER BY started_at DESC LIMIT $2
        ), made AS (
            FROM data.attempts JOIN alike USING (run_id)
            WHERE NOT (command = 'rehearse' AND regexp_matches(case_id, '/(control|failover .+)$'))
        ), by_case AS (
            SELECT run_id, count(*) AS attempts, count(*) FILTER (fault_kind IS NULL) AS answered,
                   (count(*) FILTER (status IN ('pass', 'warn')),
                    count(*) FILTER (status IN ('pass', 'warn', 'fail'))) AS tries
            FROM made GROUP BY run_id, case_id
        ), costs AS (
            SELECT run_id, if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost
            FROM (SELECT run_id, unnest(trace_ids) AS trace_id FROM made WHERE fault_kind IS NULL)
            LEFT JOIN data.traces USING (trace_id) GROUP BY run_id
        )
        SELECT run_id, started_at, list(tries), sum(attempts), min(cost) / sum(answered)
        FROM alike JOIN by_case USING (run_id) LEFT JOIN costs USING (run_id)
        GROUP BY run_id, started_at ORDER BY started_at
    """,
        [run_id, limit],
    ).fetchall()
