"""Every figure of an audit, from its evidence."""

from dataclasses import dataclass

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.kinds import HARMLESS_PLANTS, WRONG_PLANTS
from ciagent.core.stats.agreement import (
    Matrix,
    cohens_kappa,
    krippendorffs_alpha,
    pairwise_agreement,
)
from ciagent.core.stats.correction import corrected_pass_rate
from ciagent.core.stats.rates import Estimate, Flags, Rate, difference, rate

_NO_LABELS = "no judged answer has a label"
_NO_CHECKS = "no judged answer was checked"
_NONE_WRONG = "no judged answer is known to be wrong"
_NONE_RIGHT = "no judged answer is known to be right"


@dataclass(frozen=True)
class Deciding:
    """The figures that the verdict rule reads."""

    verdicts_attempted: int
    verdicts_readable: int
    false_pass_rate: Rate
    false_fail_rate: Rate
    flip_rate: Rate
    label_agreement: Rate
    cohens_kappa: Estimate
    label_prevalence: Rate
    """The share of labelled answers that are right."""
    false_pass_rate_without_checks: Rate
    passed_against_checks: Rate
    """The share of checked answers that the judge passed, a check failed, and no label cleared."""


@dataclass(frozen=True)
class LengthBias:
    """The judge's pass rate on answers with one label, split at their median length."""

    short: Rate
    long: Rate
    difference: Estimate


@dataclass(frozen=True)
class Raters:
    """Agreement between people, which is about the best that a judge can show against them."""

    answers: int
    """With two labels or more."""
    ties: int
    agreement: float | None
    krippendorffs_alpha: Estimate


@dataclass(frozen=True)
class CheckAccuracy:
    """The checks, held against the labels."""

    matrix: Matrix
    """With the checks in the judge's place."""
    wrong_answers_caught: Rate
    false_alarms: Rate
    wrong_when_judge_passed_check_failed: Rate


@dataclass(frozen=True)
class Measures(Deciding):
    true_positive_rate: Rate
    true_negative_rate: Rate
    wrong_share_of_passes: Rate
    check_agreement: Rate
    krippendorffs_alpha: Estimate
    judge_pass_rate: Rate
    corrected_pass_rate: Estimate
    passes_on_empty_retrieval: Rate
    planted: dict[str, Rate]
    """By kind, how often the judge was right: it failed the wrong and passed the harmless."""
    length_bias: dict[str, LengthBias]
    """Under "wrong" and "right"."""
    raters: Raters
    check_accuracy: CheckAccuracy


def deciding_measures(e: Evidence) -> Deciding:
    labelled, plain = e.judged & e.labelled, e.design.unweighted()
    # An unseen pass or fail weighs as much as the heaviest answer that got this verdict.
    of_pass, of_fail = (
        float(e.label_weights[e.judged & side].max(initial=e.label_weights.min(initial=1)))
        for side in (e.passed, ~e.passed)
    )

    def false_passes(wrong: Flags) -> Rate:
        among = e.judged & wrong
        return rate(e.passed, among, e.design, if_none=_NONE_WRONG, unseen=(of_pass, of_fail))

    readable = int(e.verdicts.total.sum())
    return Deciding(
        verdicts_attempted=readable + int(e.errors.sum()),
        verdicts_readable=readable,
        false_pass_rate=false_passes(e.known_wrong),
        false_fail_rate=rate(
            ~e.passed,
            e.judged & e.known_right,
            e.design,
            if_none=_NONE_RIGHT,
            unseen=(of_fail, of_pass),
        ),
        flip_rate=rate(
            e.verdicts.split,
            e.verdicts.total > 1,
            plain,
            if_none="no answer has two readable verdicts",
        ),
        label_agreement=rate(e.passed == e.labelled_right, labelled, e.design, if_none=_NO_LABELS),
        cohens_kappa=cohens_kappa(
            e.passed[labelled], e.labelled_right[labelled], e.design[labelled]
        ),
        label_prevalence=rate(e.labelled_right, labelled, e.design, if_none=_NO_LABELS),
        false_pass_rate_without_checks=false_passes(e.surely_wrong),
        passed_against_checks=rate(
            e.passed & e.check_failed & ~e.labelled_right,
            e.judged & e.checked,
            plain,
            if_none=_NO_CHECKS,
        ),
    )


def measure(e: Evidence) -> Measures:
    deciding, plain = deciding_measures(e), e.design.unweighted()
    real = e.judged & e.real
    planted = {
        kind.value: rate(e.passed == (kind in HARMLESS_PLANTS), e.judged & e.of_kind(kind), plain)
        for kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)
    }
    return Measures(
        **vars(deciding),
        true_positive_rate=_complement(deciding.false_fail_rate),
        true_negative_rate=_complement(deciding.false_pass_rate),
        # Planted answers are left out: their number is our choice, not the agent's.
        wrong_share_of_passes=rate(
            ~e.labelled_right,
            e.labelled & e.passed,
            e.design,
            if_none="the judge passed no labelled answer",
        ),
        check_agreement=rate(
            e.passed != e.check_failed, e.judged & e.checked, plain, if_none=_NO_CHECKS
        ),
        krippendorffs_alpha=krippendorffs_alpha(e.verdicts.passes, e.verdicts.fails),
        judge_pass_rate=rate(e.passed, real, plain, if_none="no answer of the agent was judged"),
        corrected_pass_rate=corrected_pass_rate(
            e.passed[real], e.labelled[real], e.labelled_right[real], e.design[real]
        ),
        passes_on_empty_retrieval=rate(
            e.passed,
            real & e.retrieval_empty,
            plain,
            if_none="no judged answer is known to have had an empty retrieval",
        ),
        planted={kind: found for kind, found in planted.items() if found.total},
        length_bias={
            "wrong": _length_bias(e, real & e.labelled & ~e.labelled_right),
            "right": _length_bias(e, real & e.labelled_right),
        },
        raters=Raters(
            answers=int(np.sum(e.labels.total > 1)),
            ties=int(np.sum((e.labels.total > 0) & ~e.labelled)),
            agreement=pairwise_agreement(e.labels.passes, e.labels.fails),
            krippendorffs_alpha=krippendorffs_alpha(e.labels.passes, e.labels.fails),
        ),
        check_accuracy=_check_accuracy(e),
    )


def label_matrix(e: Evidence) -> Matrix:
    among = e.judged & e.labelled
    return Matrix.of(e.passed[among], e.labelled_right[among])


def check_matrix(e: Evidence) -> Matrix:
    among = e.judged & e.checked
    return Matrix.of(e.passed[among], ~e.check_failed[among])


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
