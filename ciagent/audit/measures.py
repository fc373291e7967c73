"""Every figure of an audit, computed from its evidence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ciagent.audit import category_measures, graded_measures
from ciagent.audit.answer_kinds import HARMLESS_PLANTS, WRONG_PLANTS
from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.audit.graded_measures import CalibrationBand, CutoffErrors
from ciagent.audit.options import DEFAULT_EPSILON, DEFAULT_TARGET_WIDTH
from ciagent.audit.pass_rates import CorrectionMethod, PassRates, pass_rates
from ciagent.audit.raters import Raters, judge_against_raters, rater_agreement
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.agreement import Matrix, cohens_kappa, krippendorffs_alpha
from ciagent.core.stats.alt_test import AltTest
from ciagent.core.stats.correction import labels_needed
from ciagent.core.stats.rates import Estimate, Flags, Rate, difference, rate

_NO_LABELS = "no judged answer has a label"
_NO_CHECKS = "no judged answer was checked"
_NONE_WRONG = "no judged answer is known to be wrong"
_NONE_RIGHT = "no judged answer is known to be right"
NOT_ON_SCALE = "it does not apply to this scale"
_NO_ESTIMATE = Estimate(None, why_undefined=NOT_ON_SCALE)
_NO_RATE = Rate(None, why_undefined=NOT_ON_SCALE, count=0, total=0)


@dataclass(frozen=True)
class ClassCoverage:
    """How completely the judge answered on one class, such as the known-wrong answers."""

    answers_attempted: Rate
    verdicts_attempted: int
    verdicts_readable: int


@dataclass(frozen=True, kw_only=True)
class DecidingMeasures:
    """The figures that the verdict rules read."""

    rule: VerdictRule
    verdicts_attempted: int
    verdicts_readable: int
    coverage: dict[str, ClassCoverage]
    false_pass_rate: Rate
    false_fail_rate: Rate
    flip_rate: Rate
    label_agreement: Rate
    cohens_kappa: Estimate
    label_prevalence: Rate
    """The share of labelled answers that are right."""
    largest_class: float | None
    """The share of labels that are in the most common class."""
    false_pass_rate_without_checks: Rate
    passed_against_checks: Rate
    """The share of checked answers that the judge passed, a check failed, and no label cleared."""
    weighted_kappa: Estimate = _NO_ESTIMATE
    ordinal_alpha: Estimate = _NO_ESTIMATE
    spearman: Estimate = _NO_ESTIMATE
    kendall: Estimate = _NO_ESTIMATE
    pearson: Estimate = _NO_ESTIMATE
    mae: Estimate = _NO_ESTIMATE
    rmse: Estimate = _NO_ESTIMATE
    bias: Estimate = _NO_ESTIMATE
    """The mean of the judge's score minus the label."""
    large_error_rate: Rate = _NO_RATE
    """The share of scores that are more than a third of the scale away from the label."""
    auc: Estimate = _NO_ESTIMATE
    auc_against: str | None = None
    """`labels` (which includes planted answers) or `checks`."""
    recall: dict[str, Rate] = field(default_factory=dict)
    position_consistency: Rate = _NO_RATE


@dataclass(frozen=True, kw_only=True)
class GroupMeasures(DecidingMeasures):
    judge_pass_rate: Rate
    corrected_pass_rate: Estimate
    correction_method: CorrectionMethod | None
    mean_score: Estimate


@dataclass(frozen=True)
class LengthBias:
    """The judge's pass rate on answers with one label, split at their median length."""

    short: Rate
    long: Rate
    difference: Estimate


@dataclass(frozen=True)
class CheckAccuracy:
    """The checks, compared with the labels."""

    matrix: Matrix
    """The checks take the judge's place in this matrix."""
    wrong_answers_caught: Rate
    false_alarms: Rate
    wrong_when_judge_passed_check_failed: Rate


@dataclass(frozen=True)
class LabelsNeeded:
    """How many more random labels narrow the corrected pass rate's interval to `width`."""

    width: float
    more_labels: int | None
    """None if labelling every answer would not be enough."""


@dataclass(frozen=True, kw_only=True)
class Measures(GroupMeasures):
    true_positive_rate: Rate
    true_negative_rate: Rate
    wrong_share_of_passes: Rate
    check_agreement: Rate
    krippendorffs_alpha: Estimate
    labels_needed: LabelsNeeded | None
    passes_on_empty_retrieval: Rate
    planted: dict[str, Rate]
    """For each kind, how often the judge failed a wrong copy or passed a harmless one."""
    length_bias: dict[str, LengthBias]
    """Under the keys "wrong" and "right"."""
    raters: Raters
    alt_test: AltTest | None
    check_accuracy: CheckAccuracy
    retest_spread: Estimate = _NO_ESTIMATE
    """The standard deviation of the scores that one answer gets."""
    cutoffs: list[CutoffErrors] = field(default_factory=list)
    calibration: list[CalibrationBand] = field(default_factory=list)
    tie_rate: Rate = _NO_RATE
    label_tie_rate: Rate = _NO_RATE
    first_shown_wins: Rate = _NO_RATE
    longer_wins: Rate = _NO_RATE
    longer_wins_by_labels: Rate = _NO_RATE


