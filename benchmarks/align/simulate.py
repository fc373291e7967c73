"""How often `judge-align` claims a gain, on simulated judges whose true quality is known.

python -m benchmarks.align.simulate [RUNS]
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ciagent.audit.align.fit import best_candidate, offline_candidates
from ciagent.audit.align.proof import is_proven, kappa_gain, label_fit
from ciagent.audit.align.split import LabelledSet
from ciagent.core.scale import Scale
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, Voter


@dataclass(frozen=True)
class Setting:
    """A judge's score is the logistic of a normal variable, whose mean depends on the truth."""

    name: str
    pass_at: float = 0.5
    right_share: float = 0.5
    separation: float = 2.0
    """The distance between the two means, in standard deviations. 2 gives an AUC of 0.92."""
    labels: int = 200
    cluster_size: int = 1
    shuffled: bool = False
    other_judges: int = 0


def best_cutoff(right_share, separation=2.0):
    """Return the cut-off with the highest expected agreement."""
    return float(expit(np.log((1 - right_share) / right_share) / separation))


NO_GAIN = [
    Setting("Shuffled labels", shuffled=True),
    Setting("Shuffled labels, 85% pass", right_share=0.85, shuffled=True),
    Setting("Shuffled labels, 40 labels", shuffled=True, labels=40),
    Setting("Shuffled labels, clusters of 5", shuffled=True, cluster_size=5),
    Setting("Shuffled labels, five judges for a panel", shuffled=True, other_judges=4),
    Setting("Best cut-off already"),
    Setting("Best cut-off already, 80% pass", best_cutoff(0.8), 0.8),
    Setting("Best cut-off already, clusters of 5", cluster_size=5),
]
GAIN = [
    Setting("Cut-off 0.9, best 0.5", 0.9),
    Setting("Cut-off 0.1, best 0.5", 0.1),
    Setting("Cut-off 0.9, best 0.4, 70% pass", 0.9, 0.7),
    Setting("Cut-off 0.8, best 0.5", 0.8),
    Setting("Cut-off 0.7, best 0.5", 0.7),
]


def claims_gain(setting, random):
    clusters = setting.labels // setting.cluster_size

    def by_cluster(values):
        return np.repeat(values, setting.cluster_size)

    truth = by_cluster(random.random(clusters) < setting.right_share)
    grids = {}
    for number in range(1 + setting.other_judges):
        shared, own = by_cluster(random.normal(size=clusters)), random.normal(size=len(truth))
        scores = expit((truth - 0.5) * setting.separation + (shared + own) / np.sqrt(2))
        grids[f"judge {number}"] = RatingGrid(Scale.parse("0-1"), scores[:, None])
    if setting.shuffled:
        truth = by_cluster(random.permutation(truth[:: setting.cluster_size]))
    size, groups = len(truth), by_cluster(random.integers(2**40, size=clusters))
    data = LabelledSet(
        np.arange(size), truth.astype(float), groups, np.ones(size), np.zeros(size, bool), grids
    )
    first, *others = (Voter(name, pass_at=setting.pass_at) for name in grids)
    original, (working, held_out) = DecisionRule((first,)), data.split()
    winner = best_candidate(offline_candidates(original, others, working))
    if winner is None:
        return False
    before, after = held_out.decisions(original), held_out.decisions(winner.rule)
    fits = label_fit(before, held_out), label_fit(after, held_out)
    return is_proven(kappa_gain(before, after, held_out), *fits)


def share_claimed(setting, runs, seed=1):
    random = np.random.default_rng(seed)
    return float(np.mean([claims_gain(setting, random) for _ in range(runs)]))


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f'| Judge | Runs that say "improved", of {runs:,} |\n|---|---|')
    for setting in (*NO_GAIN, *GAIN):
        print(f"| {setting.name} | {share_claimed(setting, runs):.1%} |", flush=True)
