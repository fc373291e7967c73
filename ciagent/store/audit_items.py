"""The answers, steps or sessions that an audit is about, with their texts and checks."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ciagent.core.outcome import Outcome, Status
from ciagent.store.audit import GOLDEN_SOURCE, ScoreLevel
from ciagent.store.duckdb_helpers import Connection

Columns = dict[str, NDArray[Any]]

# Every level has these columns. `item_id` matches the `subject_id` of judgments and labels.
_ITEMS = {
    ScoreLevel.ANSWER: """
        SELECT trace_id AS item_id, NULL::VARCHAR AS span_id,
               * REPLACE (coalesce(answer, answer_a) AS answer)
        FROM answers LEFT JOIN pairs USING (trace_id)
    """,
    ScoreLevel.STEP: """
        SELECT subject_id AS item_id, span_id, NULL::VARCHAR AS answer_b,
               answers.* REPLACE (input AS question, output AS answer, NULL::VARCHAR AS reference,
                                  NULL::BOOLEAN AS retrieval_empty)
        FROM (SELECT subject_id, trace_id, span_id FROM judgments WHERE level = 'step'
              UNION SELECT subject_id, trace_id, span_id FROM labels WHERE level = 'step')
        JOIN answers USING (trace_id) LEFT JOIN spans USING (trace_id, span_id)
    """,
    # A session is represented by its last turn, whose history holds the earlier ones.
    ScoreLevel.SESSION: """
        SELECT 'session:' || session_id AS item_id, NULL::VARCHAR AS span_id,
               NULL::VARCHAR AS answer_b, * REPLACE (NULL::BOOLEAN AS retrieval_empty)
        FROM answers WHERE session_id IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY session_id ORDER BY started_at DESC, trace_id DESC
        ) = 1
    """,
}
# Items with the same key are copies. Without a text, a table's own id identifies the answer.
_COPY_KEY = """
    if(answer IS NULL, hash(if(dataset IS NOT NULL AND starts_with(item_id, dataset || ':'),
                               item_id[length(dataset) + 2:], item_id), question),
       hash(question, answer, answer_b))
