"""Records which period has been fetched from each service. All times here are in UTC."""

from datetime import UTC, datetime

from ciagent.store.duckdb_helpers import Connection


def pulled_period(db: Connection, feed: str) -> tuple[datetime, datetime] | None:
    row = db.execute("SELECT since, until FROM data.pulls WHERE feed = ?", [feed]).fetchone()
    return (row[0].replace(tzinfo=UTC), row[1].replace(tzinfo=UTC)) if row else None


def record_pull(db: Connection, feed: str, since: datetime, until: datetime) -> None:
    db.execute("DELETE FROM data.pulls WHERE feed = ?", [feed])
    db.execute("INSERT INTO data.pulls VALUES (?, ?, ?)", [feed, *_without_zone(since, until)])


def first_unfinished_start(
    db: Connection, source: str, since: datetime, until: datetime
) -> datetime | None:
    """Returns when the first span started that has not ended, or whose parent has not arrived."""
    [(start,)] = db.execute(
        """WITH recent AS (SELECT trace_id, span_id, parent_id, kind, started_at, ended_at
                           FROM data.spans WHERE source = ? AND started_at BETWEEN ? AND ?)
           SELECT min(started_at) FROM recent
           WHERE (ended_at IS NULL AND kind IN ('llm', 'agent', 'chain', 'tool', 'retriever'))
              OR (parent_id IS NOT NULL AND parent_id NOT IN (SELECT span_id FROM recent))""",
        [source, *_without_zone(since, until)],
    ).fetchall()
    return start.replace(tzinfo=UTC) if start else None


def _without_zone(*times: datetime) -> list[datetime]:
    return [time.replace(tzinfo=None) for time in times]
