"""Two judges, compared on the answers that both have judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.stats.paired import PairedTest, paired_test
from ciagent.core.stats.rates import Flags

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    answers: int
    """The number of answers that both judged."""
    disagreements: int
    known_answers: int
    """The number of those on which a verdict can be called correct or mistaken."""
    accuracy: PairedTest
    better: str | None


def compare_all(judges: Sequence[JudgeEvidence]) -> list[Comparison]:
    """Compare the judges that rate the same thing in the same way.

    One is called better if its lead is significant at 5% over all the pairs (Bonferroni).
    """

    def task(found: JudgeEvidence) -> object:
        e, judge = found.evidence, found.judge
        bounds = None if e.rule is VerdictRule.PASS_FAIL else (e.scale.low, e.scale.high)
        return judge.level, judge.criterion, e.rule, bounds

    pairs = [(a, b) for a, b in combinations(judges, 2) if task(a) == task(b)]
    return [_compare(a, b, _SIGNIFICANCE / len(pairs)) for a, b in pairs]


def _compare(first: JudgeEvidence, second: JudgeEvidence, significance: float) -> Comparison:
    a, b, names = first.evidence, second.evidence, (first.judge.title, second.judge.title)
    both = a.rated & b.rated
    known = a.testable & b.testable & (a.known_right == b.known_right)
    test = paired_test(~a.mistaken[known], ~b.mistaken[known], a.design[known])
    better = None
    if test.p_value is not None and test.p_value < significance:
        better = names[(test.difference.value or 0) <= 0]
    disagreements = int(np.sum(both & _differ(a, b)))
    return Comparison(*names, int(both.sum()), disagreements, int(known.sum()), test, better)


def _differ(a: Evidence, b: Evidence) -> Flags:
    if a.rule is VerdictRule.PASS_FAIL:
        return np.not_equal(a.passed, b.passed)
    if a.ratings.is_graded:
        return np.abs(a.scores - b.scores) > a.large_gap
    if a.rule is VerdictRule.PAIRS:
        return np.asarray(
            ((a.winners != b.winners) & (a.winners >= 0) & (b.winners >= 0)).any(axis=0)
        )
    ours, theirs = (np.array([*e.ratings.categories, ""])[e.ratings.plurality] for e in (a, b))
    return np.asarray(ours != theirs)
