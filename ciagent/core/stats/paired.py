"""A test of whether one judge is more accurate than another on the same answers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from ciagent.core.stats.agreement import DRAWS
from ciagent.core.stats.bootstrap import widest_interval
from ciagent.core.stats.rates import Design, Estimate, Flags, gamma_of


@dataclass(frozen=True, slots=True)
class PairedTest:
    only_first: int
    """The number of items that the first judge got right and the second got wrong."""
    only_second: int
    difference: Estimate
    """The first judge's accuracy minus the second's."""
    p_value: float | None


def paired_test(first_right: Flags, second_right: Flags, design: Design) -> PairedTest:
    """McNemar's exact test on effective counts, and a Dirichlet interval for the difference."""
    if not len(first_right):
        why = "no answer that both judged is known to be right or wrong"
        return PairedTest(0, 0, Estimate(None, why_undefined=why), None)
    gains = first_right.astype(float) - second_right
    value = float(np.average(gains, weights=design.weights))
    effect = design.effect(gains - value, gains != 0)
    unseen = float(design.weights.max())
    won, lost, tied = (design.weights[gains == gain] for gain in (1, -1, 0))

    random = np.random.default_rng(0)
    wins, losses, ties = (
        random.gamma(*gamma_of(side, effect, unseen, 0.5), DRAWS) for side in (won, lost, tied)
    )
    difference = widest_interval(value, (wins - losses) / (wins + losses + ties))

    behind, ahead = sorted((won, lost), key=np.sum)
    p_value = 1.0
    if len(ahead):
        ahead_shape, ahead_scale = gamma_of(ahead, effect, unseen, 0)
        behind_shape, behind_scale = gamma_of(behind, effect, unseen, 1)
        tail = betainc(ahead_shape, behind_shape, behind_scale / (ahead_scale + behind_scale))
        p_value = min(1.0, 2 * float(tail))
    return PairedTest(len(won), len(lost), difference, p_value)
