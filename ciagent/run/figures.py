"""The figures of a run. Skips and errors never enter a rate, and are counted beside it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ciagent.core.outcome import PASSING, Status
from ciagent.core.stats.rates import Design, Rate, rate
from ciagent.core.stats.repeats import pass_at_k, pass_pow_k, suite_estimates
from ciagent.run.result import FlipSource, RunResult


@dataclass(frozen=True, slots=True)
class RunScore:
    run: str
    passed: int
    scored: int
    attempted: int

    @property
    def share(self) -> float | None:
        return self.passed / self.scored if self.scored else None


@dataclass(frozen=True, slots=True)
class Figures:
    verdicts: Counter[Status]
    """The verdicts of the cases, except those counted in `expectations`."""
    expectations: Counter[str]
    flaky_passes: int
    """How many of the cases that `verdicts` counts as passed did not pass in every run."""
    scores: list[RunScore]
    pass_rate: Rate
    """The share of scored attempts that passed. Its interval treats each case as a cluster."""
    attempted: int
    flips: Counter[FlipSource]
    repeated: int
    """The cases that were scored more than once, and so could have flipped."""
    consistent_failures: int
    pass_at_k: dict[int, float | None]
    pass_pow_k: dict[int, float | None]

    @property
    def stability(self) -> str:
        return "FLAKY" if self.flips else "STABLE" if self.repeated else "NOT MEASURED"


def figures_of(result: RunResult) -> Figures:
    by_run: dict[str, Counter[Status]] = {run: Counter() for run in result.runs}
    for case in result.cases:
        for attempt in case.attempts:
            by_run[attempt.run][attempt.status] += 1
    tries = [case.tries for case in result.cases]
    return Figures(
        verdicts=Counter(case.verdict for case in result.cases if not case.expectation),
        expectations=Counter(case.expectation for case in result.cases if case.expectation),
        flaky_passes=sum(
            bool(case.flip) and case.verdict in PASSING and not case.expectation
            for case in result.cases
        ),
        scores=[_score(run, seen) for run, seen in by_run.items()],
        pass_rate=pass_rate_of(tries),
        attempted=sum(seen.total() for seen in by_run.values()),
        flips=Counter(case.flip.source for case in result.cases if case.flip),
        repeated=sum(scored > 1 for _, scored in tries),
        consistent_failures=sum(scored > 0 and not passes for passes, scored in tries),
        pass_at_k=suite_estimates(pass_at_k, tries, len(result.runs)),
        pass_pow_k=suite_estimates(pass_pow_k, tries, len(result.runs)),
    )


def _score(run: str, seen: Counter[Status]) -> RunScore:
    passed = sum(seen[status] for status in PASSING)
    return RunScore(run, passed, passed + seen[Status.FAIL], seen.total())


def pass_rate_of(tries: list[tuple[int, int]]) -> Rate:
    """The pass rate from each case's numbers of passed and of scored attempts."""
    passed = np.array([n < passes for passes, scored in tries for n in range(scored)], bool)
    clusters = np.repeat(np.arange(len(tries)), [scored for _, scored in tries])
    design = Design(clusters, np.ones(len(passed)))
    return rate(passed, np.ones_like(passed), design, if_none="no attempt was scored")
