"""What the store offers to an audit: its judges and its datasets."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from ciagent.store.duckdb_helpers import Connection
from ciagent.store.runs import LIVE_SOURCE

GOLDEN_SOURCE = "golden"
RESULTS_SOURCE = "results"
LEVEL_OF_FAILED_CALL = """CASE WHEN span_id IS NOT NULL THEN 'step'
                               WHEN starts_with(trace_id, 'session:') THEN 'session'
                               ELSE 'answer' END"""


class ScoreLevel(StrEnum):
    """What a verdict or a label is about."""

    ANSWER = "answer"
    STEP = "step"
    SESSION = "session"


@dataclass(frozen=True, slots=True)
class ScoredPart:
    """One criterion at one level, on which a judge has stored verdicts."""

    level: ScoreLevel
    criterion: str | None
    datasets: list[str]
    size: int
    """The number of verdicts."""
    label_names: list[str]
    """The names of the labels at this level. It is filled in only for steps and sessions."""


@dataclass(frozen=True, slots=True)
class StoredJudge:
    judge_id: str
    name: str
    imported: bool
    rubric: str | None
    rates_style: bool
    """True for a simulation's metric, such as coherence, that no check of facts can contradict."""
    parts: list[ScoredPart]

    @property
    def datasets(self) -> list[str]:
        """The datasets whose answers it has judged."""
        on_answers = (part for part in self.parts if part.level is ScoreLevel.ANSWER)
        return sorted({name for part in on_answers for name in part.datasets})


def stored_judges(db: Connection) -> list[StoredJudge]:
    parts = defaultdict(list)
    for judge_id, level, *columns in db.execute(f"""
        WITH judged AS (
            SELECT judge_id, level, criterion, trace_id FROM judgments
            UNION ALL SELECT judge_id, {LEVEL_OF_FAILED_CALL}, NULL, trace_id FROM failed_calls
        ), owners AS (
            SELECT trace_id, coalesce(dataset, source) AS dataset FROM answers
            UNION ALL
            SELECT 'session:' || session_id, min(coalesce(dataset, source))
            FROM answers WHERE session_id IS NOT NULL GROUP BY session_id
        ), parts AS (
            SELECT judge_id, level, criterion, list(dataset) AS datasets, sum(size) AS size
            FROM (SELECT judge_id, level, criterion, dataset, count(*) AS size
                  -- A million hashes join in two thirds of the time of the ids.
                  FROM judged JOIN owners ON hash(judged.trace_id) = hash(owners.trace_id)
                  GROUP BY ALL)
            GROUP BY ALL
        ), inner_labels AS (
            SELECT level, list(DISTINCT name) AS names FROM labels
            WHERE coalesce(span_id, session_id) IS NOT NULL AND NOT about_answer GROUP BY level
        )
        SELECT judge_id, level, criterion, datasets, size, coalesce(names, [])
        FROM parts LEFT JOIN inner_labels USING (level) ORDER BY level, criterion NULLS FIRST
    """).fetchall():
        parts[judge_id].append(ScoredPart(ScoreLevel(level), *columns))
    judges = db.execute("""
        SELECT judge_id, judge, identity IS NULL, identity ->> 'rubric',
               coalesce((identity ->> 'rates_style') = 'true', false)
        FROM judges ORDER BY judge, judge_id
    """).fetchall()
    return [StoredJudge(key, *row, parts=parts[key]) for key, *row in judges]  # type: ignore[misc]


def stored_datasets(db: Connection) -> dict[str, bool]:
    """Each dataset's name, and whether it was imported rather than stored by an audit or a run."""
    query = """
        SELECT coalesce(dataset, source), bool_or(source NOT IN (?, ?, ?))
        FROM answers GROUP BY 1 ORDER BY 1
    """
    return dict(db.execute(query, [GOLDEN_SOURCE, RESULTS_SOURCE, LIVE_SOURCE]).fetchall())
