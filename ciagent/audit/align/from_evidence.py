"""Converts an audit's evidence into the ratings, labels and rules that an alignment uses. Pure."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ciagent.audit.evidence import Evidence, VerdictRule
from ciagent.core.errors import CiagentError
from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.stats.rates import Numbers
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, Voter

_MAX_GRADES = 21


def is_binary(evidence: Evidence) -> bool:
    """Return whether the judge is compared with its labels as pass or fail."""
    return evidence.rule in (VerdictRule.PASS_FAIL, VerdictRule.RANKING)


def recorded_grid(
    every: Evidence, first: Evidence | None, categories: Sequence[str] = ()
) -> RatingGrid:
    """Return a judge's ratings. `first` is the same evidence limited to the first repeat.

    Evidence does not keep the order of repeats, so only the first call's column is in its place.
    Without `first`, any repeat stands in for it. `categories` keep their positions.
    """
    names = list(dict.fromkeys([*categories, *every.ratings.categories]))
    orders = 2 if every.scale.kind is ScaleKind.PAIRWISE else 1
    values = np.full((len(every), int(every.readable.max(initial=0)) + orders), np.nan)
    rest = _values_by_row(every, names)
    for order in range(orders):
        for row, given in enumerate(_values_by_row(first or every, names, order)):
            if given:
                values[row, order] = given[0 if first else row % len(given)]
                rest[row].remove(values[row, order])
    for row, others in enumerate(rest):
        values[row, orders : orders + len(others)] = others
    return RatingGrid(every.scale, values, names).without_empty_columns()


def _values_by_row(e: Evidence, names: list[str], order: int | None = None) -> list[list[float]]:
    if e.scale.kind is ScaleKind.BINARY:
        votes = zip(e.verdicts.passes.tolist(), e.verdicts.fails.tolist(), strict=True)
        return [[1.0] * passes + [0.0] * fails for passes, fails in votes]
    ratings = e.ratings if order is None else e.ratings.from_source(order)
    values = ratings.values
    if not ratings.is_graded:
        values = np.array([names.index(n) for n in ratings.categories], float)[values.astype(int)]
    return [part.tolist() for part in np.split(values, np.cumsum(ratings.counts)[:-1])]


def label_values(evidence: Evidence) -> Numbers:
    """Return each answer's label in the form of `RatingGrid.values`, or NaN if it has none.

    Several raters give their majority, or on a graded scale their lower median.
    """
    labels = evidence.label_ratings
    if is_binary(evidence):
        values = evidence.labelled_right.astype(float)
    elif labels.is_graded and len(labels.values):
        in_order = labels.values[np.lexsort((labels.values, labels.rows))]
        middle = np.cumsum(labels.counts) - labels.counts + (labels.counts - 1) // 2
        values = in_order[middle]
        if len(np.unique(labels.values)) > _MAX_GRADES:
            raise CiagentError(
                "the labels are continuous scores, so exact agreement with them means little",
                hint="Say which scores pass with --pass-at.",
            )
    else:
        values = labels.plurality.astype(float)
    return np.where(evidence.has_label & evidence.real, values, np.nan)


def voter_of(name: str, grid: RatingGrid, binary: bool) -> Voter:
    """Return the judge as it is used today. Scores with no cut-off pass from the scale's middle."""
    scale = grid.scale
    if not binary or scale.kind is ScaleKind.BINARY:
        return Voter(name)
    if scale.kind is ScaleKind.CATEGORIES:
        return Voter(name, pass_values=scale.pass_values)
    pass_at = sum(_ends(scale, grid.values)) / 2 if scale.pass_at is None else scale.pass_at
    return Voter(name, pass_at=pass_at, lower_is_better=scale.lower_is_better)


def original_rule(name: str, grid: RatingGrid, evidence: Evidence, labels: Numbers) -> DecisionRule:
    """Return the rule of the unaligned judge: one call, with the cut-off in use.

    Scores that are not on the labels' steps are rescaled and rounded to the nearest label. Any
    calibration would otherwise look like a gain.
    """
    rule = DecisionRule((voter_of(name, grid, is_binary(evidence)),), is_binary(evidence))
    scores, grades = grid.values[~np.isnan(grid.values)], np.unique(labels[~np.isnan(labels)])
    if rule.binary or grid.scale.kind is not ScaleKind.GRADED:
        return rule
    if evidence.labels_share_scale and np.all(scores % 1 == 0):
        return rule
    starts = np.append(grades[0], (grades[1:] + grades[:-1]) / 2)
    starts = np.interp(starts, evidence.label_ratings.bounds, _ends(grid.scale, grid.values))
    return replace(rule, calibration=tuple(zip(starts.tolist(), grades.tolist(), strict=True)))


def _ends(scale: Scale, values: Numbers) -> tuple[float, float]:
    if scale.low is not None and scale.high is not None:
        return scale.low, scale.high
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if len(known) else (0, 1)
