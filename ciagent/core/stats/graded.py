"""How closely a judge's scores follow labels on a numeric scale.

Every function takes one score and one label for each item. Each interval comes from a cluster
bootstrap that allows for half an unseen cluster at the least favourable corner of the two ranges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ciagent.core.stats.bootstrap import Bootstrap, ratio, widest_interval
from ciagent.core.stats.rates import Counts, Design, Estimate, Flags, Numbers

_UNSEEN_CLUSTERS = 0.5
# Rank statistics are computed from a table of scores by labels. Continuous values are put in bins:
# very fine ones for the figure itself, and coarse ones for the spread of its resamples.
_MAX_TABLE_CELLS = 4_000_000
_MAX_RESAMPLED_BINS = 12
_NO_LABELS = Estimate(None, why_undefined="no scored answer has a graded label")
_SAME_LABELS = Estimate(None, why_undefined="the labels are all the same")
_SAME_SCORES = Estimate(None, why_undefined="the judge's scores are all the same")


@dataclass(frozen=True)
class ScoreAgreement:
    weighted_kappa: Estimate
    """Cohen's κ with quadratic weights. On continuous scores it equals Lin's concordance."""
    pearson: Estimate
    mae: Estimate
    rmse: Estimate
    bias: Estimate
    """The mean of score minus label."""


@dataclass(frozen=True)
class RankAgreement:
    spearman: Estimate
    kendall: Estimate
    """Kendall's tau-b."""
    ordinal_alpha: Estimate
    """Krippendorff's ordinal α, with the judge and the label as two raters."""


def score_agreement(scores: Numbers, labels: Numbers, design: Design) -> ScoreAgreement:
    """κ is undefined if the labels never vary, and Pearson's r if either side never does."""
    if not len(scores):
        return ScoreAgreement(*[_NO_LABELS] * 5)
    centre = labels.mean()  # keeps the squares small on a scale that starts far from zero
    scores, labels = scores - centre, labels - centre
    bootstrap = Bootstrap(design)
    sums = bootstrap.sums(_moments(scores, labels))
    ends = [(side.min(), side.max()) for side in (scores, labels)]
    corners = np.stack(_moments(*np.array(list(product(*ends))).T), axis=1)
    observed = _moment_statistics(sums.sum(axis=0))
    resampled = _moment_statistics(bootstrap.draws(sums, corners, _UNSEEN_CLUSTERS))
    found = {name: widest_interval(float(observed[name]), resampled[name]) for name in observed}
    if undefined := _why_no_correlation(scores, labels):
        found["pearson"] = undefined
    if undefined is _SAME_LABELS:
        found["weighted_kappa"] = _SAME_LABELS
    return ScoreAgreement(**found)


def _moments(x: Numbers, y: Numbers) -> list[Numbers]:
    return [np.ones(len(x)), x, y, x * x, y * y, (x - y) ** 2, np.abs(x - y)]


def _moment_statistics(sums: Numbers) -> dict[str, Numbers]:
    x, y, xx, yy, squared, absolute = np.moveaxis(sums[..., 1:] / sums[..., :1], -1, 0)
    x_variance, y_variance = np.maximum(xx - x * x, 0), np.maximum(yy - y * y, 0)
    by_chance = x_variance + y_variance + (x - y) ** 2
    correlation = ratio((by_chance - squared) / 2, np.sqrt(x_variance * y_variance))
    return {
        "weighted_kappa": ratio(by_chance - squared, by_chance),
        "pearson": np.clip(correlation, -1, 1),
        "mae": absolute,
        "rmse": np.sqrt(squared),
        "bias": x - y,
    }


def _why_no_correlation(scores: Numbers, labels: Numbers) -> Estimate | None:
    if np.ptp(labels) < 1e-12:
        return _SAME_LABELS
    return _SAME_SCORES if np.ptp(scores) < 1e-12 else None


def rank_agreement(scores: Numbers, labels: Numbers, design: Design) -> RankAgreement:
    """α is undefined if the labels never vary, and the correlations if either side never does."""
    undefined = _why_no_correlation(scores, labels) if len(scores) else _NO_LABELS
    if undefined and undefined is not _SAME_SCORES:
        return RankAgreement(undefined, undefined, undefined)
    estimate = _table_estimator(scores, labels, design)
    return RankAgreement(
        spearman=undefined or estimate(_Table.spearman),
        kendall=undefined or estimate(_Table.kendall),
        ordinal_alpha=estimate(_Table.ordinal_alpha),
    )


def auc(scores: Numbers, right: Flags, design: Design) -> Estimate:
    """The chance that a right answer outscores a wrong one, with a tie counted as half.

    Undefined without both kinds of answer.
    """
    if right.all() or not right.any():
        return Estimate(None, why_undefined="it needs both right and wrong answers with a score")
    return _table_estimator(scores, right.astype(float), design)(_Table.auc)


