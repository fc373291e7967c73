"""The rows that the miner reads and writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ciagent.core.outcome import Outcome
from ciagent.store.connection import Store
from ciagent.store.sql import insert_rows

_BATCH = 20_000


@dataclass(frozen=True, slots=True)
class StoredAnswer:
    trace_id: str
    question: str | None
    answer: str
    context: str | None
    """What was retrieved, or None if that is unknown."""
    earlier: str
    """The questions and retrievals of the conversation's earlier turns."""
    used_tools: bool


def known_good_answers(store: Store) -> list[tuple[str, str, str]]:
    """Trace id, question and answer: recorded references, and what every rater labelled right."""
    with store.read() as db:
        return db.sql(
            """SELECT min(trace_id) AS first_id, question, good FROM (
                   SELECT trace_id, question, reference AS good FROM answers
                   UNION ALL
                   SELECT trace_id, question, answer FROM answers WHERE trace_id IN (
                       SELECT trace_id FROM labels
                       WHERE about_answer AND NOT stale AND label IN ('pass', 'fail')
                       GROUP BY trace_id HAVING bool_and(label = 'pass'))
               ) WHERE question IS NOT NULL AND good IS NOT NULL
               GROUP BY question, good ORDER BY first_id, good"""
        ).fetchall()


def stored_answers(store: Store) -> Iterator[tuple[StoredAnswer, int]]:
    """Each answer with the number of all. The store is held only while a batch is fetched."""
    with store.read() as db:
        [(total,)] = db.sql("SELECT count(*) FROM answers WHERE trim(answer) <> ''").fetchall()
    last = ""
    while True:
        with store.read() as db:
            rows = db.execute(
                """WITH batch AS (
                       SELECT trace_id, session_id, started_at, question, answer, context, tools,
                              retrieval_empty
                       FROM data.traces SEMI JOIN answers USING (trace_id)
                       WHERE trim(answer) <> '' AND trace_id > ?
                       ORDER BY trace_id LIMIT ?
                   ), turns AS (
                       SELECT trace_id, string_agg(concat_ws('\n', question, context), '\n') OVER (
                           PARTITION BY session_id ORDER BY started_at, trace_id
                           ROWS BETWEEN 10 PRECEDING AND 1 PRECEDING) AS earlier
                       FROM data.traces WHERE session_id IN (SELECT session_id FROM batch)
                   )
                   SELECT trace_id, question, answer,
                          coalesce(context, if(retrieval_empty, '', NULL)), coalesce(earlier, ''),
                          coalesce(len(tools) > 0, false)
                   FROM batch LEFT JOIN turns USING (trace_id) ORDER BY trace_id""",
                [last, _BATCH],
            ).fetchall()
        yield from ((StoredAnswer(*row), total) for row in rows)
        if len(rows) < _BATCH:
            return
        last = rows[-1][0]


def replace_screen(store: Store, outcomes: Sequence[tuple[str, Outcome]]) -> None:
    """Put these outcomes, each with its trace id, in the place of the last screening's."""
    with store.write() as db:
        db.execute("DELETE FROM data.outcomes WHERE origin = 'screen' AND check_name = 'facts'")
        for start in range(0, len(outcomes), _BATCH):
            rows = [
                outcome_row(outcome, trace_id=trace_id, origin="screen")
                for trace_id, outcome in outcomes[start : start + _BATCH]
            ]
            insert_rows(db, "data.outcomes", rows)


def outcome_row(outcome: Outcome, **place: object) -> dict[str, object]:
    row = place | {name: getattr(outcome, name) for name in Outcome.__slots__}
    row["check_name"] = row.pop("check")
    return row


def replace_facts(store: Store, kb: str, facts: Sequence[Mapping[str, object]]) -> None:
    with store.write() as db:
        db.execute("DELETE FROM data.facts WHERE kb = ?", [kb])
        insert_rows(db, "data.facts", [{"kb": kb, **fact} for fact in facts])
