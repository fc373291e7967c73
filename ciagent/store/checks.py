"""Reads known-good answers for the miner, and writes check outcomes and mined facts."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from ciagent.core.outcome import Outcome
from ciagent.store.connection import Store
from ciagent.store.correctness_labels import find_agreed_labels
from ciagent.store.duckdb_helpers import insert_rows

_OUTCOME_COLUMNS = ["check_name" if name == "check" else name for name in Outcome.__slots__]
_outcome_values = attrgetter(*Outcome.__slots__)


def known_good_answers(store: Store) -> list[tuple[str, str, str]]:
    """Return the trace id, question and text of references and of answers labelled right."""
    with store.read() as db:
        find_agreed_labels(db)
        return db.sql(
            """SELECT min(trace_id) AS first_id, question, good FROM (
                   SELECT trace_id, question, reference AS good FROM answers
                   UNION ALL
                   SELECT trace_id, question, answer FROM answers
                   WHERE trace_id IN (SELECT trace_id FROM agreed_labels WHERE NOT is_wrong)
               ) WHERE question IS NOT NULL AND good IS NOT NULL
               GROUP BY question, good ORDER BY first_id, good"""
        ).fetchall()


def outcome_row(outcome: Outcome, **place: object) -> dict[str, object]:
    return place | dict(zip(_OUTCOME_COLUMNS, _outcome_values(outcome), strict=True))


def replace_facts(store: Store, kb: str, facts: Sequence[Mapping[str, object]]) -> None:
    with store.write() as db:
        db.execute("DELETE FROM data.facts WHERE kb = ?", [kb])
        insert_rows(db, "data.facts", [{"kb": kb, **fact} for fact in facts])
