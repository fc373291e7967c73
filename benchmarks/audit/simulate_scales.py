"""Seeded audits of graded, categorical and pairwise judges whose true figures are known.

    python -m benchmarks.audit.simulate_scales [AUDITS_PER_SETTING]

A setting's true figures are those of one very large audit. Exits 1 if a limit is missed.
"""

import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ciagent.audit.evidence import WINNERS, Evidence
from ciagent.audit.measures import deciding_measures
from ciagent.audit.ratings import Ratings, Votes
from ciagent.audit.verdict import Verdict, decide
from ciagent.core.scale import Scale

SIZES = (30, 100, 500)
CLUSTER_SIZE = 5
GRADES, UNIT = Scale.parse("1-5"), Scale.parse("0-1")
FIGURES = {
    "scores": (
        "weighted_kappa",
        "ordinal_alpha",
        "spearman",
        "kendall",
        "pearson",
        "mae",
        "rmse",
        "bias",
    ),
    "correlation": ("spearman", "kendall", "pearson"),
    "ranking": ("auc",),
    "categories": ("label_agreement", "cohens_kappa"),
    "pairs": ("label_agreement", "cohens_kappa", "position_consistency"),
}


@dataclass(frozen=True)
class ScaleWorld:
    rule: str
    answers: int = 500
    noise: float = 0.0
    """The spread of a score's error, or the share of categories and winners chosen at random."""
    fault: float = 0.0
    """The share of large errors, of one rare class that is missed, or of picks by position."""
    constant: bool = False
    clustered: bool = False

    def evidence(self, random):
        size = self.answers
        clusters = np.arange(size) // (CLUSTER_SIZE if self.clustered else 1)

        def correlated(sample):
            return np.where(random.random(size) < 0.5**0.5, sample(size)[clusters], sample(size))

        truth, luck, other = (correlated(random.random) for _ in range(3))
        rows, faulty = np.arange(size), correlated(random.random) < self.fault
        error, known = self.noise * correlated(random.standard_normal), {"clusters": clusters}
        scale, names, sources = GRADES, (), None
        if self.rule == "scores":
            labels = np.ceil(truth * 5)
            values = np.where(
                faulty,
                labels + np.where(labels > 3, -2, 2),
                np.clip(np.round(labels + error), 1, 5),
            )
        elif self.rule == "correlation":
            scale, labels = UNIT, np.ceil(truth * 5)
            values = 1 / (1 + np.exp(-(labels - 3 + error) / 2))
        elif self.rule == "ranking":
            scale, labels = UNIT, truth < 0.7
            values = 1 / (1 + np.exp(0.5 - labels - error))
            known["labels"] = Votes(1 * labels, 1 * ~labels)
        elif self.rule == "categories":
            scale, names = Scale.parse("categories"), ("a", "b", "rare")
            labels = np.digitize(truth, [0.45, 0.85])
            values = np.where(
                luck < self.noise, other * 3 // 1, np.where(faulty & (labels == 2), 0, labels)
            )
        else:
            scale, names, labels = Scale.parse("pairwise"), WINNERS, 1 * (truth < 0.5)
            picks = np.where(luck < self.noise, other < 0.5, labels)
            values = np.concatenate([np.where(faulty, first, picks) for first in (0, 1)])
            sources = np.repeat([0, 1], size)
        if self.constant:
            values = np.full(len(values), values.max())
        label_scale = {"correlation": GRADES, "ranking": Scale()}.get(self.rule, scale)
        return Evidence.of(
            Votes.none(size),
            ratings=Ratings.of(scale, size, np.resize(rows, len(values)), values, sources, names),
            label_ratings=Ratings.of(label_scale, size, rows, labels, None, names),
            **known,
        )

    def audits(self, count, with_ranks=False):
        random = np.random.default_rng(zlib.crc32(repr(self).encode()))
        return (
            deciding_measures(self.evidence(random), with_ranks=with_ranks) for _ in range(count)
        )

    def truth(self):
        [found] = replace(self, answers=200_000, clustered=False).audits(1, with_ranks=True)
        return {name: getattr(found, name).value for name in FIGURES[self.rule]}


GOOD = [
    ScaleWorld("scores", noise=0.55),
    ScaleWorld("correlation", noise=0.7),
    ScaleWorld("ranking", noise=0.4),
    ScaleWorld("categories", noise=0.08),
    ScaleWorld("pairs", noise=0.06, fault=0.04),
]
AT_A_LIMIT = {
    "large errors 15%": ScaleWorld("scores", fault=0.15),
    "weighted κ 0.40": ScaleWorld("scores", noise=2.9),
    "Spearman 0.50": ScaleWorld("correlation", noise=2.45),
    "AUC 0.75": ScaleWorld("ranking", noise=1.048),
    "category agreement 75%": ScaleWorld("categories", noise=0.375),
    "recall of a rare class 60%": ScaleWorld("categories", fault=0.4),
    "pair agreement 75%": ScaleWorld("pairs", noise=0.5),
    "position consistency 75%": ScaleWorld("pairs", fault=0.25),
}


def everywhere(world):
    settings = product(SIZES, (False, True))
    return [replace(world, answers=size, clustered=clustered) for size, clustered in settings]


def share(world, verdict, audits):
    return np.mean([decide(found).verdict is verdict for found in world.audits(audits)])


def coverage(world, truth, audits):
    held = defaultdict(list)
    for found in world.audits(audits, with_ranks=True):
        for name, true in truth.items():
            if interval := getattr(found, name).interval:
                held[name].append(interval[0] <= true <= interval[1])
    return {name: np.mean(results) for name, results in held.items()}


def rows(audits):
    """Each row has a title, the worst setting's result, and whether that is within its limit."""
    for good in GOOD:
        earned = share(good, Verdict.TRUSTWORTHY, audits)
        yield f"TRUSTWORTHY: a good judge of {good.rule}", earned, earned >= 0.9
        most = share(replace(good, constant=True), Verdict.TRUSTWORTHY, audits // 10)
        yield f"TRUSTWORTHY: a constant judge of {good.rule}", most, most == 0
    for title, bad in AT_A_LIMIT.items():
        most = max(share(world, Verdict.TRUSTWORTHY, audits) for world in everywhere(bad))
        yield f"TRUSTWORTHY: {title}", most, most <= 0.03
    for good in GOOD:
        truth = good.truth()
        found = [coverage(world, truth, audits) for world in everywhere(good)]
        for name in truth:
            least = min(result[name] for result in found)
            yield f"coverage, {good.rule}: {name}", least, least >= 0.9


def main():
    held = True
    for title, result, within in rows(int(sys.argv[1]) if len(sys.argv) > 1 else 200):
        print(f"{title:<56} {result:>6.1%}  {'' if within else 'MISSED'}", flush=True)
        held &= bool(within)
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
