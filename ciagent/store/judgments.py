"""Reads and updates the stored results of calls to live judges."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ciagent.store.connection import Store
from ciagent.store.duckdb_helpers import insert_rows

_RESULT_COLUMNS = ("verdict", "score", "category", "reason", "reply", "attributes")


class CallKey(NamedTuple):
    """Identifies one stored judgment. The fields are columns of `data.judgments`."""

    trace_id: str
    span_id: str | None
    judge_id: str
    swapped: bool | None
    repeat: int


@dataclass(frozen=True, slots=True)
class StoredJudgment:
    content_hash: str
    """The hash of what the judge was shown."""
    columns: dict[str, Any]


@dataclass(frozen=True)
class StoredCalls:
    answered: dict[CallKey, StoredJudgment] = field(default_factory=dict)
    failed: dict[CallKey, str] = field(default_factory=dict)
    """The reason for each call that has only failed so far."""


def stored_calls(store: Store, judge_ids: Collection[str]) -> StoredCalls:
    if not judge_ids or not store.exists():
        return StoredCalls()
    key, width = ", ".join(CallKey._fields), len(CallKey._fields)
    theirs = "judge_id IN (SELECT unnest(?))"
    with store.read() as db:
        judgments = db.execute(
            f"SELECT {key}, content_hash, {', '.join(_RESULT_COLUMNS)} "
            f"FROM data.judgments WHERE {theirs}",
            [list(judge_ids)],
        ).fetchall()
        failures = db.execute(
            f"SELECT {key}, arg_max(reason, failed_at) FROM data.failed_calls "
            f"WHERE {theirs} GROUP BY ALL",
            [list(judge_ids)],
        ).fetchall()
    answered = {
        CallKey(*row[:width]): StoredJudgment(
            row[width], dict(zip(_RESULT_COLUMNS, row[width + 1 :], strict=True))
        )
        for row in judgments
    }
    failed = {CallKey(*row[:width]): row[width] for row in failures}
    return StoredCalls(answered, {key: why for key, why in failed.items() if key not in answered})


def set_aside(store: Store, outdated: Collection[CallKey]) -> None:
    """Detach judgments from answers whose text has changed, so that they can be judged again.

    They were paid for, so they are kept under the id `TRACE#CONTENT_HASH`, which no trace has.
    """
    same_key = " AND ".join(f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in CallKey._fields)
    with store.write() as db:
        db.execute(
            "CREATE OR REPLACE TEMP TABLE outdated AS "
            f"SELECT {', '.join(CallKey._fields)} FROM data.judgments LIMIT 0"
        )
        insert_rows(db, "outdated", [key._asdict() for key in outdated])
        db.execute(f"""
            CREATE OR REPLACE TEMP TABLE detached AS
            SELECT a.* REPLACE (a.trace_id || '#' || a.content_hash AS trace_id)
            FROM data.judgments a SEMI JOIN outdated b ON {same_key};
            DELETE FROM data.judgments a USING outdated b WHERE {same_key};
            INSERT INTO data.judgments
            SELECT a.* FROM detached a ANTI JOIN data.judgments b ON {same_key}
        """)
