"""What an audit's figures should warn of, and what to do next."""

from collections.abc import Iterator

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.kinds import HARMLESS_PLANTS, WRONG_PLANTS
from ciagent.audit.measures import Measures
from ciagent.audit.verdict import (
    FALSE_FAILS,
    FALSE_PASSES,
    FLIPS,
    LINES,
    READABLE_TO_TRUST,
    Decision,
    Reading,
    Verdict,
)
from ciagent.core.stats.rates import Estimate, Rate, difference, items_needed, rate

ONE_WAY_CLAIM = (
    "A judge that fails where it can be checked should not be trusted where it cannot; "
    "passing there proves nothing about the rest."
)
_SHEET = "--to-label {} -o sheet.csv, fill it in, then add --labels sheet.csv"
_USUAL_SHEET = 50
_UNEVEN_LABELLING = 0.05


def not_measured(measures: Measures) -> list[str]:
    estimates = ((line, getattr(measures, line.key)) for line in LINES)
    return [
        f"{line.title}: {found.why_undefined}" for line, found in estimates if found.value is None
    ]


def warnings(e: Evidence, measures: Measures) -> Iterator[str]:
    checked = e.judged & e.checked
    if checked.any() and not np.any(e.judged & (e.known_wrong | (checked & ~e.known_right))):
        yield (
            "This audit is circular: every checked answer is a known-good one that the checks "
            "pass, so they cannot catch the judge passing a wrong one. --plant breaks the circle."
        )
    if failing := int(np.sum(~e.real & e.check_failed)):
        yield f"References that fail their own checks count as wrong ({failing:,})."
    if e.reweighted:
        yield "Labels were drawn unevenly, so rates are reweighted and differ from the raw counts."
    elif _labels_follow_verdicts(e):
        yield (
            "The judge's passes and fails were labelled at different rates. If the labels were "
            "chosen by verdict, the rates are biased; --to-label draws a sample that is not."
        )
    if measures.raters.ties:
        yield f"Answers on which the raters tie count as unlabelled ({measures.raters.ties:,})."
    for truth, bias in measures.length_bias.items():
        if _excludes_zero(bias.difference):
            yield (
                f"Length bias: among {truth} answers, it passes {bias.long.value:.0%} of the "
                f"longer half and {bias.short.value:.0%} of the shorter."
            )


def faults_hidden_by_pooling(e: Evidence, measures: Measures) -> Iterator[str]:
    """Easy planted answers can outnumber the ones on which a judge goes wrong."""
    for line, errs, known, plants in (
        (FALSE_PASSES, e.passed, e.surely_wrong, WRONG_PLANTS),
        (FALSE_FAILS, ~e.passed, e.known_right, HARMLESS_PLANTS),
    ):
        pooled = Reading.of(line, getattr(measures, line.key))
        if not measures.planted or pooled is None or pooled.unreliable:
            continue
        parts = {"the answers that were not planted": ~e.of_kind(*plants)}
        parts |= {f"the planted kind {kind}": e.of_kind(kind) for kind in plants}
        for name, part in parts.items():
            alone = Reading.of(line, rate(errs, e.judged & known & part, e.design))
            if alone and alone.unreliable:
                yield f"{alone} among {name}, which the pooled figure hides."


def _excludes_zero(estimate: Estimate, margin: float = 0) -> bool:
    low, high = estimate.interval or (0, 0)
    return low > margin or high < -margin


def _labels_follow_verdicts(e: Evidence) -> bool:
    design = e.design.unweighted()
    passes, fails = (rate(e.labelled, e.judged & e.real & s, design) for s in (e.passed, ~e.passed))
    most = max(passes.value or 0, fails.value or 0)
    return _excludes_zero(difference(passes, fails), margin=most * _UNEVEN_LABELLING)


def next_step(decision: Decision, measures: Measures, *, can_ask: bool) -> str:
    match decision.verdict:
        case Verdict.ERROR:
            return "Mend the cause of the errors, and run the audit again."
        case Verdict.TRUSTWORTHY if measures.flip_rate.value is None:
            return _how_to_repeat(can_ask)
        case Verdict.TRUSTWORTHY:
            return "Keep it so in CI with --require trustworthy."
        case Verdict.INCONCLUSIVE:
            return _what_would_settle(decision, measures, can_ask)
    if decision.on_checks_alone:
        sheet = _SHEET.format(_USUAL_SHEET)
        return f"Label the answers that the judge passed and a check failed: {sheet}."
    first = "Do not gate on this judge. " if decision.verdict is Verdict.UNRELIABLE else ""
    if decision.at_fault[0].line is FLIPS:
        return f"{first}Lower its temperature, make the rubric less open, or use an ensemble."
    return (
        f"{first}Read its mistakes, change the rubric or the model, and compare the versions "
        "with --judge OLD --judge NEW."
    )


def _how_to_repeat(can_ask: bool) -> str:
    if can_ask:
        return "See whether it agrees with itself, with --repeats 5."
    return (
        "See whether it agrees with itself: import several verdicts per answer (column `repeat`)."
    )


def _what_would_settle(decision: Decision, measures: Measures, can_ask: bool) -> str:
    if measures.false_pass_rate.value is None or measures.false_fail_rate.value is None:
        if can_ask and not measures.planted and measures.false_fail_rate.value is not None:
            return "Add --plant, which makes wrong answers out of the known-right ones."
        step = f"Label some answers: {_SHEET.format(_USUAL_SHEET)}."
        if can_ask and not measures.planted:
            step += " Or give the spec's queries a `reference`, and add --plant."
        return step
    if measures.verdicts_readable < READABLE_TO_TRUST * measures.verdicts_attempted:
        return "Mend the cause of the errors, and run the audit again."
    wanted = [need for reading in decision.at_fault if (need := _answers_needed(reading))]
    enough = f"At these rates it takes about {', '.join(wanted)}. " if wanted else ""
    if all(reading.line is FLIPS for reading in decision.at_fault) and decision.at_fault:
        return f"{enough}Audit more answers."
    return f"{enough}Label more answers: {_SHEET.format(_USUAL_SHEET)}."


def _answers_needed(reading: Reading) -> str | None:
    names = {FALSE_PASSES: "known-wrong", FALSE_FAILS: "known-right", FLIPS: "repeated"}
    estimate = reading.estimate
    if reading.line not in names or not reading.looks_good or not isinstance(estimate, Rate):
        return None
    needed = items_needed(reading.value, reading.line.bad)
    return f"{needed:,} independent {names[reading.line]} answers" if needed else None
