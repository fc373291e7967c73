"""What an audit warns about, and what it tells the user to do next."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ciagent.audit.answer_kinds import HARMLESS_PLANTS, WRONG_PLANTS
from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.audit.limits import CONSISTENCY, FALSE_FAILS, FALSE_PASSES, FLIPS, Reading, readings
from ciagent.audit.measures import Measures
from ciagent.audit.scales import describe_rule
from ciagent.audit.verdict import Decision, Verdict
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Estimate, difference, items_needed, rate

ONE_WAY_CLAIM = (
    "A judge that fails where it can be checked should not be trusted where it cannot; "
    "passing there proves nothing about the rest."
)
_SHEET = "--to-label 50 -o sheet.csv, fill it in, then add --labels sheet.csv"
_FIX_ERRORS = "Fix the cause of the missing or unreadable verdicts, and run the audit again."
_UNEVEN_LABELLING = 0.05
_CLEAR_SIGN = 0.15


@dataclass(frozen=True)
class NextStep:
    text: str
    needs_labels: bool = False


def not_measured(measures: Measures) -> list[str]:
    missing = (reading for reading in readings(measures) if not reading.measured)
    return [f"{reading.limits.title}: {reading.estimate.why_undefined}" for reading in missing]


def warnings(e: Evidence, measures: Measures) -> Iterator[str]:
    checked = e.judged & e.checked
    if checked.any() and not np.any(e.judged & (e.known_wrong | (checked & ~e.known_right))):
        yield (
            "This audit is circular: every checked answer is a known-good one, so the checks "
            "cannot catch the judge passing a wrong answer. Add --plant to test that."
        )
    if failing := int(np.sum(~e.real & e.check_failed)):
        yield f"References that fail their own checks count as wrong ({failing:,})."
    if e.reweighted:
        yield "Labels were drawn unevenly, so rates are reweighted and differ from the raw counts."
    elif _labels_follow_verdicts(e):
        yield (
            "The judge's passes and fails were labelled at different rates. If the labels were "
            "chosen by verdict, its error rates are biased. --to-label draws a fair sample."
        )
    if measures.raters.ties:
        yield f"Answers on which the raters tie count as unlabelled ({measures.raters.ties:,})."
    for truth, bias in measures.length_bias.items():
        if _excludes_zero(bias.difference):
            yield (
                f"Length bias: among {truth} answers, it passes {bias.long.value:.0%} of the "
                f"longer half and {bias.short.value:.0%} of the shorter."
            )
    yield from _scale_warnings(e)


def _scale_warnings(e: Evidence) -> Iterator[str]:
    labels = e.label_ratings
    if e.scale.assumed:
        yield (
            f"Nobody said what this judge's scores mean, so the audit assumes that "
            f"{describe_rule(e.scale)}. Confirm or change that with --pass-at or --pass-below."
        )
    elif labels.scale.assumed:
        yield f"For the labels, the audit assumes that {describe_rule(labels.scale)}."
    if labels.counts.any() and not e.has_label.any() and not e.labels_share_scale:
        kinds = (e.scale.kind, labels.scale.kind)
        flag = "--pass-values" if ScaleKind.CATEGORIES in kinds else "--pass-at"
        fix = "Import both" if ScaleKind.PAIRWISE in kinds else f"Add {flag}, or import both"
        yield (
            f"The labels ({labels.scale}) cannot be compared with the verdicts ({e.scale}). "
            f"{fix} with the same --scale."
        )


def reversed_direction(e: Evidence, measures: Measures, name: str) -> tuple[str, NextStep] | None:
    """A reason and a next step, if the labels say that the scores are read the wrong way round."""
    by_labels = measures.auc if measures.auc_against == "labels" else Estimate(None)
    signs = ((by_labels, 0.5), (measures.spearman, 0.0), (measures.cohens_kappa, 0.0))
    estimate, chance = next(((found, at) for found, at in signs if found.interval), signs[0])
    if not estimate.interval or not (e.ratings.is_graded or e.scale.pass_at is not None):
        return None
    # Where the direction was only assumed, a clear sign is enough without proof.
    suspicious = e.scale.assumed and (estimate.value or 0) < chance - _CLEAR_SIGN
    if estimate.interval[1] >= chance and not suspicious:
        return None
    seen, flag = ("higher", "--pass-at") if e.scale.lower_is_better else ("lower", "--pass-below")
    cutoff = sum(e.ratings.bounds) / 2 if e.scale.pass_at is None else e.scale.pass_at
    setting = shlex.quote(f"{name}={cutoff:g}")
    return (
        f"The labels point the other way: better answers get {seen} scores from this judge.",
        NextStep(f"If a {seen} score means a better answer, add {flag} {setting}."),
    )


def faults_hidden_by_pooling(e: Evidence, measures: Measures) -> Iterator[str]:
    """Easy planted answers can outnumber the ones on which a judge goes wrong."""
    for limits, errs, known, plants in (
        (FALSE_PASSES, e.passed, e.surely_wrong, WRONG_PLANTS),
        (FALSE_FAILS, ~e.passed, e.known_right, HARMLESS_PLANTS),
    ):
        if not measures.planted or Reading(limits, getattr(measures, limits.key)).unreliable:
            continue
        parts = {"the answers that were not planted": ~e.of_kind(*plants)}
        parts |= {f"the planted kind {kind}": e.of_kind(kind) for kind in plants}
        for name, part in parts.items():
            alone = Reading(limits, rate(errs, e.judged & known & part, e.design))
            if alone.unreliable:
                yield f"{alone} among {name}, which the pooled figure hides."


def _excludes_zero(estimate: Estimate, margin: float = 0) -> bool:
    low, high = estimate.interval or (0, 0)
    return low > margin or high < -margin


def _labels_follow_verdicts(e: Evidence) -> bool:
    design = e.design.unweighted()
    passes, fails = (rate(e.labelled, e.judged & e.real & s, design) for s in (e.passed, ~e.passed))
    larger = max(passes.value or 0, fails.value or 0)
    return _excludes_zero(difference(passes, fails), margin=larger * _UNEVEN_LABELLING)


def next_step(decision: Decision, measures: Measures, *, can_ask: bool) -> NextStep:
    if decision.verdict is Verdict.ERROR:
        return NextStep(_FIX_ERRORS)
    if decision.verdict is Verdict.TRUSTWORTHY:
        return NextStep(_after_trust(measures, can_ask))
    if decision.verdict is Verdict.INCONCLUSIVE:
        return _what_would_settle(decision, measures, can_ask)
    if decision.on_checks_alone:
        return NextStep(
            f"Label the answers that the judge passed and a check failed: {_SHEET}.", True
        )
    first = "Do not gate on this judge. " if decision.verdict is Verdict.UNRELIABLE else ""
    if decision.at_fault[0].limits is FLIPS:
        return NextStep(
            f"{first}Lower its temperature, make the rubric more exact, or use an ensemble."
        )
    if any(reading.limits is CONSISTENCY for reading in decision.at_fault):
        return NextStep(f"{first}Ask it in both orders, and count a disagreement as a tie.")
    if measures.label_agreement.value is None:
        return NextStep(f"{first}`ciagent judge-align` can improve it from labels: {_SHEET}.", True)
    return NextStep(
        f"{first}Read its mistakes, then run `ciagent judge-align` to look for a better version."
    )


def _after_trust(measures: Measures, can_ask: bool) -> str:
    if measures.rule is VerdictRule.RANKING:
        return "Choose a cut-off from its error rates, and audit that with --pass-at."
    if measures.rule is VerdictRule.PAIRS and measures.position_consistency.value is None:
        return "Test whether the order matters: import verdicts for both orders (column `swapped`)."
    if measures.flip_rate.value is not None:
        return "Add --require trustworthy in CI, and watch for drift with `ciagent trend`."
    how = "add --repeats 5" if can_ask else "import several verdicts per answer (column `repeat`)"
    return f"Test whether it agrees with itself: {how}."


def _what_would_settle(decision: Decision, measures: Measures, can_ask: bool) -> NextStep:
    if any(r.required and not (r.measured and r.decides) for r in readings(measures)):
        can_plant = can_ask and not measures.planted and measures.rule is VerdictRule.PASS_FAIL
        if can_plant and measures.false_fail_rate.value is not None:
            return NextStep("Add --plant, which makes wrong answers out of the known-right ones.")
        other = " Or give the spec's queries a `reference`, and add --plant." if can_plant else ""
        if not decision.verdicts_missing:
            return NextStep(f"Label some answers: {_SHEET}.{other}", True)
    if decision.verdicts_missing:
        return NextStep(_FIX_ERRORS)
    wanted = [need for reading in decision.at_fault if (need := _answers_needed(reading))]
    enough = f"At these rates it takes about {', '.join(wanted)}. " if wanted else ""
    if decision.at_fault and all(r.limits in (FLIPS, CONSISTENCY) for r in decision.at_fault):
        return NextStep(f"{enough}Audit more answers.")
    return NextStep(f"{enough}Label more answers: {_SHEET}.", True)


def _answers_needed(reading: Reading) -> str | None:
    names = {FALSE_PASSES: "known-wrong", FALSE_FAILS: "known-right", FLIPS: "repeated"}
    if reading.limits not in names or not reading.meets_target:
        return None
    needed = items_needed(reading.estimate.value or 0, reading.limits.limit)
    return f"{needed:,} independent {names[reading.limits]} answers" if needed else None
