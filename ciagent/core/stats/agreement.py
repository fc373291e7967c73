"""How well a judge agrees with the truth, and with itself."""

from dataclasses import dataclass

import numpy as np

from ciagent.core.stats.bootstrap import Bootstrap, ratio
from ciagent.core.stats.rates import TAIL, Counts, Design, Estimate, Flags, Numbers, gamma_of

DRAWS = 4000
# Dirichlet priors, in the order of the fields of `Matrix`.
_JEFFREYS = (0.5, 0.5, 0.5, 0.5)
_ONE_AGREEMENT = (0.5, 0, 0, 0.5)
_ONE_DISAGREEMENT = (0, 0.5, 0.5, 0)


@dataclass(frozen=True, slots=True)
class Matrix:
    both_pass: int
    false_pass: int
    """The judge passed the answer, and the label or the check failed it."""
    false_fail: int
    both_fail: int

    @classmethod
    def of(cls, judge_passes: Flags, truth_passes: Flags) -> "Matrix":
        return cls(*np.bincount(_cells(judge_passes, truth_passes), minlength=4).tolist())

    @property
    def total(self) -> int:
        return self.both_pass + self.false_pass + self.false_fail + self.both_fail


def _cells(judge_passes: Flags, truth_passes: Flags) -> Counts:
    """For each item, the index of its field in `Matrix`."""
    return (2 * ~judge_passes + ~truth_passes).astype(np.int64)


def cohens_kappa(judge_passes: Flags, truth_passes: Flags, design: Design) -> Estimate:
    """Cohen's κ with the interval of a Dirichlet posterior. Undefined if truth has one class.

    As in Clopper-Pearson, the lower limit allows for one more disagreement and the upper for one
    more agreement. A single prior for both covers too little on a handful of labels.
    """
    if not len(truth_passes):
        return Estimate(None, why_undefined="no labels")
    if truth_passes.all() or not truth_passes.any():
        return Estimate(None, why_undefined="the labels are all of one class")
    cells = _cells(judge_passes, truth_passes)
    masses = np.bincount(cells, design.weights, minlength=4).astype(float)
    value = float(_kappa(masses))
    # How κ moves with one more item of a cell is that item's residual.
    step = masses.sum() * 1e-6
    influence = (_kappa(masses[:, None] + step * np.eye(4)) - value) / 1e-6
    effect = design.effect(influence[cells], judge_passes != truth_passes)
    low, high = (
        np.nanquantile(
            _kappa(matrix_draws(judge_passes, truth_passes, design, (effect,) * 4, prior)), level
        )
        for prior, level in ((_ONE_DISAGREEMENT, TAIL), (_ONE_AGREEMENT, 1 - TAIL))
    )
    return Estimate(value, (min(float(low), value), max(float(high), value)))


def _kappa(masses: Numbers) -> Numbers:
    both_pass, false_pass, false_fail, both_fail = masses
    chance = (both_pass + false_pass) * (false_pass + both_fail)
    chance += (both_pass + false_fail) * (false_fail + both_fail)
    return np.asarray(2 * (both_pass * both_fail - false_pass * false_fail) / chance)


def matrix_draws(
    judge_passes: Flags,
    truth_passes: Flags,
    design: Design,
    effects: tuple[float, ...],
    prior: tuple[float, ...] = _JEFFREYS,
) -> Numbers:
    """Seeded posterior draws of the four cells' masses, each with its design effect."""
    random = np.random.default_rng(0)
    cells = _cells(judge_passes, truth_passes)
    draws = []
    for cell, effect in enumerate(effects):
        # Weights follow the verdict, so an unseen item weighs as its verdict's items do.
        unseen = design.weights[cells // 2 == cell // 2].max(initial=design.weights.min())
        shape, scale = gamma_of(design.weights[cells == cell], effect, unseen, prior[cell])
        draws.append(random.gamma(shape, scale, DRAWS))
    return np.array(draws)


def category_kappa(verdicts: Counts, labels: Counts, design: Design) -> Estimate:
    """Cohen's κ over any number of categories. Undefined if the labels have only one."""
    if not len(labels):
        return Estimate(None, why_undefined="no labels")
    if labels.min() == labels.max():
        return Estimate(None, why_undefined="the labels are all of one class")
    size = int(max(verdicts.max(), labels.max())) + 1
    bootstrap = Bootstrap(design)
    agreements = bootstrap.sums([(verdicts == labels).astype(float)])
    sums = np.hstack([agreements, *(bootstrap.counts(side, size) for side in (verdicts, labels))])
    one_item = sums.sum(axis=0) / len(labels)

    def kappa(totals: Numbers) -> Numbers:
        judged, labelled = totals[..., 1 : size + 1], totals[..., size + 1 :]
        total, chance = judged.sum(axis=-1), np.sum(judged * labelled, axis=-1)
        return np.clip(ratio(totals[..., 0] * total - chance, total**2 - chance), -1, 1)

    unseen = np.array([[agrees, *one_item[1:]] for agrees in (0, 1)])
    return bootstrap.estimate(kappa, sums, unseen)


def pairwise_agreement(*votes: Counts) -> float | None:
    """The chance that two votes on one item agree, over the items that have two.

    Each array of `votes` holds every item's number of votes for one category.
    """
    total = np.sum(votes, axis=0)
    agreeing = np.sum([count * (count - 1) for count in votes], axis=0)[total > 1]
    return float(np.mean(agreeing / (total * (total - 1))[total > 1])) if len(agreeing) else None


def krippendorffs_alpha(*votes: Counts, design: Design) -> Estimate:
    """Nominal α. Each array of `votes` holds every item's number of votes for one category.

    Undefined if no item has two votes, or if all votes are for one category.
    """
    total = np.sum(votes, axis=0)
    paired = total > 1
    if not paired.any():
        return Estimate(None, why_undefined="no answer has two readable verdicts")
    counts, total = [count[paired] for count in votes], total[paired]
    if sum(bool(count.any()) for count in counts) < 2:
        return Estimate(None, why_undefined="the verdicts are all of one class")
    disagreeing = (total**2 - np.sum([count**2 for count in counts], axis=0)) / (total - 1)
    bootstrap = Bootstrap(design[paired].unweighted())
    sums = bootstrap.sums([disagreeing, *counts])
    one_item = sums.sum(axis=0)[1:] / len(total)

    def alpha(totals: Numbers) -> Numbers:
        all_votes = totals[..., 1:].sum(axis=-1)
        by_chance = all_votes**2 - np.sum(totals[..., 1:] ** 2, axis=-1)
        return np.clip(1 - ratio((all_votes - 1) * totals[..., 0], by_chance), -1, 1)

    return bootstrap.estimate(alpha, sums, np.array([[0, *one_item], [2, *one_item]]))
