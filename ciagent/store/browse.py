"""The queries behind pages: lists of traces and runs, and what is known of given traces."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ciagent.core.outcome import Outcome, Status
from ciagent.store.duckdb_helpers import Connection
from ciagent.store.runs import Row, query_rows

_DATASET = "coalesce(dataset, source)"
_TEXT = "lower(concat_ws(chr(1), question, answer, trace_id, session_id, error))"
TROUBLES = {
    "error": "error IS NOT NULL",
    "check": """trace_id IN (
        SELECT trace_id FROM outcomes WHERE status = 'fail' AND NOT by_judge AND NOT stale)""",
    "label": """trace_id IN (
        SELECT trace_id FROM labels WHERE about_answer AND NOT stale
        GROUP BY trace_id, name, criterion
        HAVING count(*) FILTER (label = 'fail') > count(*) FILTER (label = 'pass'))""",
}
ORDERS = {
    "newest": "started_at DESC",
    "oldest": "started_at",
    "slowest": "duration_ms DESC",
    "costliest": "cost_usd DESC",
}
_MAX_CHOICES = 200


@dataclass(frozen=True)
class TraceSearch:
    """A search for traces. An empty field matches every trace."""

    terms: Sequence[str] = ()
    """Words and phrases, all of which must occur. A space in a phrase matches any white space."""
    dataset: str = ""
    model: str = ""
    tool: str = ""
    trouble: str = ""
    """A key of `TROUBLES`."""
    among: Collection[str] | None = None
    """The ids of traces that match as well as those with the `trouble`, or alone without one."""
    order: str = "newest"


def find_traces(
    db: Connection, search: TraceSearch, start: int, limit: int
) -> tuple[int, list[Row]]:
    """The number of matching traces, and one page of them."""
    words = [word for term in search.terms for word in term.split()]
    tests = [(f"contains({_TEXT}, lower(?))", word) for word in words]
    phrases = [term.split() for term in search.terms if " " in term]
    patterns = (r"[\s\pZ]+".join(map(re.escape, phrase)) for phrase in phrases)
    tests += [(f"regexp_matches({_TEXT}, ?, 'i')", pattern) for pattern in patterns]
    tests += [(f"{_DATASET} = ?", search.dataset), ("model = ?", search.model)]
    tests += [("list_contains(tools, ?)", search.tool)]
    given = [(test, value) for test, value in tests if value]
    trouble = TROUBLES.get(search.trouble, "true" if search.among is None else "false")
    given += [
        (
            f"({trouble} OR trace_id IN (SELECT unnest(?::JSON::VARCHAR[])))",
            json.dumps(list(search.among or ())),
        )
    ]
    where = " AND ".join(test for test, _ in given)
    # The texts are left out of this table, because sorting them for a late page would be slow.
    db.execute(
        "CREATE OR REPLACE TEMP TABLE matching AS "
        f"SELECT trace_id, started_at, duration_ms, cost_usd FROM data.traces WHERE {where}",
        [value for _, value in given],
    )
    [(total,)] = db.execute("SELECT count(*) FROM matching").fetchall()
    order = f"ORDER BY {ORDERS[search.order]} NULLS LAST, trace_id"
    texts = "COLUMNS('^(question|answer|error)$')"  # a match may be anywhere in them
    page = f"""
        SELECT trace_id, session_id, source, {_DATASET} AS dataset, started_at, duration_ms,
               cost_usd, {texts if search.terms else f"left({texts}, 400)"},
               input_tokens + output_tokens AS tokens, len(tools) AS tools
        FROM data.traces SEMI JOIN (FROM matching {order} LIMIT {limit} OFFSET {start})
        USING (trace_id) {order}
    """
    return total, query_rows(db, page)


def questions(db: Connection) -> list[str]:
    rows = db.execute("SELECT DISTINCT question FROM answers WHERE question IS NOT NULL").fetchall()
    return [question for (question,) in rows]


def answers_to(db: Connection, asked: Sequence[str]) -> list[tuple[str, str, str | None]]:
    """The id, the question and the text of each answer to one of these questions."""
    query = """SELECT trace_id, question, answer FROM answers
               WHERE question IN (SELECT unnest(?::JSON::VARCHAR[]))"""
    return db.execute(query, [json.dumps(asked)]).fetchall()


def trace_choices(db: Connection) -> dict[str, list[str]]:
    """The most common datasets, models and tools."""
    columns = {"dataset": _DATASET, "model": "model", "tool": "unnest(tools)"}
    query = f"""
        SELECT name FROM (SELECT {{}} AS name FROM data.traces) WHERE name IS NOT NULL
        GROUP BY name ORDER BY count(*) DESC, name LIMIT {_MAX_CHOICES}
    """
    return {
        key: sorted(name for (name,) in db.execute(query.format(column)).fetchall())
        for key, column in columns.items()
    }


@dataclass(frozen=True)
class TraceRecord:
    """What the store holds of a trace, beside its steps."""

    row: Row
    session: list[str]
    """The turns of its conversation, in order."""
    attributes: list[str]
    outcomes: list[Outcome]
    judgments: list[Row]
    labels: list[Row]


def read_trace(db: Connection, trace_id: str) -> TraceRecord | None:
    own = [trace_id]
    rows = query_rows(
        db, "FROM data.traces LEFT JOIN pairs USING (trace_id) WHERE trace_id = ?", own
    )
    if not rows:
        return None
    session = db.execute(
        "SELECT trace_id FROM data.traces WHERE session_id = ? "
        "ORDER BY started_at, length(trace_id), trace_id",
        [rows[0]["session_id"]],
    ).fetchall()
    attributes = db.execute(
        "SELECT attributes FROM trace_attributes WHERE trace_id = ? AND attributes <> '{}'", own
    ).fetchall()
    outcomes = db.execute(
        "SELECT DISTINCT check_name, status, reason, cause, expected, found, source "
        "FROM outcomes WHERE trace_id = ? AND NOT stale ORDER BY ALL",
        own,
    ).fetchall()
    return TraceRecord(
        rows[0],
        [key for (key,) in session] or [trace_id],
        [text for (text,) in attributes],
        [Outcome(check, Status(status), *details) for check, status, *details in outcomes],
        query_rows(
            db,
            "FROM judgments WHERE trace_id = ? "
            "ORDER BY judge, judge_id, criterion, swapped, repeat",
            own,
        ),
        query_rows(db, "FROM labels WHERE trace_id = ? ORDER BY name, rater", own),
    )


def list_run_page(db: Connection, start: int, limit: int) -> tuple[int, list[Row]]:
    """How many runs there are, and a page of them with their cases counted, the latest first."""
    [(total,)] = db.execute("SELECT count(*) FROM data.runs").fetchall()
    page = f"""
        SELECT * FROM (
            FROM data.runs ORDER BY started_at DESC, run_id LIMIT {limit} OFFSET {start}
        ) LEFT JOIN (
            SELECT run_id, count(*) AS cases,
                   count(*) FILTER (verdict IN ('pass', 'warn') AND flip_source IS NULL) AS passed,
                   count(flip_source) FILTER (verdict IN ('pass', 'warn')) AS flaky,
                   count(*) FILTER (verdict = 'fail' AND xfail IS NOT TRUE) AS failed,
                   count(*) FILTER (verdict = 'fail' AND xfail) AS known_bugs,
                   count(*) FILTER (verdict = 'error') AS errors,
                   count(*) FILTER (verdict = 'skip') AS unchecked
            FROM data.cases GROUP BY run_id
        ) USING (run_id) LEFT JOIN (
            SELECT run_id, count(*) FILTER (status IN ('pass', 'warn')) AS passed_attempts,
                   count(*) FILTER (status IN ('pass', 'warn', 'fail')) AS scored_attempts
            FROM data.attempts GROUP BY run_id
        ) USING (run_id) ORDER BY started_at DESC, run_id
    """
    return total, query_rows(db, page)


def count_traces(db: Connection) -> int:
    [(count,)] = db.execute("SELECT count(*) FROM traces").fetchall()
    return int(count)
