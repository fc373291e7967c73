"""The Alternative Annotator Test (Calderon, Reichart and Dror, 2025).

Each rater is left out in turn. On each item, that rater and the judge are both scored against the
remaining raters. The judge can replace the rater if it wins nearly as often as the rater does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from ciagent.core.stats.bootstrap import Bootstrap
from ciagent.core.stats.rates import Counts, Design, Flags, Numbers

MIN_ITEMS_PER_RATER = 30
_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class AltTest:
    raters: int
    """The number of raters who share enough items with another rater to be tested."""
    epsilon: float
    """How far the judge's win rate may fall short of a rater's."""
    winning_rate: float
    """The share of these raters that the judge can replace."""
    advantage_probability: float
    """The chance that the judge does as well as a rater on an item, or better."""
    advantage_interval: tuple[float, float] | None
    can_replace_a_rater: bool
    """Whether the winning rate is at least one half."""


def alt_test(
    judge: Numbers,
    items: Counts,
    raters: Counts,
    labels: Numbers,
    design: Design,
    *,
    graded: bool,
    epsilon: float,
) -> AltTest | None:
    """Run the test, or return None if no rater shares enough judged items with another.

    `judge` (NaN where there is no verdict) and `design` have one entry for each item. `items`,
    `raters` and `labels` have one entry for each label.
    """
    usable = (np.bincount(items, minlength=len(judge)) > 1)[items] & ~np.isnan(judge[items])
    items, raters, labels = items[usable], raters[usable], labels[usable]
    tested = np.flatnonzero(np.bincount(raters) >= MIN_ITEMS_PER_RATER)
    if not len(tested):
        return None
    lead = (_graded_lead if graded else _category_lead)(judge[items], items, labels)
    judge_wins, rater_wins = lead >= -1e-9, lead <= 1e-9  # a tie counts for both
    p_values = [
        _p_value(rater_wins[own], judge_wins[own], design[items[own]], epsilon)
        for own in (raters == rater for rater in tested)
    ]
    winning_rate = _benjamini_yekutieli(np.array(p_values)) / len(tested)

    kept = np.isin(raters, tested)
    weights = design.weights[items]
    # Each rater counts equally in the mean, however many items they labelled.
    weights = weights[kept] / np.bincount(raters, weights)[raters[kept]]
    bootstrap = Bootstrap(Design(design.clusters[items[kept]], weights))
    sums = bootstrap.counts(judge_wins[kept].astype(np.int64), 2)
    advantage = bootstrap.estimate(lambda wins: wins[..., 1] / wins.sum(-1), sums, np.eye(2))
    return AltTest(
        raters=len(tested),
        epsilon=epsilon,
        winning_rate=winning_rate,
        advantage_probability=advantage.value or 0.0,
        advantage_interval=advantage.interval,
        can_replace_a_rater=winning_rate >= 0.5,
    )


def _graded_lead(judge: Numbers, items: Counts, labels: Numbers) -> Numbers:
    """Positive where the judge has a smaller RMSE against the other raters than this rater has."""
    others = (np.bincount(items, labels)[items] - labels) / (np.bincount(items)[items] - 1)
    return np.asarray(np.abs(labels - others) - np.abs(judge - others))


def _category_lead(judge: Numbers, items: Counts, labels: Numbers) -> Numbers:
    """How many more of the other raters agree with the judge than with this rater."""
    with_judge = np.bincount(items, labels == judge)[items] - (labels == judge)
    cells = items * (int(labels.max()) + 1) + labels.astype(np.int64)
    _, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(with_judge - (sizes[cell_of] - 1), float)


def _p_value(rater_wins: Flags, judge_wins: Flags, design: Design, epsilon: float) -> float:
    """A one-sided t-test that the rater's lead is below `epsilon`, on the effective sample size."""
    gaps = rater_wins.astype(float) - judge_wins
    mean = float(np.average(gaps, weights=design.weights))
    size = design.weights.sum() ** 2 / np.sum(design.weights**2)
    size /= design.effect(gaps - mean, gaps != 0)
    variance = float(np.average((gaps - mean) ** 2, weights=design.weights))
    if size < 2 or not variance:
        return float(mean >= epsilon or size < MIN_ITEMS_PER_RATER - 1e-9)
    return float(stdtr(size - 1, (mean - epsilon) / np.sqrt(variance / (size - 1))))


def _benjamini_yekutieli(p_values: Numbers) -> int:
    """The number of rejected hypotheses."""
    ranks = np.arange(1, len(p_values) + 1)
    limits = _FALSE_DISCOVERY_RATE * ranks / (len(ranks) * np.sum(1 / ranks))
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))
