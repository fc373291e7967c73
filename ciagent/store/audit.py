"""The queries of a judge audit. SQL does the set work, and hands back one number per answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ciagent.store.runs import LIVE_SOURCE
from ciagent.store.sql import Connection, insert_rows, sql_literal

Columns = dict[str, NDArray[Any]]

GOLDEN_SOURCE = "golden"
RESULTS_SOURCE = "results"

# Values go into the SQL as literals, because binding a parameter makes DuckDB import pandas.
_DATASET = "coalesce(dataset, source)"
_GROUPS = {
    "tag": "unnest(coalesce(nullif(list_distinct(list_concat(tags, more_tags)), []), [NULL]))",
    "model": "model",
    "week": "strftime(started_at, '%G-W%V')",
    "dataset": _DATASET,
}
_CALLS = """(
    SELECT trace_id, judge_id, repeat, verdict, reason, score, attributes
    FROM judgments WHERE about_answer
    UNION ALL BY NAME
    SELECT trace_id, judge_id, repeat, 'error' AS verdict, reason FROM failed_calls
)"""


@dataclass(frozen=True, slots=True)
class StoredJudge:
    judge_id: str
    name: str
    imported: bool
    rubric: str | None
    datasets: list[str]
    """Those whose answers it has judged."""
    inner_scores: int
    """Its scores on inner steps, which say nothing of an answer."""


def stored_judges(db: Connection) -> list[StoredJudge]:
    rows = db.execute(f"""
        WITH judged AS (
            SELECT DISTINCT judge_id, trace_id FROM {_CALLS}
        ), places AS (
            SELECT judge_id, list(DISTINCT {_DATASET}) AS datasets
            FROM judged JOIN answers USING (trace_id) GROUP BY judge_id
        ), inner_steps AS (
            SELECT judge_id, count(*) AS scores FROM judgments
            WHERE span_id IS NOT NULL AND NOT about_answer GROUP BY judge_id
        )
        SELECT judge_id, judge, identity IS NULL, identity ->> 'rubric',
               coalesce(datasets, []), coalesce(scores, 0)
        FROM judges LEFT JOIN places USING (judge_id) LEFT JOIN inner_steps USING (judge_id)
        ORDER BY judge, judge_id
    """).fetchall()
    return [StoredJudge(*row) for row in rows]


def stored_datasets(db: Connection) -> dict[str, bool]:
    """Each dataset, and whether it was imported, as against stored by an audit or a run."""
    imported = f"bool_or(source NOT IN {_listed([GOLDEN_SOURCE, RESULTS_SOURCE, LIVE_SOURCE])})"
    query = f"SELECT {_DATASET}, {imported} FROM answers GROUP BY 1 ORDER BY 1"
    return dict(db.execute(query).fetchall())


@dataclass(frozen=True)
class AuditScope:
    """Which answers are audited."""

    datasets: Sequence[str] = ()
    trace_ids: Sequence[str] | None = None
    """If given, these and no others."""
    probes: Sequence[Mapping[str, str | None]] = ()
    """Rows as in the view `probes`, which need not be stored."""
    twins_share_verdicts: bool = False
    """Answers with the same text were judged by one call, so they are not independent."""


class Audited:
    """The answers of a scope, numbered from 0 for as long as the connection lasts."""

    def __init__(self, db: Connection, scope: AuditScope) -> None:
        self._db = db
        chosen = f"{_DATASET} IN {_listed(scope.datasets)}"
        if scope.trace_ids is not None:
            self._stage("chosen", "trace_id VARCHAR", [{"trace_id": t} for t in scope.trace_ids])
            chosen = "trace_id IN (FROM chosen)"
        text_columns = "trace_id VARCHAR, kind VARCHAR, original_id VARCHAR, question VARCHAR"
        self._stage("made", f"{text_columns}, answer VARCHAR", scope.probes)
        twins = "'t' || coalesce(question, '') || answer" if scope.twins_share_verdicts else "NULL"
        db.execute(f"""
            CREATE OR REPLACE TEMP VIEW texts AS
            SELECT *, if(source = '{GOLDEN_SOURCE}', 'golden', 'answer') AS kind
            FROM answers WHERE {chosen}
            UNION ALL BY NAME FROM made;

            CREATE OR REPLACE TEMP TABLE audited AS
            SELECT row_number() OVER () - 1 AS n, trace_id, kind, original_id,
                   coalesce(retrieval_empty, false) AS retrieval_empty,
                   coalesce(length(answer), -1) AS length,
                   if(cluster IS NULL AND session_id IS NULL AND kind = 'answer',
                      hash(question), 0) * (question IS NOT NULL)::UBIGINT AS loose_question,
                   hash(coalesce('c' || {_DATASET} || ':' || cluster, 's' || session_id, {twins},
                                 'i' || trace_id)) AS cluster
            FROM texts
        """)
        if scope.probes:
            db.execute(
                "UPDATE audited SET cluster = original.cluster FROM audited original "
                "WHERE audited.original_id = original.trace_id"
            )
        [(self.size,)] = db.execute("SELECT count(*) FROM audited").fetchall()

    def _stage(self, table: str, columns: str, rows: Sequence[Mapping[str, object]]) -> None:
        self._db.execute(f"CREATE OR REPLACE TEMP TABLE {table} ({columns})")
        insert_rows(self._db, table, rows)

    def _columns(self, query: str) -> Columns:
        return {name: np.asarray(v) for name, v in self._db.execute(query).fetchnumpy().items()}

    def _tally(self, rows: str, column: str, words: Sequence[str]) -> list[NDArray[np.int64]]:
        """For each of `words`, how many of each answer's `rows` have it in `column`."""
        counts = ", ".join(f"count(*) FILTER ({column} = '{w}') AS \"{w}\"" for w in words)
        found = self._columns(
            f"SELECT n, {counts} FROM {rows} JOIN audited USING (trace_id) GROUP BY n"
        )
        tallies = np.zeros((len(words), self.size), np.int64)
        tallies[:, found["n"]] = [found[word] for word in words]
        return list(tallies)

    def traits(self, kinds: Sequence[str]) -> Columns:
        """`kind` is a place in `kinds`, and `length` is -1 without a text."""
        return self._columns(
            f"SELECT list_position([{', '.join(map(sql_literal, kinds))}], kind) - 1 AS kind, "
            "retrieval_empty, length, cluster FROM audited ORDER BY n"
        )

    def trace_ids(self) -> list[str]:
        ids: list[str] = self._columns("SELECT trace_id FROM audited ORDER BY n")[
            "trace_id"
        ].tolist()
        return ids

    def answers_per_question(self) -> float:
        """Among the answers that have no cluster."""
        [(answers, questions)] = self._db.execute(
            "SELECT count(*), count(DISTINCT loose_question) FROM audited WHERE loose_question <> 0"
        ).fetchall()
        return float(answers / questions) if questions else 1.0

    def texts(self, columns: Sequence[str], rows: Iterable[int] | None = None) -> dict[int, Any]:
        """A tuple of `columns` for each of these answers, or for all."""
        which = "true" if rows is None else f"n IN {_listed(rows)}"
        found = self._db.execute(
            f"SELECT n, {', '.join(columns)} "
            f"FROM texts JOIN (SELECT n, trace_id FROM audited WHERE {which}) USING (trace_id) "
            "ORDER BY n"
        ).fetchall()
        return {row[0]: row[1:] for row in found}

    def groups(
        self, by: str, more_tags: Mapping[str, list[str]]
    ) -> dict[str | None, NDArray[np.int64]]:
        """The answers in each group. A planted answer is in its original's."""
        rows = [{"trace_id": trace_id, "more_tags": tags} for trace_id, tags in more_tags.items()]
        self._stage("tagged", "trace_id VARCHAR, more_tags VARCHAR[]", rows)
        found = self._db.execute(f"""
            SELECT name, list(n) FROM audited
            JOIN (SELECT trace_id AS member, {_GROUPS[by]} AS name
                  FROM texts LEFT JOIN tagged USING (trace_id))
              ON member = coalesce(original_id, trace_id)
            GROUP BY name ORDER BY name
        """).fetchall()
        return {name: np.array(rows) for name, rows in found}

    def label_names(self) -> dict[str, int]:
        """The names of these answers' labels, each with how many are unreadable."""
        query = """
            SELECT name, count(*) FILTER (label = 'error') FROM labels SEMI JOIN audited
            USING (trace_id) WHERE about_answer GROUP BY name ORDER BY name
        """
        return dict(self._db.execute(query).fetchall())

    def labels(self, name: str) -> list[NDArray[np.int64]]:
        """How many raters passed each answer, and how many failed it."""
        rows = f"(FROM labels WHERE about_answer AND name = {sql_literal(name)})"
        return self._tally(rows, "label", ("pass", "fail"))

    def screened(self) -> list[NDArray[np.int64]]:
        return self._tally("(FROM outcomes WHERE origin = 'screen')", "status", ("pass", "fail"))

    def screen_failures(self, rows: Iterable[int]) -> dict[int, str]:
        query = f"""
            SELECT n, min(reason) FROM outcomes JOIN audited USING (trace_id)
            WHERE origin = 'screen' AND status = 'fail' AND n IN {_listed(rows)} GROUP BY n
        """
        return dict(self._db.execute(query).fetchall())

    def draws(self) -> list[Columns]:
        """For each sheet, oldest first: `n`, `stratum` (a number from 1) and `drawn`."""
        ids = self._db.execute("SELECT draw_id FROM draws GROUP BY 1 ORDER BY min(drawn_at)")
        return [
            self._columns(
                "SELECT n, dense_rank() OVER (ORDER BY stratum) AS stratum, drawn FROM draws "
                f"JOIN audited USING (trace_id) WHERE draw_id = {sql_literal(draw_id)}"
            )
            for (draw_id,) in ids.fetchall()
        ]

    def choose_stored_judge(self, judge_id: str, repeats: int | None) -> None:
        """Make the verdicts of this judge the ones that the methods below read."""
        theirs = f"FROM {_CALLS} WHERE judge_id = {sql_literal(judge_id)}"
        if repeats:  # the first so many, since a table may number them from 0, or with gaps
            [(last,)] = self._db.execute(
                "SELECT max(repeat) FROM "
                f"(SELECT DISTINCT repeat {theirs} ORDER BY 1 LIMIT {repeats})"
            ).fetchall()
            theirs += f" AND repeat <= {last or 0}"
        self._db.execute(f"CREATE OR REPLACE TEMP VIEW calls AS {theirs}")
        self._db.execute("CREATE OR REPLACE TEMP VIEW verdicts AS FROM calls")

    def choose_panel(self, seats: Sequence[Mapping[str, object]], repeats: int | None) -> None:
        """The same for a judge with several rubrics or models, which `seats` lists per answer.

        A rubric passes by a majority of the models, and is an error if the unreadable ones could
        have decided it. An answer must pass every rubric. A repeat counts once it is complete.
        """
        self._stage("seats", "trace_id VARCHAR, rubric INTEGER, judge_id VARCHAR", seats)
        self._db.execute(f"""
            CREATE OR REPLACE TEMP VIEW calls AS
            FROM {_CALLS} JOIN seats USING (trace_id, judge_id)
            WHERE {f"repeat <= {repeats}" if repeats else "true"};

            CREATE OR REPLACE TEMP VIEW verdicts AS
            WITH by_rubric AS (
                SELECT trace_id, repeat, count(*) AS heard,
                       CASE WHEN 2 * count(*) FILTER (verdict = 'pass') > count(*) THEN 'pass'
                            WHEN 2 * count(*) FILTER (verdict = 'fail') >= count(*) THEN 'fail'
                            ELSE 'error' END AS result
                FROM calls GROUP BY trace_id, repeat, rubric
            )
            SELECT trace_id, repeat,
                   CASE WHEN bool_or(result = 'fail') THEN 'fail'
                        WHEN bool_or(result = 'error') THEN 'error' ELSE 'pass' END AS verdict
            FROM by_rubric
            JOIN (SELECT trace_id, count(*) AS seated FROM seats GROUP BY trace_id) USING (trace_id)
            GROUP BY trace_id, repeat, seated HAVING sum(heard) = seated
        """)

    def votes(self) -> list[NDArray[np.int64]]:
        """Each answer's passes, fails and errors."""
        return self._tally("verdicts", "verdict", ("pass", "fail", "error"))

    def error_causes(self, most: int) -> dict[str, int]:
        query = f"""
            SELECT CASE WHEN score IS NOT NULL
                        THEN 'a score with no cut-off: import it with --pass-at'
                        ELSE coalesce(left(reason, 500), 'no verdict was recorded') END, count(*)
            FROM calls SEMI JOIN audited USING (trace_id) WHERE verdict = 'error'
            GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most}
        """
        return dict(self._db.execute(query).fetchall())

    def contradictions(self) -> int:
        [(count,)] = self._db.execute(
            "SELECT count(*) FROM calls SEMI JOIN audited USING (trace_id) "
            "WHERE attributes ->> 'contradictory' = 'true'"
        ).fetchall()
        return int(count)

    def reasons(self, rows: Iterable[int]) -> dict[tuple[int, str], str]:
        """The judge's first reason for each verdict that it gave these answers."""
        found = self._db.execute(f"""
            SELECT n, verdict, arg_min(reason, repeat) FROM calls JOIN audited USING (trace_id)
            WHERE n IN {_listed(rows)} AND reason IS NOT NULL GROUP BY n, verdict
        """).fetchall()
        return {(n, verdict): reason for n, verdict, reason in found}


def _listed(values: Iterable[str] | Iterable[int]) -> str:
    items = [sql_literal(value) if isinstance(value, str) else str(value) for value in values]
    return f"({', '.join(items) or 'NULL'})"
