"""The queries of `judge-align`: the clusters that it splits by, and its stored results."""

import os
from collections.abc import Sequence
from datetime import datetime

from ciagent.store.duckdb_helpers import Connection, insert_rows
from ciagent.store.journal import timestamp_now

_MIN_QUESTIONS = 10


def split_groups(db: Connection) -> dict[str, str]:
    """Return each answer's cluster by its id, or else its session, its question or the answer.

    Answers to one question stay together, so that an example cannot give away a held-out answer.
    If a dataset asks only a few questions, such as "Summarise this", they do not group answers.
    """
    query = r"""
        WITH named AS (
            SELECT trace_id, cluster, session_id,
                   if(count(DISTINCT question) OVER (PARTITION BY dataset, source) >= ?,
                      nullif(lower(trim(regexp_replace(question, '\s+', ' ', 'g'))), ''), NULL)
                       AS question
            FROM answers
        )
        SELECT trace_id,
               coalesce('c' || cluster, 's' || session_id, 'q' || question, 'i' || trace_id)
        FROM named
    """
    return dict(db.execute(query, [_MIN_QUESTIONS]).fetchall())


def count_held_out_uses(db: Connection, label_name: str | None, held_out: Sequence[str]) -> int:
    """Return how many stored alignments scored a candidate on any of these held-out clusters."""
    [(uses,)] = db.execute(
        "SELECT count(*) FROM data.alignments "
        "WHERE label_name IS NOT DISTINCT FROM ? AND list_has_any(held_out, ?::VARCHAR[])",
        [label_name, list(held_out)],
    ).fetchall()
    return int(uses)


def save_alignment(
    db: Connection, judge: str, label_name: str | None, held_out: Sequence[str], result: str
) -> None:
    row = {"alignment_id": os.urandom(6).hex(), "aligned_at": timestamp_now(), "judge": judge}
    details = {"label_name": label_name, "held_out": list(held_out), "result": result}
    insert_rows(db, "data.alignments", [row | details])


def alignment_rows(db: Connection) -> list[tuple[str, datetime, str]]:
    """Return the id, the time and the result of each alignment, newest first."""
    query = "SELECT alignment_id, aligned_at, result FROM alignments ORDER BY aligned_at DESC"
    return db.execute(query).fetchall()
