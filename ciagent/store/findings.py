"""The screen's stored results, as lists to work through."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ciagent.core.outcome import Outcome, Status
from ciagent.store.duckdb_helpers import Connection
from ciagent.store.runs import Row, query_rows

FINDING_LISTS = {
    "flagged": "result IN ('contradicted', 'unsupported')",
    "risk": "result IN ('supported', 'unchecked') AND risk IS NOT NULL",
}
_SCREENED = """(
    SELECT trace_id, coalesce(dataset, source) AS dataset, result, risk
    FROM data.screened s JOIN data.traces t USING (trace_id)
    WHERE s.answer_hash = md5(t.answer) AND $dataset IN ('', coalesce(dataset, source))
)"""


@dataclass(frozen=True)
class ScreenCounts:
    results: Counter[str]
    """The number of answers with each result of the screen."""
    sizes: dict[str, int]
    """The number of answers in each of `FINDING_LISTS`."""
    unscreened: int
    """The number of answers that are new or have changed since the last screening."""


def count_findings(db: Connection, dataset: str) -> ScreenCounts:
    """An empty `dataset` stands for all."""
    sizes = ", ".join(f"count(*) FILTER ({test})" for test in FINDING_LISTS.values())
    query = f"SELECT result, count(*), {sizes} FROM {_SCREENED} GROUP BY result"
    rows = db.execute(query, {"dataset": dataset}).fetchall()
    [(answers,)] = db.execute(
        "SELECT count(*) FROM answers WHERE trim(answer) <> '' "
        "AND ? IN ('', coalesce(dataset, source))",
        [dataset],
    ).fetchall()
    results = Counter({result: size for result, size, *_ in rows})
    listed = {name: sum(row[n] for row in rows) for n, name in enumerate(FINDING_LISTS, 2)}
    return ScreenCounts(results, listed, answers - results.total())


def finding_page(
    db: Connection, which: str, dataset: str, unlabelled_by: str | None, start: int, limit: int
) -> tuple[int, list[Row]]:
    """The size of one of `FINDING_LISTS`, and a page of it: contradictions first, then by risk.

    `unlabelled_by` leaves out the answers that this rater has labelled.
    """
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE listed AS
            FROM {_SCREENED} WHERE {FINDING_LISTS[which]} AND trace_id NOT IN (
                SELECT trace_id FROM labels WHERE about_answer AND NOT stale AND rater = $rater)""",
        {"dataset": dataset, "rater": unlabelled_by},
    )
    [(total,)] = db.execute("SELECT count(*) FROM listed").fetchall()
    order = "ORDER BY result <> 'contradicted', risk DESC NULLS LAST, trace_id"
    query = f"""
        SELECT page.*, question, answer, context FROM (FROM listed {order} LIMIT ? OFFSET ?) page
        JOIN data.traces USING (trace_id) {order}
    """
    return total, query_rows(db, query, [limit, start])


def screen_failures(db: Connection, trace_ids: Iterable[str]) -> dict[str, list[Outcome]]:
    rows = db.execute(
        """SELECT trace_id, check_name, reason, cause, expected, found, source FROM outcomes
           WHERE origin = 'screen' AND check_name = 'facts' AND status = 'fail' AND NOT stale
           AND trace_id IN (SELECT unnest(?::JSON::VARCHAR[])) ORDER BY cause, reason""",
        [json.dumps(list(trace_ids))],
    ).fetchall()
    found = defaultdict(list)
    for trace_id, check, *details in rows:
        found[trace_id].append(Outcome(check, Status.FAIL, *details))
    return found
