"""How well people agree with each other, and whether the judge can stand in for one of them."""

from dataclasses import dataclass

import numpy as np

from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.agreement import krippendorffs_alpha, pairwise_agreement
from ciagent.core.stats.alt_test import AltTest, alt_test
from ciagent.core.stats.rates import Estimate

_MAX_GRADES = 101


@dataclass(frozen=True)
class Raters:
    """Agreement between people, which is about the best that a judge can reach against them."""

    answers: int
    """The number of answers with two labels or more."""
    ties: int
    agreement: float | None
    krippendorffs_alpha: Estimate


def rater_agreement(e: Evidence) -> Raters:
    """Exact agreement, on the scale that `label_agreement` uses."""
    labels = e.label_ratings
    counts, votes = e.labels.total, [e.labels.passes, e.labels.fails]
    if e.rule not in (VerdictRule.PASS_FAIL, VerdictRule.RANKING) and e.has_label.any():
        counts, values = labels.counts, np.unique(labels.values)
        if labels.is_graded and (len(values) > _MAX_GRADES or not labels.whole_grades):
            why = Estimate(None, why_undefined="the labels are not whole grades")
            return Raters(int(np.sum(counts > 1)), 0, None, why)
        votes = [np.bincount(labels.rows[labels.values == v], minlength=len(e)) for v in values]
    return Raters(
        answers=int(np.sum(counts > 1)),
        ties=int(np.sum((counts > 0) & ~e.has_label)),
        agreement=pairwise_agreement(*votes),
        krippendorffs_alpha=krippendorffs_alpha(*votes, design=e.design),
    )


def judge_against_raters(e: Evidence, epsilon: float) -> AltTest | None:
    """The Alternative Annotator Test. A pair counts once for each order in which it was judged."""
    labels = e.label_ratings
    if not np.any(labels.counts > 1):
        return None
    if e.rule is VerdictRule.PAIRS and e.labels_share_scale:
        twice = np.tile(np.arange(len(e)), 2)
        judge, labels, design = e.winners.ravel().astype(float), labels[twice], e.design[twice]
        judge[judge < 0] = np.nan
    elif labels.scale.kind is ScaleKind.BINARY:
        judge, design = np.where(e.judged, e.passed, np.nan), e.design
    elif e.labels_share_scale:
        given = e.scores if labels.is_graded else e.ratings.plurality
        judge, design = np.where(e.rated, given, np.nan), e.design
    elif e.labels.total.any():  # graded labels, which meet the judge only through a cut-off
        labels = labels.as_pass_fail()
        judge, design = np.where(e.judged, e.passed, np.nan), e.design
    else:
        return None
    rows, raters, values = labels.rows, labels.sources, labels.values
    return alt_test(judge, rows, raters, values, design, graded=labels.is_graded, epsilon=epsilon)
