"""The rows behind staging: failures, what became of them, and imported traces to promote."""

from collections.abc import Iterable

from ciagent.core.times import utc_now
from ciagent.store.duckdb_helpers import Connection, insert_rows, sql_literal
from ciagent.store.runs import Row, query_rows

MAX_EARLIER_TURNS = 50


def failures(db: Connection) -> list[Row]:
    """Every failure that was ever staged, with the class that its own run gave it.

    `reasons` lists each failed check with its turn. `failed_checks` says what those checks
    expected, which stays the same when an answer or a judge's reason is worded differently.
    """
    return query_rows(
        db,
        """FROM data.failures JOIN data.triage USING (run_id, case_id) LEFT JOIN (
            SELECT stage_id,
                   list((list_position(trace_ids, trace_id), reason) ORDER BY position) AS reasons,
                   list(DISTINCT concat_ws(chr(0), check_name, cause,
                                           coalesce(expected, cause, reason))) AS failed_checks
            FROM data.failures JOIN data.outcomes USING (run_id, case_id, run, status)
            GROUP BY stage_id
        ) USING (stage_id)""",
    )


def marks(db: Connection) -> list[Row]:
    """All marks, the earliest first. A `verified` mark includes the class that its run found."""
    return query_rows(
        db,
        "FROM data.stage_marks LEFT JOIN data.triage ON run_id = verified_by ORDER BY marked_at",
    )


def add_marks(
    db: Connection, stage_ids: Iterable[str], mark: str, verified_by: str | None = None
) -> None:
    row = {"marked_at": utc_now(), "mark": mark}
    rows = [row | {"stage_id": key, "verified_by": verified_by} for key in stage_ids]
    insert_rows(db, "data.stage_marks", rows)


def attempt_with_case(db: Connection, run_id: str, case_id: str, run: str) -> Row:
    place = ", ".join(map(sql_literal, (run_id, case_id, run)))
    return query_rows(
        db,
        "FROM data.attempts JOIN data.cases USING (run_id, case_id) "
        f"WHERE (run_id, case_id, run) = ({place})",
    )[0]


def traces_starting(db: Connection, start: str) -> list[str]:
    """The trace with this id, or else a few whose ids start with it."""
    rows = db.execute(
        "SELECT trace_id FROM data.traces WHERE starts_with(trace_id, ?) AND source <> 'mock' "
        "ORDER BY len(trace_id), trace_id LIMIT 5",
        [start],
    ).fetchall()
    return [start] if (start,) in rows else [trace_id for (trace_id,) in rows]


def conversation_up_to(db: Connection, trace_id: str) -> list[tuple[str, str]]:
    """The id and source of each turn of this trace's session, up to and including this one."""
    return db.execute(
        f"""SELECT other.trace_id, other.source FROM data.traces other
            JOIN (FROM data.traces WHERE trace_id = ?) own
              ON other.trace_id = own.trace_id
              OR (other.session_id = own.session_id AND other.started_at < own.started_at
                  AND trim(other.question) <> '' AND other.answer IS NOT NULL)
            ORDER BY other.started_at DESC LIMIT {MAX_EARLIER_TURNS + 1}""",
        [trace_id],
    ).fetchall()[::-1]


def contradicted_facts(db: Connection, trace_id: str) -> list[tuple[str, str | None]]:
    """The right values, with their sources, where `mine-checks --traces` found wrong ones."""
    return db.execute(
        "SELECT DISTINCT expected, source FROM data.outcomes WHERE trace_id = ? "
        "AND origin = 'screen' AND cause = 'contradicted' AND expected IS NOT NULL ORDER BY ALL",
        [trace_id],
    ).fetchall()
