"""The agent's pass rate: as the judge reports it, and corrected for the judge's errors."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.stats.correction import Posterior, post_stratified, rogan_gladen
from ciagent.core.stats.rates import Counts, Rate, rate

# A group with fewer labels of its own uses the judge's error rates on all the labels.
_MIN_LABELS_OF_A_GROUP = 20
_LABELS_PER_SCORE_BAND = 30
_MAX_SCORE_BANDS = 4
# Labels count as coming from elsewhere if a random sample would leave so many answers' datasets
# and weeks without a label less often than this.
_CHANCE_OF_GAPS = 1e-3


class CorrectionMethod(StrEnum):
    POST_STRATIFIED = "post_stratified"
    """The labels are a sample of the answers whose rate is estimated."""
    ROGAN_GLADEN = "rogan_gladen"
    """The labels are from other answers, on which the judge is assumed to err equally often."""


@dataclass(frozen=True)
class PassRates:
    judged: Rate
    corrected: Posterior
    method: CorrectionMethod | None
    """None if the corrected rate is undefined."""


def pass_rates(e: Evidence, whole: Evidence | None = None, *, seed: int = 0) -> PassRates:
    """The pass rates of the agent's answers in `e`.

    For a group, `whole` is the evidence that it is part of, and `seed` differs between groups.
    """
    real = e.rated & e.real
    why = "no answer of the agent was passed or failed"
    judged = rate(e.passed, e.judged & e.real, e.design.unweighted(), if_none=why)
    labels, source = int(np.sum(real & e.labelled)), e if whole is None else whole
    known = source.judged & source.real & source.labelled
    too_few = labels < min(_MIN_LABELS_OF_A_GROUP, known.sum()) and not e.labelled[real].all()
    elsewhere = _labels_miss_whole_parts(e)
    if judged.total and (too_few or elsewhere):
        sample = (source.passed[known], source.labelled_right[known], source.design[known])
        found = rogan_gladen(e.passed[real], e.design[real], *sample, seed=seed)
        if found.draws is not None or elsewhere or not labels:
            method = None if found.draws is None else CorrectionMethod.ROGAN_GLADEN
            return PassRates(judged, found, method)
    labelled, right = e.labelled[real] & (not elsewhere), e.labelled_right[real]
    found = post_stratified(_strata(e, labels)[real], labelled, right, e.design[real], seed=seed)
    return PassRates(
        judged, found, None if found.draws is None else CorrectionMethod.POST_STRATIFIED
    )


def _strata(e: Evidence, labels: int) -> Counts:
    """Group the answers by what the judge made of them, without looking at their labels."""
    if e.rule is VerdictRule.PASS_FAIL or not e.rated.any():
        return e.passed.astype(np.int64)
    if not e.ratings.is_graded:
        return np.zeros(len(e), np.int64)
    bands = int(np.clip(labels // _LABELS_PER_SCORE_BAND, 1, _MAX_SCORE_BANDS))
    return np.digitize(e.scores, np.quantile(e.scores[e.rated], np.arange(1, bands) / bands))


def _labels_miss_whole_parts(e: Evidence) -> bool:
    """Whether the labels avoid some datasets or weeks, more than a random sample would."""
    real = e.rated & e.real
    labelled = e.labelled[real]
    if labelled.all() or not labelled.any():
        return False
    weeks = np.where(e.days[real] < 0, 0, (e.days[real] + 3) // 7 + 1)
    parts = np.unique(e.datasets[real] * (weeks.max() + 1) + weeks, return_inverse=True)[1]
    shares, labels = np.bincount(parts) / len(parts), np.bincount(parts, labelled)
    missed = shares[labels == 0].sum()
    by_chance = np.sum(shares * (1 - shares) ** labels.sum())
    unexplained = max(missed - by_chance, 0) / max(1 - by_chance, 1e-9)
    return bool(unexplained > 0.2 and (1 - unexplained) ** labels.sum() < _CHANCE_OF_GAPS)
