"""Rates with 95% intervals that respect clusters and sampling weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, betaincinv, stdtrit

Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]
Numbers = NDArray[np.floating[Any]]

TAIL = 0.025
"""The probability that an interval leaves out on each side."""
_MAX_ITEMS_NEEDED = 2000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its interval, or the reason why there is none."""

    value: float | None
    interval: tuple[float, float] | None = None
    why_undefined: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rate(Estimate):
    """`count` of `total` as observed. Under weights, `value` differs from their quotient."""

    count: int
    total: int


@dataclass(frozen=True, slots=True)
class Design:
    """How the items were sampled."""

    clusters: Counts
    """Each item's cluster, numbered from 0. Items in one cluster are not independent."""
    weights: Numbers
    """How many items of the population each item stands for."""

    @classmethod
    def independent(cls, items: int) -> "Design":
        return cls(np.arange(items), np.ones(items))

    def __getitem__(self, chosen: Flags | Counts) -> "Design":
        return Design(self.clusters[chosen], self.weights[chosen])

    def unweighted(self) -> "Design":
        return Design(self.clusters, np.ones(len(self.clusters)))

    def effect(self, residuals: Numbers, events: Flags) -> float:
        """How many times larger clusters make the variance of a mean with these residuals.

        The cluster-robust variance over the naive one, with Korn and Graubard's allowance for few
        clusters. The ratio is learned from the clusters that hold the rarer side of `events`, so
        its logarithm is averaged with that of one imaginary cluster in which all items go together:
        with no event at all, a cluster counts as one item.
        """
        items = len(self.clusters)
        cluster_weights = np.bincount(self.clusters, self.weights)
        clusters = np.count_nonzero(cluster_weights)
        if clusters == items:
            return 1.0
        worst = float(np.sum(cluster_weights**2) / np.sum(self.weights**2))
        weighted = residuals * self.weights
        naive = np.sum(weighted**2)
        if clusters == 1 or naive < 1e-12:
            return worst
        robust = np.sum(np.bincount(self.clusters, weighted) ** 2) * clusters / (clusters - 1)
        few = (stdtrit(int(clusters) - 1, 1 - TAIL) / stdtrit(items - 1, 1 - TAIL)) ** 2
        observed = float(np.clip(robust / naive * few, 1, worst))
        seen = min(np.count_nonzero(np.bincount(self.clusters[s])) for s in (events, ~events))
        return float(observed * (worst / observed) ** (1 / (seen + 1)))


def rate(
    hits: Flags,
    among: Flags,
    design: Design,
    *,
    if_none: str = "nothing was measured",
    unseen: tuple[float, float] | None = None,
) -> Rate:
    """The share of `hits` `among` the chosen items; undefined, for the reason `if_none`, on none.

    Independent, unweighted items get the Clopper-Pearson interval, whose limits are Beta quantiles
    after one more miss or hit. Under weights, that unseen item weighs as much as one could (after
    Fay and Feuer): `unseen` has the weights of a hit and of a miss, by default the largest.
    """
    hits, design = hits[among], design[among]
    if not len(hits):
        return Rate(None, why_undefined=if_none, count=0, total=0)
    hit_weights, miss_weights = design.weights[hits], design.weights[~hits]
    value = float(hit_weights.sum() / design.weights.sum())
    effect = design.effect(hits - value, hits)
    unseen_hit, unseen_miss = unseen or (float(design.weights.max()),) * 2
    low = 1 - _upper_limit(miss_weights, hit_weights, unseen_miss, effect)
    high = _upper_limit(hit_weights, miss_weights, unseen_hit, effect)
    return Rate(value, (low, high), count=len(hit_weights), total=len(hits))


def _upper_limit(hits: Numbers, misses: Numbers, unseen: float, effect: float) -> float:
    if not len(misses):
        return 1.0
    hit_shape, hit_scale = gamma_of(hits, effect, unseen, 1)
    miss_shape, miss_scale = gamma_of(misses, effect, unseen, 0)
    share = betaincinv(hit_shape, miss_shape, 1 - TAIL)
    return float(hit_scale * share / (hit_scale * share + miss_scale * (1 - share)))


def gamma_of(weights: Numbers, effect: float, unseen: float, prior: float) -> tuple[float, float]:
    """Gamma shape and scale for a weighted count, with `prior` more items of weight `unseen`.

    With unit weights the shape is count / effect + prior, so a ratio of them is Beta or Dirichlet.
    """
    mean = float(weights.sum()) / effect + prior * unseen
    variance = float(np.sum(weights**2)) / effect + prior * unseen**2
    return (mean**2 / variance, variance / mean) if mean else (0.0, 1.0)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` minus `second`, for independent rates, with Newcombe's square-and-add interval."""
    if first.value is None or second.value is None or not first.interval or not second.interval:
        return Estimate(None, why_undefined=first.why_undefined or second.why_undefined)
    gap = first.value - second.value
    below = np.hypot(first.value - first.interval[0], second.interval[1] - second.value)
    above = np.hypot(first.interval[1] - first.value, second.value - second.interval[0])
    return Estimate(gap, (gap - float(below), gap + float(above)))


def items_needed(value: float, limit: float) -> int | None:
    """How many independent items at the rate `value` bring the upper limit below `limit`."""
    sizes = np.arange(1, _MAX_ITEMS_NEEDED + 1)
    hits = np.round(value * sizes)
    enough = (hits < sizes) & (betainc(hits + 1, np.maximum(sizes - hits, 1), limit) > 1 - TAIL)
    return int(sizes[~enough].max(initial=0)) + 1 if enough[-1] else None
