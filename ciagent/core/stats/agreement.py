"""How well a judge agrees with the truth, and with itself."""

from dataclasses import dataclass

import numpy as np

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
    """The judge alone passes."""
    false_fail: int
    both_fail: int

    @classmethod
    def of(cls, judge_passes: Flags, truth_passes: Flags) -> "Matrix":
        return cls(*np.bincount(_cells(judge_passes, truth_passes), minlength=4).tolist())

    @property
    def total(self) -> int:
        return self.both_pass + self.false_pass + self.false_fail + self.both_fail


def _cells(judge_passes: Flags, truth_passes: Flags) -> Counts:
    """Each item's place among the fields of `Matrix`."""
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


def around(value: float, draws: Numbers) -> Estimate:
    """`value` with the central 95% of `draws`, stretched if need be to hold it."""
    low, high = np.quantile(draws, [TAIL, 1 - TAIL]).tolist()
    return Estimate(value, (min(low, value), max(high, value)))


def pairwise_agreement(passes: Counts, fails: Counts) -> float | None:
    """The chance that two votes on one item agree, over the items that have two."""
    votes = passes + fails
    passes, fails, votes = passes[votes > 1], fails[votes > 1], votes[votes > 1]
    return float(1 - np.mean(2 * passes * fails / (votes * (votes - 1)))) if len(votes) else None


def krippendorffs_alpha(passes: Counts, fails: Counts) -> Estimate:
    """Nominal α from each item's votes. Undefined without a pair of votes, or if all are alike."""
    paired = passes + fails > 1
    passes, fails = passes[paired], fails[paired]
    if not len(passes):
        return Estimate(None, why_undefined="no answer has two readable verdicts")
    all_passes, all_fails = int(passes.sum()), int(fails.sum())
    if not all_passes or not all_fails:
        return Estimate(None, why_undefined="the verdicts are all of one class")
    disagreeing = float(np.sum(passes * fails / (passes + fails - 1)))
    return Estimate(1 - (all_passes + all_fails - 1) * disagreeing / (all_passes * all_fails))
