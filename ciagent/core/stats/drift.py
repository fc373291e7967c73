"""Finds a change in a series of periods, and tells whether the agent or the judge caused it.

Detection is a mixture sequential test. Each way to split the series in two gets a Bayes factor for
"some rate differs", and an alarm is raised when their sum passes a threshold. Ville's inequality
bounds the chance of a false alarm in a year, however often the series is checked.

Attribution compares likelihoods. A judge that did not change keeps its two error rates, and an
agent that did not change keeps its true pass rate. The data may reject either claim, or both.
"""

import math
from dataclasses import dataclass
from enum import IntEnum, StrEnum

import numpy as np
from scipy.special import chdtri, expit, logit, logsumexp, xlogy

from ciagent.core.stats.rates import Numbers

FALSE_ALARMS_PER_YEAR = 0.04
# The expected size of a change on the arcsine scale: 15 points for a rate near 50%.
_TYPICAL_CHANGE = 0.3
# Real traffic varies a little from period to period, so no period counts as more exact than this.
_MAX_ANSWERS_PER_PERIOD = 5_000
_MIN_PERIODS_FOR_SPREAD = 6
_LEVEL_FOR_LABELS = 0.02
_LEVEL_FOR_CHECKS = 0.005
_MIN_CHANGE_TO_EXPLAIN = 0.05


class Signal(IntEnum):
    """The rates that are watched. Each is a column of `Series`."""

    JUDGE_PASSED = 0
    RIGHT_IF_PASSED = 1
    """Among the labelled answers that the judge passed, those labelled right."""
    RIGHT_IF_FAILED = 2
    CHECK_FAILED = 3
    PASSED_IF_CHECK_FAILED = 4


class Cause(StrEnum):
    AGENT = "agent"
    JUDGE = "judge"
    BOTH = "both"
    UNDETERMINED = "undetermined"


@dataclass(frozen=True)
class Series:
    """Effective counts, with a row for each period and a column for each `Signal`."""

    hits: Numbers
    totals: Numbers

    def __getitem__(self, periods: slice) -> "Series":
        return Series(self.hits[periods], self.totals[periods])

    def __len__(self) -> int:
        return len(self.hits)


@dataclass(frozen=True)
class Change:
    baseline: int
    """The first period of those that the change is measured against."""
    start: int
    """The first period after the change."""
    cause: Cause
    labels_needed: int | None
    """If the cause is undetermined, the labels that each side of the change needs to tell."""


def latest_change(series: Series, periods_per_year: int) -> Change | None:
    """The most recent change. Earlier changes are found first, and then searched beyond."""
    series = _discounted(series)
    threshold = math.log(periods_per_year / FALSE_ALARMS_PER_YEAR)
    baseline = start = 0
    while len(series) - start > 1:
        evidence = _log_bayes_factors(series[start:])
        if logsumexp(evidence) < threshold:
            break
        baseline, start = start, start + 1 + int(np.argmax(evidence))
    if not start:
        return None
    sides = series[baseline:start], series[start:]
    pooled = Series(*(np.array([getattr(s, name).sum(0) for s in sides]) for name in vars(series)))
    cause = _cause(pooled)
    needed = _labels_needed(pooled) if cause is Cause.UNDETERMINED else None
    return Change(baseline, start, cause, needed)


def _discounted(series: Series) -> Series:
    """Shrinks the counts of a signal that varies more between periods than sampling explains."""
    share = np.minimum(1, _MAX_ANSWERS_PER_PERIOD / np.maximum(series.totals, 1))
    hits, totals = series.hits * share, series.totals * share
    spread = np.array([_spread(hits[:, s], totals[:, s]) for s in Signal])
    return Series(hits / spread, totals / spread)


def _spread(hits: Numbers, totals: Numbers) -> float:
    """A lower bound on the overdispersion, from the differences between neighbouring periods.

    The two largest differences are left out, because they may be the changes that are looked for.
    """
    hits, totals = hits[totals > 0], totals[totals > 0]
    if len(totals) < _MIN_PERIODS_FOR_SPREAD:
        return 1.0
    steps = np.sort(_deviance(hits[:-1], totals[:-1], hits[1:], totals[1:]))[:-2]
    return max(1.0, float(steps.sum() / chdtri(len(steps), 0.3)))


def _deviance(
    hits: Numbers, totals: Numbers, later_hits: Numbers, later_totals: Numbers
) -> Numbers:
    """The likelihood-ratio statistic for two binomial rates being equal. It is 0 without data."""
    apart = _best_fit(hits, totals) + _best_fit(later_hits, later_totals)
    return np.maximum(2 * (apart - _best_fit(hits + later_hits, totals + later_totals)), 0)