def deciding_measures(e: Evidence, *, with_ranks: bool = False) -> DecidingMeasures:
    """Rank statistics are slow, so they are computed only if the rule or `with_ranks` asks."""
    found: dict[str, Any] = _pass_fail_measures(e)
    if e.ratings.is_graded:
        with_ranks |= e.rule is VerdictRule.CORRELATION
        found |= graded_measures.against_labels(e, with_ranks=with_ranks) | graded_measures.auc(e)
    elif e.scale.kind is not ScaleKind.BINARY:
        found["recall"] = category_measures.recall(e)
    if e.rule is VerdictRule.PAIRS:
        found["position_consistency"] = category_measures.position_consistency(e)
    if e.rule is not VerdictRule.PASS_FAIL:
        found |= (graded_measures if e.ratings.is_graded else category_measures).exact_agreement(e)
        found |= {"false_pass_rate": _NO_RATE, "false_fail_rate": _NO_RATE}
    classes, readable = _label_classes(e), int(e.readable.sum())
    masses = [
        e.design.weights[members & e.rated & e.has_label].sum() for members in classes.values()
    ]
    return DecidingMeasures(
        rule=e.rule,
        verdicts_attempted=readable + int(e.errors.sum()),
        verdicts_readable=readable,
        coverage={name: _coverage(e, members) for name, members in classes.items()},
        largest_class=float(max(masses) / sum(masses)) if sum(masses) else None,
        flip_rate=_flip_rate(e),
        **found,
    )


def _flip_rate(e: Evidence) -> Rate:
    """A pair counts once for each order, and only repeats in the same order are compared."""
    flipped, repeated, design = e.flipped, e.readable > 1, e.design.unweighted()
    if e.rule is VerdictRule.PAIRS:
        flipped = np.concatenate([order.spread > 0 for order in e.orders])
        repeated = np.concatenate([order.counts > 1 for order in e.orders])
        design = design[np.tile(np.arange(len(e)), 2)]
    return rate(flipped, repeated, design, if_none="no answer has two readable verdicts")


def _pass_fail_measures(e: Evidence) -> dict[str, Estimate]:
    labelled, design = e.judged & e.labelled, e.design
    # An unseen pass or fail weighs as much as the heaviest answer that got this verdict.
    of_pass, of_fail = (
        float(e.label_weights[e.judged & side].max(initial=e.label_weights.min(initial=1)))
        for side in (e.passed, ~e.passed)
    )

    def false_passes(wrong: Flags) -> Rate:
        among = e.judged & wrong
        return rate(e.passed, among, design, if_none=_NONE_WRONG, unseen=(of_pass, of_fail))

    right, overruled = e.judged & e.known_right, e.passed & e.check_failed & ~e.labelled_right
    return {
        "false_pass_rate": false_passes(e.known_wrong),
        "false_pass_rate_without_checks": false_passes(e.surely_wrong),
        "false_fail_rate": rate(
            ~e.passed, right, design, if_none=_NONE_RIGHT, unseen=(of_fail, of_pass)
        ),
        "label_agreement": rate(e.passed == e.labelled_right, labelled, design, if_none=_NO_LABELS),
        "cohens_kappa": cohens_kappa(
            e.passed[labelled], e.labelled_right[labelled], design[labelled]
        ),
        "label_prevalence": rate(
            e.labelled_right, e.rated & e.labelled, design, if_none=_NO_LABELS
        ),
        "passed_against_checks": rate(
            overruled, e.judged & e.checked, design.unweighted(), if_none=_NO_CHECKS
        ),
    }


def _label_classes(e: Evidence) -> dict[str, Flags]:
    labels = e.label_ratings
    if e.rule in (VerdictRule.PASS_FAIL, VerdictRule.RANKING):
        classes = {"known-wrong answers": e.known_wrong, "known-right answers": e.known_right}
    elif e.has_label.any():
        names = ("low", "middling", "high") if labels.is_graded else map(repr, labels.categories)
        codes = np.where(e.has_label, labels.thirds() if labels.is_graded else labels.plurality, -1)
        classes = {f"answers labelled {name}": codes == code for code, name in enumerate(names)}
    else:
        classes = {}
    return {name: members for name, members in classes.items() if members.any()}


def _coverage(e: Evidence, members: Flags) -> ClassCoverage:
    attempted = e.readable + e.errors
    return ClassCoverage(
        rate(attempted > 0, members, e.design.unweighted()),
        int(attempted[members].sum()),
        int(e.readable[members].sum()),
    )


