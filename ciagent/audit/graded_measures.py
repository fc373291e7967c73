"""The figures of a judge that gives scores."""

from dataclasses import dataclass

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.core.stats import graded
from ciagent.core.stats.agreement import category_kappa
from ciagent.core.stats.rates import Counts, Estimate, Flags, Numbers, Rate, rate

_MAX_GRADES = 11
_BANDS = 5
_MAX_CUTOFFS = 21
_NO_LABELS = "no scored answer has a label on the judge's scale"
_OTHER_SCALE = Estimate(None, why_undefined="the labels are on another scale than the judge")


@dataclass(frozen=True)
class CutoffErrors:
    """The error rates that the judge would have at one cut-off."""

    cutoff: float
    false_pass_rate: Rate
    false_fail_rate: Rate


@dataclass(frozen=True)
class CalibrationBand:
    name: str
    mean_score: float
    share_right: Rate


def against_labels(e: Evidence, *, with_ranks: bool) -> dict[str, Estimate]:
    """Compare the scores with graded labels. On another scale, only correlations are defined."""
    among = e.rated & e.labelled_on_scale
    scores, labels, design = e.scores[among], e.label_ratings.mean[among], e.design[among]
    if e.scale.lower_is_better != e.label_ratings.scale.lower_is_better:
        scores = -scores
    found = dict(vars(graded.score_agreement(scores, labels, design)))
    if with_ranks:
        found |= vars(graded.rank_agreement(scores, labels, design))
    if among.any() and not e.labels_share_scale:
        return found | dict.fromkeys(
            found.keys() - {"pearson", "spearman", "kendall"}, _OTHER_SCALE
        )
    far = np.abs(e.scores - e.label_ratings.mean) > e.large_gap
    return found | {"large_error_rate": rate(far, among, e.design, if_none=_NO_LABELS)}


def exact_agreement(e: Evidence) -> dict[str, Estimate]:
    """Agreement and κ on whole grades. Two continuous scores are almost never equal."""
    among, why = e.rated & e.labelled_on_scale & e.labels_share_scale, _NO_LABELS
    if among.any() and not (e.ratings.whole_grades and e.label_ratings.whole_grades):
        among, why = among & False, "the scores are not whole grades"
    pairs = np.floor(np.array([e.scores[among], e.label_ratings.mean[among]]) + 0.5)
    verdicts, labels = np.unique(pairs, return_inverse=True)[1].reshape(2, -1)
    design = e.design[among]
    kappa = category_kappa(verdicts, labels, design)
    return {
        "label_agreement": rate(
            verdicts == labels, np.ones(len(labels), bool), design, if_none=why
        ),
        "cohens_kappa": kappa if among.any() else Estimate(None, why_undefined=why),
    }


def ranking_truth(e: Evidence) -> tuple[str, Flags, Flags]:
    """The source of truth for AUC, and the scored answers that it calls right and wrong.

    Checks are used only if labels and planted answers do not supply both kinds.
    """
    right, wrong = e.rated & e.known_right, e.rated & e.surely_wrong
    if (right.any() and wrong.any()) or not np.any(e.rated & e.checked):
        return "labels", right, wrong
    return "checks", e.rated & e.checked & ~e.check_failed, e.rated & e.check_failed


def auc(e: Evidence) -> dict[str, object]:
    source, right, wrong = ranking_truth(e)
    among = right | wrong
    scores = -e.scores[among] if e.scale.lower_is_better else e.scores[among]
    design = e.design[among] if source == "labels" else e.design[among].unweighted()
    found = graded.auc(scores, right[among], design)
    return {"auc": found, "auc_against": None if found.value is None else source}


def mean_score(e: Evidence) -> Estimate:
    among = e.rated & e.real
    return graded.mean(e.scores[among], e.ratings.bounds, e.design[among].unweighted())


def retest_spread(e: Evidence) -> Estimate:
    low, high = e.ratings.bounds
    repeated = e.readable > 1
    variances, design = e.ratings.variance[repeated], e.design[repeated].unweighted()
    return graded.pooled_deviation(variances, (high - low) ** 2 / 2, design)


def cutoff_errors(e: Evidence) -> list[CutoffErrors]:
    """The error rates at each score that was given, or at even steps if there are many."""
    source, right, wrong = ranking_truth(e)
    if not (right.any() and wrong.any()):
        return []
    cutoffs = np.unique(e.ratings.values)
    if len(cutoffs) > _MAX_CUTOFFS:
        cutoffs = np.round(np.linspace(*e.ratings.bounds, _MAX_CUTOFFS), 10)
    cutoffs = np.union1d(cutoffs[1:], [] if e.scale.pass_at is None else [e.scale.pass_at])
    design = e.design if source == "labels" else e.design.unweighted()
    found = []
    for cutoff in cutoffs.tolist():
        votes = e.ratings.votes_at(cutoff)
        passed = votes.passes > votes.fails
        found.append(
            CutoffErrors(cutoff, rate(passed, wrong, design), rate(~passed, right, design))
        )
    return found


def calibration(e: Evidence) -> list[CalibrationBand]:
    """For each grade or band of scores, the share of answers that are right."""
    source, right, wrong = ranking_truth(e)
    if not (right.any() and wrong.any()):
        return []
    design = e.design if source == "labels" else e.design.unweighted()
    names, bands = bands_of(e.scores, e.ratings.bounds, e.ratings.whole_grades)
    members = ((right | wrong) & (bands == band) for band in range(len(names)))
    return [
        CalibrationBand(name, float(e.scores[among].mean()), rate(right, among, design))
        for name, among in zip(names, members, strict=True)
        if among.any()
    ]


def bands_of(scores: Numbers, bounds: tuple[float, float], whole: bool) -> tuple[list[str], Counts]:
    """Name the grades of a short scale, or else five equal bands, and place each score in one."""
    low, high = bounds
    if whole and high - low < _MAX_GRADES:
        grades = np.arange(np.ceil(low), high + 0.5)
        return [f"{grade:g}" for grade in grades], np.digitize(scores, grades[1:] - 0.5)
    edges = np.round(np.linspace(low, high, _BANDS + 1), 10)
    names = [f"{edges[band]:.3g}–{edges[band + 1]:.3g}" for band in range(_BANDS)]
    return names, np.digitize(scores, edges[1:-1])