def _best_fit(hits: Numbers, totals: Numbers) -> Numbers:
    return _log_likelihood(hits, totals, np.clip(hits / np.maximum(totals, 1e-12), 0, 1))


def _log_likelihood(hits: Numbers, totals: Numbers, rates: Numbers) -> Numbers:
    rates = np.clip(rates, 1e-12, 1 - 1e-12)
    return np.asarray(xlogy(hits, rates) + xlogy(totals - hits, 1 - rates))


def _log_bayes_factors(series: Series) -> Numbers:
    """One for each split. Under "some rate differs", each rate differs with probability 1/2."""
    hits, totals = series.hits.cumsum(0)[:-1], series.totals.cumsum(0)[:-1]
    later_hits, later_totals = series.hits.sum(0) - hits, series.totals.sum(0) - totals
    deviance = _deviance(hits, totals, later_hits, later_totals)
    precision = totals * later_totals / np.maximum(totals + later_totals, 1e-12)
    ratio = _TYPICAL_CHANGE**2 * np.maximum(precision, 0)
    by_signal = (deviance * ratio / (1 + ratio) - np.log1p(ratio)) / 2
    return np.asarray((np.logaddexp(by_signal, 0) - math.log(2)).sum(1))


def _cause(sides: Series) -> Cause:
    """`sides` has two rows: the counts before the change, and those after it."""
    differs = _deviance(sides.hits[0], sides.totals[0], sides.hits[1], sides.totals[1])
    by_checks = differs > chdtri(1, _LEVEL_FOR_CHECKS)
    agent = by_checks[Signal.CHECK_FAILED] or _rejected(sides, same_agent=True)
    judge = by_checks[Signal.PASSED_IF_CHECK_FAILED] or _rejected(sides, same_agent=False)
    if agent or judge:
        return Cause.BOTH if agent and judge else Cause.AGENT if agent else Cause.JUDGE
    return Cause.UNDETERMINED


def _rejected(sides: Series, *, same_agent: bool) -> bool:
    """Whether the labels rule out that the agent stayed the same, or else that the judge did."""
    from scipy.optimize import minimize

    hits, totals = sides.hits[:, : Signal.CHECK_FAILED], sides.totals[:, : Signal.CHECK_FAILED]
    if not totals[:, 1:].any():
        return False
    # The parameters are the true pass rate and the judge's two error rates, on each side. The
    # claim gives both sides the same value of some, and so the same index into the free values.
    index = np.array([[0, 1, 2], [0, 3, 4] if same_agent else [3, 1, 2]])
    start = _parameters((hits + 0.5) / (totals + 1))

    def loss(free: Numbers) -> float:
        return -float(_log_likelihood(hits, totals, _signals(expit(free[index]))).sum())

    losses = []
    for order in (slice(None), slice(None, None, -1)):  # start from each side's shared values
        guess = np.zeros(index.max() + 1)
        guess[index[order]] = logit(start[order])
        losses.append(minimize(loss, guess, method="L-BFGS-B", bounds=[(-12, 12)] * len(guess)).fun)
    deviance = 2 * (min(losses) + _best_fit(hits, totals).sum())
    return bool(deviance > chdtri(1 if same_agent else 2, _LEVEL_FOR_LABELS))


def _signals(parameters: Numbers) -> Numbers:
    """From the true pass rate, false-pass rate and false-fail rate to the first three signals."""
    right, false_pass, false_fail = parameters.T
    passed = right * (1 - false_fail) + (1 - right) * false_pass
    return np.array(
        [passed, right * (1 - false_fail) / passed, right * false_fail / (1 - passed)]
    ).T


def _parameters(signals: Numbers) -> Numbers:
    """The inverse of `_signals`."""
    passed, right_if_passed, right_if_failed = signals.T
    right = passed * right_if_passed + (1 - passed) * right_if_failed
    false_pass = passed * (1 - right_if_passed) / (1 - right)
    return np.array([right, false_pass, (1 - passed) * right_if_failed / right]).T


def _labels_needed(sides: Series) -> int:
    """The labels on each side that have 80% power for a true change as large as the judge's."""
    column = Signal.JUDGE_PASSED
    before, after = sides.hits[:, column] / np.maximum(sides.totals[:, column], 1e-12)
    variance = max(before * (1 - before) + after * (1 - after), 0.2)
    change = max(abs(after - before), _MIN_CHANGE_TO_EXPLAIN)
    z = math.sqrt(chdtri(1, _LEVEL_FOR_LABELS)) + 0.84
    return 10 * math.ceil(z**2 * variance / change**2 / 10)
