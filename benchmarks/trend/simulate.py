"""How often `trend` raises a false alarm, and how often it names the right cause of a change.

    python benchmarks/trend/simulate.py [--runs 1000] [--seed 1]

Each run draws an agent and a judge at random, and then periods of answers with random labels.
"""

import argparse
from collections import Counter

import numpy as np

from ciagent.core.stats.drift import Cause, Series, Signal, latest_change

STEP = 0.2


def draw_rates(rng):
    """The true pass rate, and the judge's false-pass and false-fail rates."""
    return np.array([rng.uniform(0.6, 0.75), rng.uniform(0.05, 0.25), rng.uniform(0.02, 0.12)])


def draw_series(rng, rates, answers, labels):
    """`rates` has a row for each period."""
    hits, totals = np.zeros((2, len(rates), len(Signal)))
    for period, (right, false_pass, false_fail) in enumerate(rates):
        cells = np.array([1 - false_fail, false_pass, false_fail, 1 - false_pass])
        cells *= [right, 1 - right, right, 1 - right]
        labelled = rng.multinomial(labels, cells)
        passed = labelled[:2].sum() + rng.binomial(answers - labels, cells[:2].sum())
        hits[period, :3] = passed, labelled[0], labelled[2]
        totals[period, :3] = answers, labelled[:2].sum(), labelled[2:].sum()
    return Series(hits, totals)


def false_alarm(rng, periods, answers, labels, wobble=0.0):
    """Whether a stable year raises an alarm, if it is checked after every period."""
    rates = np.tile(draw_rates(rng), (periods, 1))
    rates[:, 0] += rng.normal(0, wobble, periods)
    series = draw_series(rng, rates, answers, labels)
    return any(latest_change(series[:now], periods) for now in range(2, periods + 1))


def false_alarm_in_weeks_checked_daily(rng):
    days = draw_series(rng, np.tile(draw_rates(rng), (364, 1)), 71, 14)
    for now in range(8, 365):
        starts = np.arange(0, now, 7)
        weeks = (np.add.reduceat(counts[:now], starts) for counts in (days.hits, days.totals))
        if latest_change(Series(*weeks), 52):
            return True
    return False


CHANGES = {
    "the true pass rate falls": (Cause.AGENT, lambda r: [-STEP, 0, 0]),
    "the true pass rate rises": (Cause.AGENT, lambda r: [STEP, 0, 0]),
    "the judge's pass rate rises": (Cause.JUDGE, lambda r: [0, STEP / (1 - r[0]), 0]),
    "the judge's pass rate falls": (Cause.JUDGE, lambda r: [0, 0, STEP / r[0]]),
    "the judge's false-fail rate rises": (Cause.JUDGE, lambda r: [0, 0, STEP]),
    "the judge's false-pass rate rises": (Cause.JUDGE, lambda r: [0, STEP, 0]),
    "the true pass rate falls, and the judge hides it": (Cause.BOTH, lambda r: [-STEP, 0.35, 0]),
}


def cause_after_two_weeks(rng, change):
    before, weeks = draw_rates(rng), rng.integers(8, 40)
    after = np.minimum(before + change(before), 1)
    series = draw_series(rng, np.array([before] * weeks + [after] * 2), 500, 100)
    found = latest_change(series, 52)
    return found.cause if found else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    rng, runs = np.random.default_rng(given.seed), range(given.runs)
    stable = {
        "weeks, checked weekly": (runs, lambda: false_alarm(rng, 52, 500, 100)),
        "weeks, no labels": (runs[::4], lambda: false_alarm(rng, 52, 500, 0)),
        "weeks that vary by 1 point": (runs[::4], lambda: false_alarm(rng, 52, 500, 100, 0.01)),
        "weeks, checked daily": (runs[::5], lambda: false_alarm_in_weeks_checked_daily(rng)),
        "days, checked daily": (runs[::5], lambda: false_alarm(rng, 365, 71, 14)),
    }
    for name, (years, year) in stable.items():
        share = np.mean([year() for _ in years])
        print(f"False alarms in {len(years)} years of {name}: {share:.1%}")
    for name, (cause, change) in CHANGES.items():
        found = Counter(str(cause_after_two_weeks(rng, change)) for _ in runs)
        print(f"Right cause when {name}: {found[cause] / len(runs):.1%} {dict(found)}")


if __name__ == "__main__":
    main()