@dataclass(frozen=True)
class _Table:
    """Weighted counts, shaped (..., scores, labels), with the ascending values of both axes."""

    counts: Numbers
    scores: Numbers
    labels: Numbers

    def spearman(self) -> Numbers:
        rows, columns = self.counts.sum(axis=-1), self.counts.sum(axis=-2)
        x, y = _centred_ranks(rows), _centred_ranks(columns)
        variances = np.sum(rows * x * x, axis=-1) * np.sum(columns * y * y, axis=-1)
        return np.clip(ratio(self._cross(x, y), np.sqrt(variances)), -1, 1)

    def kendall(self) -> Numbers:
        lower_scores = np.cumsum(self.counts, axis=-2) - self.counts
        # For each cell: among lower scores, those with a lower label less those with a higher one.
        surplus = np.sum(self.counts * 2 * _centred_ranks(lower_scores), axis=(-2, -1))
        untied = [
            (margin.sum(axis=-1) ** 2 - np.sum(margin**2, axis=-1)) / 2
            for margin in (self.counts.sum(axis=-1), self.counts.sum(axis=-2))
        ]
        return np.clip(ratio(surplus, np.sqrt(untied[0] * untied[1])), -1, 1)

    def ordinal_alpha(self) -> Numbers:
        values = np.union1d(self.scores, self.labels)
        of_score, of_label = (np.searchsorted(values, axis) for axis in (self.scores, self.labels))
        pooled = np.zeros((*self.counts.shape[:-2], len(values)))
        pooled[..., of_score] += self.counts.sum(axis=-1)
        pooled[..., of_label] += self.counts.sum(axis=-2)
        ranks, total = _centred_ranks(pooled), pooled.sum(axis=-1)
        squares = np.sum(pooled * ranks**2, axis=-1)
        distance = squares - 2 * self._cross(ranks[..., of_score], ranks[..., of_label])
        return np.clip(1 - ratio(np.maximum(total - 1, 0) * distance, total * squares), -1, 1)

    def auc(self) -> Numbers:
        wrong, right = self.counts[..., 0], self.counts[..., 1]
        lead = np.sum(right * _centred_ranks(wrong), axis=-1)
        return np.asarray(np.clip(0.5 + ratio(lead, wrong.sum(-1) * right.sum(-1)), 0, 1))

    def _cross(self, x: Numbers, y: Numbers) -> Numbers:
        return np.asarray(np.einsum("...ij,...i,...j->...", self.counts, x, y))


def _centred_ranks(counts: Numbers) -> Numbers:
    """The mean rank of each value along the last axis, less the mean rank of all."""
    return np.asarray(np.cumsum(counts, axis=-1) - (counts + counts.sum(-1, keepdims=True)) / 2)


def _table_estimator(
    scores: Numbers, labels: Numbers, design: Design
) -> Callable[[Callable[[_Table], Numbers]], Estimate]:
    y, y_values = _bins(labels, int(_MAX_TABLE_CELLS**0.5))
    x, x_values = _bins(scores, _MAX_TABLE_CELLS // len(y_values))
    shape = (len(x_values), len(y_values))
    weights = design.weights / design.weights.mean()
    counts = np.bincount(x * shape[1] + y, weights, shape[0] * shape[1])
    exact = _Table(counts.reshape(shape).astype(float), x_values, y_values)

    y, y_values = _bins(labels, _MAX_RESAMPLED_BINS)
    x, x_values = _bins(scores, _MAX_RESAMPLED_BINS**2 // max(len(y_values), 4))
    rows, columns = len(x_values), len(y_values)
    bootstrap = Bootstrap(design)
    sums = bootstrap.counts(x * columns + y, rows * columns)
    corners = np.eye(rows * columns)[[0, columns - 1, -columns, -1]]
    coarse, resampled = (
        _Table(cells.reshape(*cells.shape[:-1], rows, columns), x_values, y_values)
        for cells in (sums.sum(axis=0), bootstrap.draws(sums, corners, _UNSEEN_CLUSTERS))
    )

    def estimate(statistic: Callable[[_Table], Numbers]) -> Estimate:
        value = float(statistic(exact))
        shifted = statistic(resampled) + (value - statistic(coarse))
        return widest_interval(value, np.clip(shifted, 0 if statistic is _Table.auc else -1, 1))

    return estimate


def _bins(values: Numbers, limit: int) -> tuple[Counts, Numbers]:
    """Each value's bin, and the bins' means. Up to `limit` distinct values get a bin each."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= limit:
        return codes, distinct
    quantiles = (np.cumsum(counts) - counts / 2) * limit // len(values)
    codes = np.unique(quantiles, return_inverse=True)[1][codes]
    return codes, np.bincount(codes, values) / np.bincount(codes)


def mean(scores: Numbers, bounds: tuple[float, float], design: Design) -> Estimate:
    """The mean of scores that lie within `bounds`. Undefined on none."""
    if not len(scores):
        return Estimate(None, why_undefined="no answer of the agent has a score")
    bootstrap = Bootstrap(design)
    sums = bootstrap.sums([np.ones(len(scores)), scores])
    unseen = np.array([[1, end] for end in bounds])
    return bootstrap.estimate(lambda s: s[..., 1] / s[..., 0], sums, unseen, _UNSEEN_CLUSTERS)


def pooled_deviation(variances: Numbers, largest: float, design: Design) -> Estimate:
    """The root of the mean of `variances`, which cannot exceed `largest`. Undefined on none."""
    if not len(variances):
        return Estimate(None, why_undefined="no answer has two readable verdicts")
    bootstrap = Bootstrap(design)
    sums = bootstrap.sums([np.ones(len(variances)), variances])
    unseen = np.array([[1, 0], [1, largest]])
    return bootstrap.estimate(
        lambda s: np.sqrt(s[..., 1] / s[..., 0]), sums, unseen, _UNSEEN_CLUSTERS
    )
