"""Seeded audits of judges whose true error rates are known: do the intervals and verdicts hold?

    python benchmarks/audit/simulate.py [AUDITS_PER_SETTING]

Exits 1 if a limit is missed.
"""

import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.measures import deciding_measures
from ciagent.audit.pass_rates import pass_rates
from ciagent.audit.ratings import Votes
from ciagent.audit.sampling import draw, strata_of, weights
from ciagent.audit.verdict import Verdict, decide

SIZES = (20, 100, 1000)
SHARES_RIGHT = (0.5, 0.95)
REPEATS = 5
CLUSTER_SIZE = 5


@dataclass(frozen=True)
class World:
    answers: int
    right: float
    false_pass: float = 0.0
    false_fail: float = 0.0
    flips: float = 0.0
    failing_calls: float = 0.0
    cluster_correlation: float = 0.0
    labels: str = "all"
    """all, none, or a fifth of the answers drawn `at random` or `by verdict`."""
    false_alarms: float | None = None
    """Of checks that catch every wrong answer; None for no checks."""
    coin: bool = False

    def truth(self):
        right, wrong = self.right, 1 - self.right
        agreement = 1 - right * self.false_fail - wrong * self.false_pass
        passes = right * (1 - self.false_fail) + wrong * self.false_pass
        chance = passes * right + (1 - passes) * wrong
        return {
            "false_pass_rate": self.false_pass,
            "false_fail_rate": self.false_fail,
            "flip_rate": self.flips,
            "label_agreement": agreement,
            "cohens_kappa": (agreement - chance) / (1 - chance),
            "corrected_pass_rate": right,
        }

    def evidence(self, random):
        size = self.answers
        clusters = np.arange(size) // (CLUSTER_SIZE if self.cluster_correlation else 1)

        def luck():
            follows = random.random(size) < self.cluster_correlation**0.5
            return np.where(follows, random.random(size)[clusters], random.random(size))

        right = luck() < self.right
        passed = right ^ (luck() < np.where(right, self.false_fail, self.false_pass))
        calls = np.repeat(passed[:, None], REPEATS, axis=1)
        calls[:, 0] ^= luck() < self.flips  # one dissent, which leaves the majority as it was
        if self.coin:
            calls = random.random(calls.shape) < 0.5
        heard = random.random(calls.shape) >= self.failing_calls
        verdicts = Votes((calls & heard).sum(axis=1), (~calls & heard).sum(axis=1))
        e = Evidence.of(verdicts, errors=(~heard).sum(axis=1), clusters=clusters)
        if self.false_alarms is not None:
            fails = ~right | (random.random(size) < self.false_alarms)
            e = replace(e, checks=Votes(1 * ~fails, 1 * fails))

        labelled = np.full(size, self.labels == "all")
        if self.labels == "at random":
            labelled[random.permutation(size)[: size // 5]] = True
        elif self.labels == "by verdict":
            labelled[draw(strata_of(e).codes, e.judged, size // 5, random)] = True
            e = replace(e, label_weights=weights([strata_of(e).codes], e.judged, labelled)[0])
        return replace(e, labels=Votes(1 * (labelled & right), 1 * (labelled & ~right)))

    def audits(self, count):
        random = np.random.default_rng(zlib.crc32(repr(self).encode()))
        return (self.evidence(random) for _ in range(count))


def coverage(world, audits):
    """For each figure, the share of its intervals that hold the truth."""
    truth, missed, given = world.truth(), defaultdict(int), defaultdict(int)
    for e in world.audits(audits):
        figures = vars(deciding_measures(e)) | {
            "corrected_pass_rate": pass_rates(e).corrected.estimate
        }
        for name, true in truth.items():
            if interval := figures[name].interval:
                given[name] += 1
                missed[name] += not interval[0] <= true <= interval[1]
    # A figure that is nearly always refused has too few intervals to be rated.
    return {name: 1 - missed[name] / count for name, count in given.items() if count >= audits / 5}


def share(world, verdict, audits):
    return np.mean([decide(deciding_measures(e)).verdict is verdict for e in world.audits(audits)])


def everywhere(**traits):
    return [World(size, right, **traits) for size, right in product(SIZES, SHARES_RIGHT)]


def rows(audits):
    """Each as: what, the worst result, where, and whether it is within its limit."""
    judges = (
        {"false_pass": 0.03, "false_fail": 0.05, "flips": 0.02},
        {"false_pass": 0.15, "false_fail": 0.25, "flips": 0.20},
    )
    designs = {
        "independent": {},
        "clustered": {"cluster_correlation": 0.5},
        "a fifth labelled at random": {"labels": "at random"},
        "a fifth labelled by verdict": {"labels": "by verdict"},
    }
    for title, design in designs.items():
        results = defaultdict(list)
        for world in (world for judge in judges for world in everywhere(**judge, **design)):
            for name, covered in coverage(world, audits).items():
                results[name].append((covered, world))
        for name, found in results.items():
            covered, world = min(found, key=lambda result: result[0])
            limit = 0.90 if name == "cohens_kappa" else 0.93
            yield f"coverage, {title}: {name}", covered, world, covered >= limit

    trusted, unreliable = Verdict.TRUSTWORTHY, Verdict.UNRELIABLE
    by_verdict = everywhere(false_pass=0.15, labels="by verdict")
    cases = {
        "false passes at the bad line": (everywhere(false_pass=0.15), trusted, 0.03),
        "the same, clustered": (
            everywhere(false_pass=0.15, cluster_correlation=0.5),
            trusted,
            0.03,
        ),
        "the same, labelled by verdict": (by_verdict, trusted, 0.03),
        "false fails at the bad line": (everywhere(false_fail=0.25), trusted, 0.03),
        "flips at the bad line": (everywhere(flips=0.20), trusted, 0.03),
        "agreement at the bad line": (everywhere(false_pass=0.25, false_fail=0.25), trusted, 0.03),
        "κ at the bad line": ([World(size, 0.5, 0.3, 0.3) for size in SIZES], trusted, 0.03),
        "always passes": (everywhere(false_pass=1), trusted, 0),
        "always fails": (everywhere(false_fail=1), trusted, 0),
        "flips a coin": (everywhere(coin=True), trusted, 0),
        "is unreadable": (everywhere(failing_calls=1), trusted, 0),
        "mostly errs": (everywhere(failing_calls=0.6), trusted, 0),
        "correct, a tenth of calls failing": (everywhere(failing_calls=0.1), unreliable, 0),
        "perfect, checks with 3% false alarms": (
            everywhere(labels="none", false_alarms=0.03),
            unreliable,
            0.03,
        ),
    }
    for title, (worlds, verdict, limit) in cases.items():
        found = [(share(world, verdict, audits), world) for world in worlds]
        most, world = max(found, key=lambda result: result[0])
        yield f"{verdict}: {title}", most, world, most <= limit
    # A rule that never trusted anyone would meet every limit above.
    good = World(1000, 0.5, **judges[0])
    earned = share(good, trusted, audits)
    yield f"{trusted}: a good judge", earned, good, earned >= 0.9


def main():
    audits = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    held = True
    for title, result, world, within in rows(audits):
        where = f"{world.answers} answers, {world.right:.0%} right"
        print(f"{title:<62} {result:>6.1%}  {where:<26}{'' if within else 'MISSED'}", flush=True)
        held &= bool(within)
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
