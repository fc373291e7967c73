"""The rule that turns an audit's figures into its verdict. It has one form for every scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from ciagent.audit.limits import AUC, FALSE_PASSES, Reading, readings
from ciagent.audit.measures import DecidingMeasures
from ciagent.core.stats.rates import difference

READABLE_TO_MEASURE = 0.80
READABLE_TO_TRUST = 0.95
_FALSE_ALARMS_OF_CHECKS = 0.05


class Verdict(StrEnum):
    """Ordered from the worst to the best. A failed gate outranks an error."""

    UNRELIABLE = "UNRELIABLE"
    ERROR = "ERROR"
    NEEDS_CALIBRATION = "NEEDS CALIBRATION"
    INCONCLUSIVE = "INCONCLUSIVE"
    TRUSTWORTHY = "TRUSTWORTHY"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: list[str]
    at_fault: tuple[Reading, ...] = ()
    on_checks_alone: bool = False
    """True if the false passes that decided it could be false alarms of the checks."""
    verdicts_missing: bool = False
    """True if unreadable or missing verdicts stand in the way of trust."""


def decide(measures: DecidingMeasures, doubts: tuple[str, ...] = ()) -> Decision:
    """Apply the first rule that fits. Any `doubts` about the evidence rule out TRUSTWORTHY."""
    attempted, readable = measures.verdicts_attempted, measures.verdicts_readable
    if not attempted:
        return Decision(Verdict.ERROR, ["There is no verdict to audit."])
    if readable / attempted < READABLE_TO_MEASURE:
        counts = f"Only {readable:,} of {attempted:,} verdicts were readable"
        return Decision(Verdict.ERROR, [f"{counts}; an audit needs {READABLE_TO_MEASURE:.0%}."])

    figures = readings(measures)
    deciding = [reading for reading in figures if reading.measured and reading.decides]
    excused = FALSE_PASSES if _checks_may_be_to_blame(measures) else None
    if bad := [r for r in deciding if r.unreliable and r.limits is not excused]:
        reasons = [f"{r}, {_beyond(r, r.limits.limit)} limit." for r in bad]
        return Decision(Verdict.UNRELIABLE, reasons, tuple(bad))
    if off := [r for r in deciding if r.surely_misses_target]:
        reasons = [f"{r}, {_beyond(r, r.limits.target)} target." for r in off]
        without_checks = Reading(FALSE_PASSES, measures.false_pass_rate_without_checks)
        on_checks = off[0].limits is FALSE_PASSES and not without_checks.surely_misses_target
        if on_checks:
            reasons.insert(1, "That figure depends on the checks, which raise false alarms too.")
        return Decision(Verdict.NEEDS_CALIBRATION, reasons, tuple(off), on_checks)

    unsettled = [reading for reading in deciding if not reading.trustworthy]
    missing = list(_missing_verdicts(measures))
    gaps = [*_unmeasured(figures), *map(_why_unsettled, unsettled), *missing, *doubts]
    if gaps:
        return Decision(Verdict.INCONCLUSIVE, gaps, tuple(unsettled), False, bool(missing))
    met = "Every figure that was measured meets its target, and its interval excludes its limit."
    return Decision(Verdict.TRUSTWORTHY, [met])


def _beyond(reading: Reading, threshold: float) -> str:
    side = "below" if reading.limits.higher_is_better else "above"
    return f"{side} the {reading.limits.show(threshold, 0)}"


def _checks_may_be_to_blame(measures: DecidingMeasures) -> bool:
    if Reading(FALSE_PASSES, measures.false_pass_rate_without_checks).unreliable:
        return False
    share = measures.passed_against_checks.interval
    return share is None or share[0] <= _FALSE_ALARMS_OF_CHECKS


def _unmeasured(figures: list[Reading]) -> Iterator[str]:
    for reading in figures:
        if reading.required and (why := reading.estimate.why_undefined):
            yield f"{why[0].upper()}{why[1:]}."
        elif reading.limits is AUC and not reading.decides:
            yield "AUC was measured against checks only, and passing a check is not being right."


def _why_unsettled(reading: Reading) -> str:
    limits = reading.limits
    if reading.meets_target:
        return f"{reading}: too few answers to rule out the {limits.show(limits.limit, 0)} limit."
    return f"{reading}: it misses the {limits.show(limits.target, 0)} target, perhaps by chance."


def _missing_verdicts(measures: DecidingMeasures) -> Iterator[str]:
    """A judge that is silent on the wrong answers must not be trusted for the rest."""
    totals = {"": (measures.verdicts_readable, measures.verdicts_attempted)}
    for name, found in measures.coverage.items():
        totals[f" on {name}"] = found.verdicts_readable, found.verdicts_attempted
    for where, (readable, attempted) in totals.items():
        if attempted and readable / attempted < READABLE_TO_TRUST:
            counts = f"Only {readable:,} of {attempted:,} verdicts{where} were readable"
            yield f"{counts}; trust needs {READABLE_TO_TRUST:.0%}."
    # A judge may be run on a sample of the answers, but the sample must not avoid one class.
    shares = {name: found.answers_attempted for name, found in measures.coverage.items()}
    fullest = max(shares, key=lambda name: (shares[name].interval or (0, 0))[0], default="")
    for name, share in shares.items():
        best = shares[fullest]
        gap = difference(best, share).interval or (0, 0)
        if gap[0] > 0 and (share.value or 0) < READABLE_TO_TRUST * (best.value or 0):
            yield (
                f"It has a verdict on only {share.count:,} of {share.total:,} {name}, "
                f"but on {best.count:,} of {best.total:,} {fullest}."
            )
