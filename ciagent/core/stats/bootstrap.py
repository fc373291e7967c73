"""Intervals for any statistic of sums, by a Bayesian bootstrap over clusters."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from ciagent.core.stats.rates import TAIL, Counts, Design, Estimate, Numbers

Statistic = Callable[[Numbers], Numbers]
"""Computes a figure from sums of features, which lie along the last axis."""

_DRAWS = 1000
# Beyond this number, clusters are merged into blocks, which are as independent as the clusters.
_MAX_BLOCKS = 1000


class Bootstrap:
    """Reweights whole clusters at random. The seed is fixed, so an interval is repeatable."""

    def __init__(self, design: Design) -> None:
        present = np.bincount(design.clusters) > 0
        clusters = int(present.sum())
        self._blocks = (np.cumsum(present) - 1)[design.clusters] % _MAX_BLOCKS
        self._size = min(clusters, _MAX_BLOCKS)
        self._weights = design.weights / design.weights.mean()
        masses = np.bincount(design.clusters, self._weights)
        self._cluster_mass = float(np.sum(masses**2) / masses.sum())

    def sums(self, features: Sequence[Numbers | Counts]) -> Numbers:
        """The weighted sum of each feature in each block, shaped (blocks, features)."""
        columns = [np.bincount(self._blocks, self._weights * f, self._size) for f in features]
        return np.stack(columns, axis=1)

    def counts(self, cells: Counts, size: int) -> Numbers:
        """The weighted count of each of `size` cells in each block, shaped (blocks, cells)."""
        found = np.bincount(self._blocks * size + cells, self._weights, self._size * size)
        return found.reshape(self._size, size).astype(float)

    def draws(self, sums: Numbers, unseen: Numbers, prior: float = 1.0) -> Numbers:
        """Resampled totals of `sums`, shaped (rows of `unseen`, draws, features).

        A plain bootstrap of a sample with no error has no spread at all. So, as in Clopper and
        Pearson's interval, the draws allow for `prior` clusters that were not observed. Each row
        of `unseen` gives the features of one item that such a cluster could hold.
        """
        mass = np.random.default_rng(1).gamma(prior, self._cluster_mass, (_DRAWS, 1))
        return np.asarray(_multipliers(self._size) @ sums + mass * unseen[:, None, :])

    def estimate(
        self, statistic: Statistic, sums: Numbers, unseen: Numbers, prior: float = 1.0
    ) -> Estimate:
        value = float(statistic(sums.sum(axis=0)))
        return widest_interval(value, statistic(self.draws(sums, unseen, prior)))


@lru_cache(maxsize=2)
def _multipliers(blocks: int) -> Numbers:
    return np.random.default_rng(0).standard_exponential((_DRAWS, blocks))


def widest_interval(value: float, draws: Numbers) -> Estimate:
    """`value` with an interval that holds it, and the central 95% of every row of `draws`."""
    low, high = np.quantile(draws, [TAIL, 1 - TAIL], axis=-1)
    return Estimate(value, (min(float(np.min(low)), value), max(float(np.max(high)), value)))


def ratio(numerator: Numbers, denominator: Numbers) -> Numbers:
    """The quotient, or 0 where the denominator is 0, as it can be in a resample."""
    return np.asarray(numerator / np.where(denominator > 1e-12, denominator, np.inf))