"""
GROUPINGS = {
    "tag": "unnest(coalesce(nullif(list_distinct(tags), []), [NULL]))",
    "model": "model",
    "dataset": "coalesce(dataset, source)",
    "release": "release",
    "week": "strftime(started_at, '%G-W%V')",
    "day": "strftime(started_at, '%Y-%m-%d')",
}
_IS_CHECK = "origin IN ('screen', 'import') AND layer = 'correctness' AND NOT by_judge"
# A list is bound as JSON text, because DuckDB would import pandas to convert a Python list.
_AMONG_ROWS = "($rows IS NULL OR n IN (SELECT unnest($rows::JSON::BIGINT[])))"


@dataclass(frozen=True)
class AuditScope:
    """Which answers are audited."""

    datasets: Sequence[str] = ()
    trace_ids: Sequence[str] | None = None
    """If given, exactly these traces are audited, whatever their dataset."""
    since: datetime | None = None
    """In UTC, without a time zone."""


class AuditItems:
    """The items in a scope, numbered from 0 in the temporary table `audited`."""

    def __init__(self, db: Connection, scope: AuditScope, level: ScoreLevel) -> None:
        self.db, self.level = db, level
        db.execute(f"CREATE OR REPLACE TEMP VIEW items AS {_ITEMS[level]}")
        by_dataset = scope.trace_ids is None
        self._in_scope = f"""{"coalesce(dataset, source)" if by_dataset else "trace_id"}
                             IN (SELECT unnest($chosen::JSON::VARCHAR[]))"""
        self._chosen = json.dumps(list(scope.datasets if by_dataset else scope.trace_ids or ()))
        since = scope.since and scope.since.isoformat()
        db.execute(
            f"""
            CREATE OR REPLACE TEMP TABLE audited AS
            SELECT row_number() OVER () - 1 AS n, item_id, source = $golden AS is_golden,
                   coalesce(retrieval_empty, false) AS retrieval_empty,
                   coalesce(length(answer), -1) AS length,
                   coalesce(length(answer_b), -1) AS length_b,
                   coalesce(epoch_ms(started_at) // 86400000, -1) AS day,
                   hash(coalesce(dataset, source)) AS dataset_key,
                   if(coalesce(cluster, session_id) IS NULL AND question IS NOT NULL
                      AND source <> $golden, hash(question), 0) AS unclustered_question,
                   hash(coalesce('c' || coalesce(dataset, source) || ':' || cluster,
                                 's' || session_id, 'i' || trace_id)) AS cluster_key,
                   {"hash(item_id)" if level is ScoreLevel.SESSION else _COPY_KEY} AS copy_key
            FROM items WHERE {self._in_scope}
            AND ($since IS NULL OR started_at >= $since::TIMESTAMP)
            """,
            {"golden": GOLDEN_SOURCE, "chosen": self._chosen, "since": since},
        )

    def columns(self, query: str, parameters: object = None) -> Columns:
        found = self.db.execute(query, parameters).fetchnumpy()
        return {name: np.asarray(column) for name, column in found.items()}

    def about_rows(self, query: str, rows: Iterable[int] | None, **parameters: object) -> list[Any]:
        """Run a query in which `chosen` holds the numbers and ids of `rows`, or of all items."""
        chosen = f"WITH chosen AS (SELECT n, item_id FROM audited WHERE {_AMONG_ROWS})"
        listed = None if rows is None else json.dumps(list(rows))
        return self.db.execute(f"{chosen} {query}", {"rows": listed, **parameters}).fetchall()

    def traits(self) -> Columns:
        return self.columns("""
            SELECT audited.* EXCLUDE (n, item_id), coalesce(score, 'NaN')::DOUBLE AS risk
            FROM audited LEFT JOIN risk ON item_id = trace_id ORDER BY n
        """)

    def without_time(self) -> int:
        """The number of items that `since` leaves out because they have no time."""
        query = f"SELECT count(*) FROM items WHERE {self._in_scope} AND started_at IS NULL"
        [(count,)] = self.db.execute(query, {"chosen": self._chosen}).fetchall()
        return int(count)

    def texts(self, rows: Iterable[int] | None) -> list[Any]:
        query = """
            SELECT n, item_id, question, answer, answer_b, reference, coalesce(cluster, session_id),
                   trace_id, span_id
            FROM items JOIN chosen USING (item_id) ORDER BY n
        """
        return self.about_rows(query, rows)

    def groups(self, by: str) -> dict[str | None, NDArray[np.int64]]:
        """The items in each group. Releases are ordered by their first answer, others by name."""
        order = "min(started_at)," if by == "release" else ""
        found = self.db.execute(f"""
            SELECT name, list(n) FROM (
                SELECT n, started_at, {GROUPINGS[by]} AS name
                FROM items JOIN audited USING (item_id)
            ) GROUP BY name ORDER BY name IS NULL, {order} name
        """).fetchall()
        return {name: np.array(rows) for name, rows in found}

    def check_outcomes(self) -> Columns:
        """For each stored check outcome: the item `n`, and whether it `failed` or is `stale`."""
        return self.columns(f"""
            SELECT n, status = 'fail' AS failed, stale
            FROM outcomes JOIN audited ON item_id = trace_id
            WHERE {_IS_CHECK} AND status IN ('pass', 'fail')
        """)

    def check_failures(self, rows: Iterable[int] | None) -> dict[int, list[Outcome]]:
        query = f"""
            SELECT n, check_name, reason, cause, expected, found, source
            FROM outcomes JOIN chosen ON item_id = trace_id
            WHERE {_IS_CHECK} AND status = 'fail' AND NOT stale
            ORDER BY ALL
        """
        found = defaultdict(list)
        for row, check, *details in self.about_rows(query, rows):
            found[row].append(Outcome(check, Status.FAIL, *details))
        return found

    def draws(self) -> list[Columns]:
        """For each sheet, oldest first: `n`, `stratum` (a number from 1) and `drawn`."""
        ids = self.db.execute("SELECT draw_id FROM draws GROUP BY 1 ORDER BY min(drawn_at)")
        query = """
            SELECT n, dense_rank() OVER (ORDER BY stratum) AS stratum, drawn
            FROM draws JOIN audited ON item_id = trace_id WHERE draw_id = ?
        """
        return [self.columns(query, [draw_id]) for (draw_id,) in ids.fetchall()]


def read_contexts(db: Connection, trace_ids: Iterable[str]) -> dict[str, Any]:
    """The context, documents and history of each of these traces."""
    rows = db.execute(
        "SELECT trace_id, context, documents, history FROM answers "
        "WHERE trace_id IN (SELECT unnest(?::JSON::VARCHAR[]))",
        [json.dumps(list(trace_ids))],
    ).fetchall()
    return {row[0]: row[1:] for row in rows}
