"""The records that a rehearsal stores in addition to its run. Each is JSON text."""

from collections.abc import Sequence

from ciagent.store.duckdb_helpers import Connection
from ciagent.store.runs import replace_rows


def save_rehearsal(db: Connection, run_id: str, record: str) -> None:
    replace_rows(db, "rehearsals", run_id, [{"run_id": run_id, "record": record}])


def read_rehearsal(db: Connection, run_id: str) -> str | None:
    row = db.execute("SELECT record FROM data.rehearsals WHERE run_id = ?", [run_id]).fetchone()
    return row[0] if row else None


def span_attributes(db: Connection, name: str, trace_ids: Sequence[str]) -> dict[str, str]:
    """For each of these traces that has a span of this name, the span's attributes."""
    rows = db.execute(
        "SELECT trace_id, attributes FROM trace_attributes "
        "WHERE name = ? AND trace_id IN (SELECT unnest(?::VARCHAR[]))",
        [name, list(trace_ids)],
    )
    return dict(rows.fetchall())
