"""An agent's pass rate, corrected for the errors of the judge that measured it."""

import numpy as np

from ciagent.core.stats.agreement import DRAWS, around, matrix_draws
from ciagent.core.stats.rates import TAIL, Design, Estimate, Flags, gamma_of, rate


def corrected_pass_rate(
    judge_passes: Flags, labelled: Flags, truth_passes: Flags, design: Design
) -> Estimate:
    """The Rogan-Gladen estimate: (judged rate - FPR) / (TPR - FPR), held within 0 and 1.

    The arrays cover all judged answers; the weights apply to the `labelled` ones. The interval
    draws the judged rate and both error rates from their posteriors, so it covers both samples.
    Undefined without both kinds of label, or if the judge may be no better than chance.
    """
    verdicts, truth, sample = judge_passes[labelled], truth_passes[labelled], design[labelled]
    if truth.all() or not truth.any():
        return Estimate(None, why_undefined="it takes answers labelled right and labelled wrong")
    on_right, right_effect = _pass_rate(verdicts[truth], sample[truth])
    on_wrong, wrong_effect = _pass_rate(verdicts[~truth], sample[~truth])
    cells = matrix_draws(verdicts, truth, sample, (right_effect, wrong_effect) * 2)
    right_draws, wrong_draws = cells[:2] / (cells[:2] + cells[2:])
    if on_right <= on_wrong or np.quantile(right_draws - wrong_draws, TAIL) <= 0:
        return Estimate(None, why_undefined="the judge is not clearly better than chance")
    if labelled.all():  # there is nothing to infer, and the labels' own interval is narrower
        direct = rate(truth_passes, labelled, design)
        return Estimate(direct.value, direct.interval)

    judged, effect = _pass_rate(judge_passes, design.unweighted())
    sides = (np.ones(int(side.sum())) for side in (judge_passes, ~judge_passes))
    pass_shape, fail_shape = (gamma_of(side, effect, 1, 0.5)[0] for side in sides)
    judged_draws = np.random.default_rng(1).beta(pass_shape, fail_shape, DRAWS)
    draws = (judged_draws - wrong_draws) / np.maximum(right_draws - wrong_draws, 1e-9)
    value = (judged - on_wrong) / (on_right - on_wrong)
    return around(float(np.clip(value, 0, 1)), np.clip(draws, 0, 1))


def _pass_rate(passes: Flags, design: Design) -> tuple[float, float]:
    """The weighted rate, and its design effect."""
    value = float(np.average(passes, weights=design.weights))
    return value, design.effect(passes - value, passes)
