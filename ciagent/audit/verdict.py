"""The rule that turns an audit's figures into its verdict."""

from dataclasses import dataclass
from enum import StrEnum

from ciagent.audit.measures import Deciding
from ciagent.core.stats.rates import Estimate

READABLE_TO_MEASURE = 0.80
READABLE_TO_TRUST = 0.95
_SMALLEST_CLASS_FOR_KAPPA = 0.20
_FALSE_ALARMS_OF_CHECKS = 0.05
# 1 in 20 meets a line of 5%, however the division rounds.
_ROUNDING = 1e-9


class Verdict(StrEnum):
    """From the worst to the best. A failed gate wins over errors."""

    UNRELIABLE = "UNRELIABLE"
    ERROR = "ERROR"
    NEEDS_CALIBRATION = "NEEDS CALIBRATION"
    INCONCLUSIVE = "INCONCLUSIVE"
    TRUSTWORTHY = "TRUSTWORTHY"


@dataclass(frozen=True)
class Line:
    """Where one measure is good, and where it is bad."""

    key: str
    title: str
    claim: str
    good: float
    bad: float

    def show(self, value: float, digits: int = 1) -> str:
        return f"{value:.2f}" if self.key == "cohens_kappa" else f"{value:.{digits}%}"

    def worse(self, value: float, limit: float) -> bool:
        return (value - limit if self.bad > self.good else limit - value) > _ROUNDING


FALSE_PASSES = Line(
    "false_pass_rate", "Wrong answers passed", "It passes {} of known-wrong answers", 0.05, 0.15
)
FALSE_FAILS = Line(
    "false_fail_rate", "Right answers failed", "It fails {} of known-right answers", 0.10, 0.25
)
FLIPS = Line("flip_rate", "Repeats disagree", "Its repeats disagree on {} of answers", 0.05, 0.20)
AGREEMENT = Line("label_agreement", "Agrees with labels", "It agrees with {} of labels", 0.90, 0.75)
KAPPA = Line("cohens_kappa", "Cohen's κ", "Its κ against the labels is {}", 0.75, 0.40)
LINES = (FALSE_PASSES, FALSE_FAILS, FLIPS, AGREEMENT, KAPPA)


@dataclass(frozen=True)
class Reading:
    """A measured figure beside its lines."""

    line: Line
    estimate: Estimate
    value: float
    best: float
    """The end of the interval that favours the judge."""
    worst: float

    @classmethod
    def of(cls, line: Line, estimate: Estimate) -> "Reading | None":
        if estimate.value is None or estimate.interval is None:
            return None
        best, worst = sorted(estimate.interval, reverse=line.good > line.bad)
        return cls(line, estimate, estimate.value, best, worst)

    @property
    def surely_not_good(self) -> bool:
        return self.line.worse(self.best, self.line.good)

    @property
    def unreliable(self) -> bool:
        return self.surely_not_good and self.line.worse(self.value, self.line.bad)

    @property
    def looks_good(self) -> bool:
        return not self.line.worse(self.value, self.line.good)

    @property
    def trustworthy(self) -> bool:
        return self.looks_good and self.line.worse(self.line.bad, self.worst)

    def __str__(self) -> str:
        low, high = map(self.line.show, sorted((self.best, self.worst)))
        return f"{self.line.claim.format(self.line.show(self.value))} ({low} to {high})"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: list[str]
    at_fault: tuple[Reading, ...] = ()
    on_checks_alone: bool = False
    """The false passes that decided it could be false alarms of the checks."""


def kappa_decides(measures: Deciding) -> bool:
    right = measures.label_prevalence.value
    return right is not None and min(right, 1 - right) >= _SMALLEST_CLASS_FOR_KAPPA - _ROUNDING


def decide(measures: Deciding, doubts: tuple[str, ...] = ()) -> Decision:
    """The first rule that applies. `doubts` about the evidence rule out TRUSTWORTHY."""
    attempted, readable = measures.verdicts_attempted, measures.verdicts_readable
    if not attempted:
        return Decision(Verdict.ERROR, ["There is no verdict to audit."])
    too_few = f"Only {readable:,} of {attempted:,} verdicts were readable; it takes {{:.0%}}"
    if readable / attempted < READABLE_TO_MEASURE:
        return Decision(Verdict.ERROR, [too_few.format(READABLE_TO_MEASURE) + " to measure."])

    lines = [line for line in LINES if line is not KAPPA or kappa_decides(measures)]
    readings = [r for line in lines if (r := Reading.of(line, getattr(measures, line.key)))]
    excused = _checks_may_be_to_blame(measures)
    if bad := [r for r in readings if r.unreliable and not (excused and r.line is FALSE_PASSES)]:
        reasons = [f"{r}, past the bad line." for r in bad]
        return Decision(Verdict.UNRELIABLE, reasons, tuple(bad))
    if off := [r for r in readings if r.surely_not_good]:
        reasons = [f"{r}, short of the good line." for r in off]
        sure = Reading.of(FALSE_PASSES, measures.false_pass_rate_without_checks)
        on_checks = off[0].line is FALSE_PASSES and not (sure and sure.surely_not_good)
        if on_checks:
            reasons.insert(1, "That rests on the checks, which raise false alarms too.")
        return Decision(Verdict.NEEDS_CALIBRATION, reasons, tuple(off), on_checks)

    needed = (measures.false_pass_rate, measures.false_fail_rate)
    gaps = [f"{rate.why_undefined.capitalize()}." for rate in needed if rate.why_undefined]
    unsettled = [reading for reading in readings if not reading.trustworthy]
    gaps += [_why_unsettled(reading) for reading in unsettled]
    if readable / attempted < READABLE_TO_TRUST:
        gaps.append(too_few.format(READABLE_TO_TRUST) + " to earn trust.")
    if gaps or doubts:
        return Decision(Verdict.INCONCLUSIVE, [*gaps, *doubts], tuple(unsettled))
    met = "Every figure measured meets its good line, and its interval excludes the bad line."
    return Decision(Verdict.TRUSTWORTHY, [met])


def _checks_may_be_to_blame(measures: Deciding) -> bool:
    without_checks = Reading.of(FALSE_PASSES, measures.false_pass_rate_without_checks)
    if without_checks and without_checks.unreliable:
        return False
    share = measures.passed_against_checks.interval
    return share is None or share[0] <= _FALSE_ALARMS_OF_CHECKS


def _why_unsettled(reading: Reading) -> str:
    line = reading.line
    if reading.looks_good:
        return f"{reading}: too few to rule out the bad line of {line.show(line.bad, 0)}."
    return f"{reading}: it misses the good line of {line.show(line.good, 0)}, perhaps by chance."
