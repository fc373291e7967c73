"""The answers on which a judge disagrees with what is known, or with itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.stats.rates import Flags, Numbers

if TYPE_CHECKING:
    from ciagent.audit.collect import JudgeEvidence

MAX_EXAMPLES = 100


@dataclass(frozen=True)
class Example:
    trace_id: str
    kind: str
    problem: str
    question: str | None
    answer: str | None
    passes: int
    fails: int
    label: str | None
    """Pass or fail, or else the raters' scores or categories."""
    failed_check: str | None
    judge_reason: str | None
    rating: str | None = None
    """The judge's scores or categories."""
    answer_b: str | None = None


def problems(e: Evidence) -> dict[str, Flags]:
    """The answers with each problem, from the worst problem to the mildest."""
    if e.rule is VerdictRule.PASS_FAIL:
        found = {
            "judge passed, check failed": e.passed & e.check_failed & ~e.labelled_right,
            "judge passed a wrong answer": e.passed & e.known_wrong,
            "judge failed a right answer": e.judged & ~e.passed & e.known_right,
        }
    elif e.rule is VerdictRule.RANKING:
        thirds, best = e.ratings.thirds(), 0 if e.scale.lower_is_better else 2
        found = {
            "good score for a wrong answer": (thirds == best) & e.known_wrong,
            "bad score for a right answer": (thirds == 2 - best) & e.known_right,
        }
    else:
        found = {"judge and label differ": e.mistaken}
    if e.rule is VerdictRule.PAIRS:
        found["the order changes the winner"] = e.order_changes_winner
    return found | {"repeats disagree": e.flipped}


def severity(e: Evidence) -> Numbers:
    """How far a score is from its label, or else how sure the judge was of its verdict."""
    if e.rule is VerdictRule.SCORES:
        return np.asarray(np.nan_to_num(np.abs(e.scores - e.label_ratings.mean)))
    return np.asarray(np.abs(e.verdicts.passes - e.verdicts.fails), float)


def worst_rows(e: Evidence) -> dict[int, str]:
    """Up to `MAX_EXAMPLES` rows for each problem, the most severe first."""
    chosen: dict[int, str] = {}
    how_bad = severity(e)
    for problem, flagged in problems(e).items():
        rows = np.setdiff1d(np.flatnonzero(flagged), list(chosen), assume_unique=True)
        # Ties go by cluster, whose number does not depend on the order of the rows.
        order = np.lexsort((e.lengths[rows], e.clusters[rows], -how_bad[rows]))
        chosen |= dict.fromkeys(rows[order[:MAX_EXAMPLES]].tolist(), problem)
    return chosen


def label_text(e: Evidence, row: int) -> str | None:
    if e.labelled[row]:
        return "pass" if e.labelled_right[row] else "fail"
    return e.label_ratings.describe(row)


def examples(found: "JudgeEvidence") -> list[Example]:
    e = found.evidence
    return [
        Example(
            trace_id=details.answer.trace_id,
            kind=details.answer.kind.value,
            problem=problem,
            question=details.answer.question,
            answer=details.answer.text,
            passes=int(e.verdicts.passes[row]),
            fails=int(e.verdicts.fails[row]),
            label=label_text(e, row),
            failed_check=next((outcome.reason for outcome in details.check_failures), None),
            judge_reason=details.judge_reason,
            rating=e.ratings.describe(row),
            answer_b=details.answer.answer_b,
        )
        for row, problem in worst_rows(e).items()
        if (details := found.details.get(row))
    ]
