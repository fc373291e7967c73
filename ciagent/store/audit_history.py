"""The audits that have been run."""

from collections.abc import Mapping

from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.runs import Row, query_rows


def add_audit(db: Connection, row: Mapping[str, object]) -> None:
    insert_rows(db, "data.audits", [row])


def audit_rows(db: Connection, id_prefix: str, limit: int | None) -> list[Row]:
    """The audits whose id starts with `id_prefix`, newest first and without their reports."""
    return query_rows(
        db,
        "SELECT * EXCLUDE (report) FROM data.audits WHERE starts_with(audit_id, ?) "
        "ORDER BY audited_at DESC, audit_id LIMIT ?",
        [id_prefix, limit],
    )


def audit_report(db: Connection, audit_id: str) -> str:
    query = "SELECT report FROM data.audits WHERE audit_id = ? LIMIT 1"
    [(report,)] = db.execute(query, [audit_id]).fetchall()
    return str(report)
