"""The figures of a judge that gives categories, or that picks the better answer of a pair."""

from dataclasses import dataclass

import numpy as np

from ciagent.audit.evidence import TIE, Evidence, VerdictRule
from ciagent.audit.graded_measures import bands_of
from ciagent.core.stats.agreement import category_kappa
from ciagent.core.stats.rates import Counts, Design, Estimate, Rate, rate

POSITIONS = ("shown first", "shown second")
_MAX_MATRIX_CATEGORIES = 100
_NO_LABELS = "no judged answer has a label on the judge's scale"


@dataclass(frozen=True)
class ConfusionMatrix:
    verdicts: list[str]
    labels: list[str]
    counts: list[list[int]]
    """One row for each of `verdicts`, with one count for each of `labels`."""


@dataclass(frozen=True)
class _Choices:
    """One entry for each judged answer. A pair has one for each order in which it was judged."""

    rows: Counts
    swapped: Counts
    verdicts: Counts
    labels: Counts
    """-1 for an answer without a label."""
    design: Design

    @classmethod
    def of(cls, e: Evidence) -> "_Choices":
        given = e.winners if e.rule is VerdictRule.PAIRS else e.ratings.plurality[None]
        swapped, rows = np.nonzero(given >= 0)
        labels = np.full(len(e), -1)
        if e.labelled_on_scale.any():
            labels = np.where(e.labelled_on_scale, e.label_ratings.plurality, -1)
        return cls(rows, swapped, given[swapped, rows], labels[rows], e.design[rows])


def exact_agreement(e: Evidence) -> dict[str, Estimate]:
    c = _Choices.of(e)
    known = c.labels >= 0
    return {
        "label_agreement": rate(c.verdicts == c.labels, known, c.design, if_none=_NO_LABELS),
        "cohens_kappa": category_kappa(c.verdicts[known], c.labels[known], c.design[known]),
    }


def recall(e: Evidence) -> dict[str, Rate]:
    """For each class of label, how often the judge gave it.

    The classes of a pair are the positions in which its better answer was shown.
    """
    c = _Choices.of(e)
    agrees = c.verdicts == c.labels
    if e.rule is VerdictRule.PAIRS:
        decisive = (c.labels >= 0) & (c.labels != TIE)
        why = "no labelled pair had its better answer {}"
        return {
            name: rate(
                agrees, decisive & (c.labels ^ c.swapped == n), c.design, if_none=why.format(name)
            )
            for n, name in enumerate(POSITIONS)
        }
    return {
        e.ratings.categories[label]: rate(agrees, c.labels == label, c.design)
        for label in np.unique(c.labels[c.labels >= 0])
    }


def position_consistency(e: Evidence) -> Rate:
    both_orders = (e.winners[0] >= 0) & (e.winners[1] >= 0)
    why = "no pair was judged in both orders"
    return rate(~e.order_changes_winner, both_orders, e.design.unweighted(), if_none=why)


def preferences(e: Evidence) -> dict[str, Rate]:
    """How often a pairwise judge ties, and how often it picks the first or the longer answer."""
    c = _Choices.of(e)
    plain, decisive = c.design.unweighted(), c.verdicts != TIE
    first, second = e.lengths[c.rows], e.lengths_b[c.rows]
    unequal, longer = (first >= 0) & (second >= 0) & (first != second), second > first
    labelled = c.labels >= 0
    no_texts = "no pair with a winner has two texts of different lengths"
    return {
        "tie_rate": rate(~decisive, c.verdicts >= 0, plain),
        "label_tie_rate": rate(c.labels == TIE, labelled, c.design, if_none=_NO_LABELS),
        "first_shown_wins": rate(
            c.verdicts == c.swapped, decisive, plain, if_none="no pair has a winner"
        ),
        "longer_wins": rate(c.verdicts == longer, decisive & unequal, plain, if_none=no_texts),
        "longer_wins_by_labels": rate(
            c.labels == longer, labelled & (c.labels != TIE) & unequal, c.design, if_none=no_texts
        ),
    }


def confusion_matrix(e: Evidence) -> ConfusionMatrix | None:
    """The raw counts of the judge's grades or categories against the labels."""
    on_scale = bool(e.labelled_on_scale.any())
    among = e.rated & (e.labelled_on_scale if on_scale else e.labelled)
    if not e.ratings.counts[among].any() or len(e.ratings.categories) > _MAX_MATRIX_CATEGORIES:
        return None
    label_names, labels = ["fail", "pass"], e.labelled_right.astype(np.int64)
    if e.ratings.is_graded:
        theirs, whole = e.label_ratings, e.ratings.whole_grades
        if on_scale:
            # On a 0-1 scale, whole grades are too coarse for a judge that gives fractions.
            graded = theirs.whole_grades and (whole or np.ptp(theirs.bounds) > 1)
            label_names, labels = bands_of(theirs.mean, theirs.bounds, graded)
            whole = graded if e.labels_share_scale else whole
        names, verdicts = bands_of(e.scores, e.ratings.bounds, whole)
        verdicts, labels = verdicts[among], labels[among]
    else:
        c, names = _Choices.of(e), list(e.ratings.categories)
        label_names, labels = (names, c.labels) if on_scale else (label_names, labels[c.rows])
        verdicts, labels = c.verdicts[among[c.rows]], labels[among[c.rows]]
    width = len(label_names)
    counts = np.bincount(verdicts * width + labels, minlength=len(names) * width)
    return ConfusionMatrix(names, label_names, counts.reshape(-1, width).tolist())
