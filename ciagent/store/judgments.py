"""What the store already holds of the calls that are about to be made."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ciagent.store.connection import Store
from ciagent.store.sql import insert_rows, sql_literal

CallKey = tuple[str, str, int]
"""Answer, judge and repeat."""
ContentKey = tuple[str, str, int]
"""Content hash, judge and repeat."""

_REUSED_COLUMNS = ("verdict", "score", "reason", "reply", "attributes")


@dataclass(frozen=True)
class StoredCalls:
    answered: dict[CallKey, str] = field(default_factory=dict)
    """The hash of what the judge was shown."""
    failed: set[CallKey] = field(default_factory=set)
    by_content: dict[ContentKey, dict[str, Any]] = field(default_factory=dict)


def stored_calls(store: Store, judge_ids: Collection[str]) -> StoredCalls:
    stored = StoredCalls()
    if not judge_ids or not store.exists():
        return stored
    theirs = f"judge_id IN ({', '.join(map(sql_literal, judge_ids))})"
    with store.read() as db:
        judgments = db.execute(
            f"SELECT trace_id, judge_id, repeat, content_hash, {', '.join(_REUSED_COLUMNS)} "
            f"FROM data.judgments WHERE {theirs}"
        ).fetchall()
        failures = db.execute(f"SELECT trace_id, judge_id, repeat FROM failed_calls WHERE {theirs}")
        stored.failed.update(failures.fetchall())
    for trace_id, judge_id, repeat, content, *columns in judgments:
        stored.answered[trace_id, judge_id, repeat] = content
        said = dict(zip(_REUSED_COLUMNS, columns, strict=True))
        if said["verdict"] != "error":  # else one unreadable reply would spoil every later run
            stored.by_content[content, judge_id, repeat] = said
    return stored


def stored_verdicts(store: Store, keys: Collection[CallKey]) -> dict[CallKey, tuple[str, str]]:
    """The verdict and the reason of each of these calls that was made."""
    rows = [dict(zip(("trace_id", "judge_id", "repeat"), key, strict=True)) for key in keys]
    with store.read() as db:
        db.execute("CREATE TEMP TABLE wanted (trace_id VARCHAR, judge_id VARCHAR, repeat INTEGER)")
        insert_rows(db, "wanted", rows)
        found = db.execute(
            """SELECT trace_id, judge_id, repeat, verdict, coalesce(reason, '') FROM (
                   SELECT trace_id, judge_id, repeat, verdict, reason FROM data.judgments
                   UNION ALL SELECT trace_id, judge_id, repeat, 'error', reason FROM failed_calls
               ) SEMI JOIN wanted USING (trace_id, judge_id, repeat)"""
        ).fetchall()
    return {row[:3]: row[3:] for row in found}
