"""Whether a change between two versions of an agent exceeds their run-to-run noise."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, gammaln

from ciagent.core.stats.rates import Numbers
from ciagent.core.stats.repeats import Tries


def change_in_passes(pairs: Sequence[tuple[Tries, Tries]]) -> float | None:
    """The two-sided p-value of the exact Mantel-Haenszel test, by case; undefined on no case.

    If the versions are alike, a case's passes fall among its attempts at random. With one attempt
    on each side this is McNemar's exact test. The result applies only to these cases.
    """
    if not pairs:
        return None
    distribution, observed = np.ones(1), 0
    for ((passes, tries), (later_passes, later_tries)), times in Counter(pairs).items():
        fewest, chances = _hypergeometric(passes + later_passes, tries, later_tries)
        observed += (later_passes - fewest) * times
        for _ in range(times if len(chances) > 1 else 0):
            distribution = np.convolve(distribution, chances)
    tail = min(distribution[: observed + 1].sum(), distribution[observed:].sum())
    return min(1.0, 2 * float(tail))


def _hypergeometric(passes: int, tries: int, later_tries: int) -> tuple[int, Numbers]:
    """The fewest of `passes` that can be later ones, and the chance of each number from there."""
    later = np.arange(max(0, passes - tries), min(passes, later_tries) + 1)
    cells = (later, later_tries - later, passes - later, tries - passes + later)
    logs = -np.sum([gammaln(cell + 1) for cell in cells], axis=0)
    weights = np.exp(logs - logs.max())
    return int(later[0]), weights / weights.sum()


def sign_test(rises: int, falls: int) -> float:
    """The exact two-sided p-value that a rise and a fall are equally likely."""
    fewer, more = sorted((rises, falls))
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0
