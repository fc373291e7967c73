"""Measures agreement with labels, and tests whether one judge agrees better than another. Pure."""

import math
from dataclasses import dataclass

import numpy as np

from ciagent.audit.align.split import LabelledSet
from ciagent.core.stats.agreement import DRAWS
from ciagent.core.stats.rates import TAIL, Estimate, Numbers

# The normal quantiles of a one-sided 2.5% test, and of 80% power.
_STANDARD_ERRORS_NEEDED = 1.96 + 0.84


@dataclass(frozen=True, slots=True)
class LabelFit:
    """How well decisions agree with the labels. A missing decision counts as a disagreement."""

    label_agreement: float | None
    cohens_kappa: float | None
    """None if the labels are all of one class."""

    def beats(self, other: "LabelFit") -> bool:
        """κ is the target, because passing everything can raise plain agreement."""
        return (self.cohens_kappa or 0) > (other.cohens_kappa or 0) + 1e-9 and (
            (self.label_agreement or 0) >= (other.label_agreement or 0) - 1e-9
        )


def label_fit(decisions: Numbers, data: LabelledSet) -> LabelFit:
    if not len(data):
        return LabelFit(None, None)
    classes = np.unique(data.labels)
    totals = data.weights @ _tallies(decisions, data.labels, classes)
    kappa = float(kappa_of(totals)) if len(classes) > 1 else None
    return LabelFit(float(totals[1] / totals[0]), kappa)


def _tallies(decisions: Numbers, labels: Numbers, classes: Numbers) -> Numbers:
    """Return a row for each answer: 1, whether it agrees, its decision's class and its label's."""
    columns = [np.ones(len(labels)), decisions == labels]
    return np.column_stack([*columns, decisions[:, None] == classes, labels[:, None] == classes])


def kappa_of(totals: Numbers) -> Numbers:
    """Return Cohen's κ from sums of the rows of `_tallies`, which lie along the last axis."""
    decided, labelled = np.split(totals[..., 2:], 2, axis=-1)
    chance = np.sum(decided * labelled, axis=-1) / totals[..., 0]
    return np.asarray((totals[..., 1] - chance) / np.maximum(totals[..., 0] - chance, 1e-12))


def kappa_gain(before: Numbers, after: Numbers, data: LabelledSet) -> Estimate:
    """Return the gain in Cohen's κ, with a 95% interval from a paired Bayesian bootstrap.

    Whole clusters are resampled. As in a mid-p test, the lower limit allows for half a cluster more
    that only the first judge gets right, and the upper limit for half that only the second does.
    The gain is undefined unless the labels have two classes.
    """
    classes = np.unique(data.labels)
    if len(classes) < 2:
        return Estimate(None, why_undefined="the held-out labels are all of one class")
    paired = np.hstack([_tallies(side, data.labels, classes) for side in (before, after)])
    clusters = data.design.clusters
    sums = np.zeros((clusters.max() + 1, paired.shape[1]))
    np.add.at(sums, clusters, paired * data.weights[:, None])
    kinds, counts = np.unique(sums, axis=0, return_counts=True)  # equal clusters share one draw

    def gain(totals: Numbers) -> Numbers:
        first, second = np.split(totals, 2, axis=-1)
        return kappa_of(second) - kappa_of(first)

    random = np.random.default_rng(0)
    draws = random.gamma(counts, size=(DRAWS, len(counts))) @ kinds
    right, wrong = (_tallies(side, classes, classes) for side in (classes, np.roll(classes, 1)))
    cluster_weight = np.sum(sums[:, 0] ** 2) / np.sum(sums[:, 0])
    extra = random.gamma(0.5 / len(classes), cluster_weight, (DRAWS, len(classes)))
    low = np.quantile(gain(draws + extra @ np.hstack([right, wrong])), TAIL)
    high = np.quantile(gain(draws + extra @ np.hstack([wrong, right])), 1 - TAIL)
    value = float(gain(sums.sum(axis=0)))
    return Estimate(value, (min(float(low), value), max(float(high), value)))


def is_proven(gain: Estimate, before: LabelFit, after: LabelFit) -> bool:
    return gain.interval is not None and gain.interval[0] > 0 and after.beats(before)


def labels_needed(gain: Estimate, labels: int) -> int | None:
    """Return how many labels in all would give an 80% chance to prove a gain of this size."""
    if gain.value is None or gain.interval is None or gain.value <= 0:
        return None
    standard_error = (gain.value - gain.interval[0]) / 1.96
    needed = labels * (_STANDARD_ERRORS_NEEDED * standard_error / gain.value) ** 2
    return math.ceil(needed / 10) * 10
