"""An agent's pass rate, corrected for the errors of the judge that measured it."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ciagent.core.stats.agreement import DRAWS, matrix_draws
from ciagent.core.stats.bootstrap import widest_interval
from ciagent.core.stats.rates import TAIL, Counts, Design, Estimate, Flags, Numbers, gamma_of, rate

_Z = 1.959964
# A stratum with no label is tolerated if a random sample would have given it fewer than this.
_MAX_LABELS_MISSED = 5
# With fewer labels, a symmetric prior pulls the interval away from a rate near 0 or 1. So each
# limit then gets its own prior, as in Clopper and Pearson's interval.
_MIN_LABELS_FOR_ONE_PRIOR = 30


@dataclass(frozen=True)
class Posterior:
    """An estimate, with the draws behind its interval. Two rates are compared by their draws."""

    estimate: Estimate
    draws: Numbers | None = None

    def minus(self, other: "Posterior") -> Estimate:
        ours, theirs = self.estimate, other.estimate
        if self.draws is None or other.draws is None or ours.value is None or theirs.value is None:
            return Estimate(None, why_undefined=ours.why_undefined or theirs.why_undefined)
        return widest_interval(ours.value - theirs.value, self.draws - other.draws)


def _undefined(why: str) -> Posterior:
    return Posterior(Estimate(None, why_undefined=why))


def post_stratified(
    strata: Counts, labelled: Flags, right: Flags, design: Design, *, seed: int = 0
) -> Posterior:
    """The pass rate of answers of which a sample was labelled.

    `strata` says what the judge made of each answer, such as 0 for fail and 1 for pass. The
    estimate weights the share of right answers in each stratum by the stratum's size. With pass and
    fail as the strata, this is prediction-powered inference with the best tuning, so a useless
    judge costs nothing. The interval draws both the shares and the sizes from their posteriors.
    Undefined without labels, or if a large stratum has none.
    """
    if not labelled.any():
        return _undefined("no judged answer has a label")
    if labelled.all():  # the judge adds nothing
        strata = np.zeros_like(strata)
    sizes = np.bincount(strata)
    cells, truth, sample = strata[labelled], right[labelled], design[labelled]
    masses = np.bincount(cells, sample.weights, len(sizes))
    if sizes[masses == 0].sum() * labelled.mean() > _MAX_LABELS_MISSED:
        return _undefined("no label was given to answers with one of the judge's verdicts")
    shares = np.bincount(cells, sample.weights * truth, len(sizes)) / np.maximum(masses, 1e-12)
    shares[masses == 0] = np.average(truth, weights=sample.weights)
    value = float(np.clip(np.average(shares, weights=sizes), 0, 1))

    label_effect = sample.effect(truth - shares[cells], truth != (shares[cells] >= 0.5))
    size_effect = design.unweighted().effect(shares[strata] - value, shares[strata] >= value)

    def draws(unseen_right: float, unseen_wrong: float) -> Numbers:
        random = np.random.default_rng([2, seed])
        total, passing = np.zeros((2, DRAWS))
        for stratum in np.flatnonzero(sizes):
            members = cells == stratum
            unseen = sample.weights[members].max() if members.any() else 1.0
            rights, wrongs = (
                random.gamma(*gamma_of(sample.weights[side], label_effect, unseen, prior), DRAWS)
                for side, prior in (
                    (members & truth, unseen_right),
                    (members & ~truth, unseen_wrong),
                )
            )
            size = random.gamma(sizes[stratum] / size_effect, 1, DRAWS) + 1e-12
            total, passing = total + size, passing + size * rights / (rights + wrongs)
        return np.asarray(passing / total)

    posterior = draws(0.5, 0.5)
    if labelled.all():
        direct = rate(right, labelled, design)
        return Posterior(Estimate(direct.value, direct.interval), posterior)
    if len(truth) < _MIN_LABELS_FOR_ONE_PRIOR:
        return Posterior(
            widest_interval(value, np.array([draws(0, 0.5), draws(0.5, 0)])), posterior
        )
    return Posterior(widest_interval(value, posterior), posterior)


def labels_needed(estimate: Estimate, labels: int, answers: int, width: float) -> int | None:
    """About how many more labels narrow a `post_stratified` interval to `width`.

    Returns None if labelling all of the `answers` would not be enough.
    """
    if estimate.value is None or estimate.interval is None:
        return None
    variance, wanted = ((w / (2 * _Z)) ** 2 for w in (np.ptp(estimate.interval), width))
    if variance <= wanted:
        return 0
    floor = estimate.value * (1 - estimate.value) / answers  # what remains once all are labelled
    if wanted <= floor or labels >= answers:
        return None
    per_label = (variance - floor) / (1 / labels - 1 / answers)
    return max(1, ceil(1 / ((wanted - floor) / per_label + 1 / answers)) - labels)


def rogan_gladen(
    passed: Flags, design: Design, verdicts: Flags, right: Flags, sample: Design, *, seed: int = 0
) -> Posterior:
    """The pass rate of answers, corrected by the judge's error rates on other answers.

    `passed` and `design` describe the answers to correct, and the other arguments the labelled
    ones. The estimate is (judged rate - FPR) / (TPR - FPR), held within 0 and 1. Its interval
    covers both samples. Calls with the same labels share their draws of the error rates, whatever
    the `seed`. Undefined without both kinds of label, or if the judge may be no better than chance.
    """
    if right.all() or not right.any():
        return _undefined("it needs answers labelled right and answers labelled wrong")
    on_right, right_effect = _pass_rate(verdicts[right], sample[right])
    on_wrong, wrong_effect = _pass_rate(verdicts[~right], sample[~right])
    cells = matrix_draws(verdicts, right, sample, (right_effect, wrong_effect) * 2)
    right_draws, wrong_draws = cells[:2] / (cells[:2] + cells[2:])
    if on_right <= on_wrong or np.quantile(right_draws - wrong_draws, TAIL) <= 0:
        return _undefined("the judge is not clearly better than chance")
    judged, effect = _pass_rate(passed, design.unweighted())
    shapes = (int(side.sum()) / effect + 0.5 for side in (passed, ~passed))
    judged_draws = np.random.default_rng([1, seed]).beta(next(shapes), next(shapes), DRAWS)
    draws = (judged_draws - wrong_draws) / np.maximum(right_draws - wrong_draws, 1e-9)
    value = float(np.clip((judged - on_wrong) / (on_right - on_wrong), 0, 1))
    return Posterior(widest_interval(value, np.clip(draws, 0, 1)), np.clip(draws, 0, 1))


def _pass_rate(passes: Flags, design: Design) -> tuple[float, float]:
    """The weighted rate, and its design effect."""
    value = float(np.average(passes, weights=design.weights))
    return value, design.effect(passes - value, passes)