def group_measures(e: Evidence, rates: PassRates, *, with_ranks: bool = False) -> GroupMeasures:
    return GroupMeasures(
        **vars(deciding_measures(e, with_ranks=with_ranks)),
        judge_pass_rate=rates.judged,
        corrected_pass_rate=rates.corrected.estimate,
        correction_method=rates.method,
        mean_score=graded_measures.mean_score(e) if e.ratings.is_graded else _NO_ESTIMATE,
    )


def measure(
    e: Evidence, *, epsilon: float = DEFAULT_EPSILON, target_width: float = DEFAULT_TARGET_WIDTH
) -> Measures:
    shared, plain = group_measures(e, pass_rates(e), with_ranks=True), e.design.unweighted()
    real = e.judged & e.real
    planted = {
        kind.value: rate(e.passed == (kind in HARMLESS_PLANTS), among, plain)
        for kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)
        if not e.real.all() and (among := e.judged & e.of_kind(kind)).any()
    }
    of_scale: dict[str, Any] = {}
    if e.ratings.is_graded:
        of_scale["retest_spread"] = graded_measures.retest_spread(e)
        of_scale["cutoffs"] = graded_measures.cutoff_errors(e)
        of_scale["calibration"] = graded_measures.calibration(e)
    elif e.rule is VerdictRule.PAIRS:
        of_scale = category_measures.preferences(e)
    return Measures(
        **vars(shared),
        **of_scale,
        true_positive_rate=_complement(shared.false_fail_rate),
        true_negative_rate=_complement(shared.false_pass_rate),
        # Planted answers are left out, because their number says nothing about the agent.
        wrong_share_of_passes=rate(
            ~e.labelled_right,
            e.labelled & e.passed,
            e.design,
            if_none="the judge passed no labelled answer",
        ),
        check_agreement=rate(
            e.passed != e.check_failed, e.judged & e.checked, plain, if_none=_NO_CHECKS
        ),
        krippendorffs_alpha=_alpha_of_repeats(e),
        labels_needed=_labels_needed(e, shared, target_width),
        passes_on_empty_retrieval=rate(
            e.passed,
            real & e.retrieval_empty,
            plain,
            if_none="no judged answer is known to have had an empty retrieval",
        ),
        planted=planted,
        length_bias={
            "wrong": _length_bias(e, real & e.labelled & ~e.labelled_right),
            "right": _length_bias(e, real & e.labelled_right),
        },
        raters=rater_agreement(e),
        alt_test=judge_against_raters(e, epsilon),
        check_accuracy=_check_accuracy(e),
    )


def label_matrix(e: Evidence) -> Matrix:
    among = e.judged & e.labelled
    return Matrix.of(e.passed[among], e.labelled_right[among])


def check_matrix(e: Evidence) -> Matrix:
    among = e.judged & e.checked
    return Matrix.of(e.passed[among], ~e.check_failed[among])


def _alpha_of_repeats(e: Evidence) -> Estimate:
    if e.rule is VerdictRule.PASS_FAIL:
        return krippendorffs_alpha(e.verdicts.passes, e.verdicts.fails, design=e.design)
    if e.rule is VerdictRule.PAIRS:
        votes = np.vstack([order.tally for order in e.orders])
        return krippendorffs_alpha(*votes.T, design=e.design[np.tile(np.arange(len(e)), 2)])
    if e.rule is VerdictRule.CATEGORIES:
        return krippendorffs_alpha(*e.ratings.tally.T, design=e.design)
    return _NO_ESTIMATE


def _labels_needed(e: Evidence, found: GroupMeasures, width: float) -> LabelsNeeded | None:
    if found.correction_method is not CorrectionMethod.POST_STRATIFIED:
        return None
    real = e.rated & e.real
    sizes = int(np.sum(real & e.labelled)), int(real.sum())
    return LabelsNeeded(width, labels_needed(found.corrected_pass_rate, *sizes, width))


def _complement(errors: Rate) -> Rate:
    if errors.value is None or errors.interval is None:
        return errors
    low, high = errors.interval
    count = errors.total - errors.count
    return Rate(1 - errors.value, (1 - high, 1 - low), count=count, total=errors.total)


def _length_bias(e: Evidence, among: Flags) -> LengthBias:
    among = among & (e.lengths >= 0)
    is_long = e.lengths > (np.median(e.lengths[among]) if among.any() else 0)
    short, long = (
        rate(e.passed, among & half, e.design, if_none="too few labelled answers with text")
        for half in (~is_long, is_long)
    )
    return LengthBias(short, long, difference(long, short))


def _check_accuracy(e: Evidence) -> CheckAccuracy:
    both = e.checked & e.labelled

    def share(hits: Flags, among: Flags) -> Rate:
        return rate(hits, both & among, e.design, if_none="no such answer is checked and labelled")

    return CheckAccuracy(
        matrix=Matrix.of(~e.check_failed[both], e.labelled_right[both]),
        wrong_answers_caught=share(e.check_failed, ~e.labelled_right),
        false_alarms=share(e.check_failed, e.labelled_right),
        wrong_when_judge_passed_check_failed=share(~e.labelled_right, e.passed & e.check_failed),
    )
