"""The candidates that need no model call, fitted and compared on the working part. Pure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from ciagent.audit.align.proof import LabelFit, kappa_of, label_fit
from ciagent.audit.align.split import LabelledSet
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Numbers
from ciagent.judge.aligned_decision import DecisionRule, Voter, mean_scores

_FOLDS = 5
_MAX_PANEL_POOL = 6
_PANEL_SIZES = (2, 3, 5)

_Fitter = Callable[[DecisionRule, LabelledSet], DecisionRule]


class AlignMethod(StrEnum):
    CUTOFF = "cutoff"
    CALIBRATION = "calibration"
    MAJORITY = "majority"
    PANEL = "panel"
    CHECKS_FIRST = "checks_first"
    EXAMPLES = "examples"
    RUBRIC = "rubric"


@dataclass(frozen=True)
class AlignCandidate:
    methods: tuple[AlignMethod, ...]
    rule: DecisionRule
    before: LabelFit
    """The original judge's agreement, on the same working answers as `after`."""
    after: LabelFit
    rubric: str | None = None
    """The new rubric, if the candidate changes the prompt."""

    @property
    def method(self) -> str:
        return "+".join(self.methods)

    @property
    def gain(self) -> float:
        return (self.after.cohens_kappa or 0) - (self.before.cohens_kappa or 0)


def best_candidate(candidates: list[AlignCandidate]) -> AlignCandidate | None:
    """Return the one that gains most on the working part. The earliest, simplest, wins a tie."""
    better = (each for each in candidates if each.after.beats(each.before))
    return max(better, key=lambda each: round(each.gain, 9), default=None)


def offline_candidates(
    original: DecisionRule, others: list[Voter], working: LabelledSet
) -> list[AlignCandidate]:
    """Return every candidate that applies. `others` are the judges that may join a panel.

    Each is scored by cross-validation, so that one with more freedom gains nothing by overfitting.
    """
    before = label_fit(working.decisions(original), working)
    fitters: dict[AlignMethod, _Fitter] = {
        AlignMethod.CUTOFF: _fit_cutoff,
        AlignMethod.CALIBRATION: _fit_calibration,
        AlignMethod.MAJORITY: _use_every_call,
        AlignMethod.PANEL: lambda rule, data: _fit_panel(rule, others, data),
        AlignMethod.CHECKS_FIRST: lambda rule, data: replace(rule, checks_first=True),
    }

    def fitted(methods: tuple[AlignMethod, ...], data: LabelledSet) -> DecisionRule:
        rule = original
        for method in methods:
            rule = fitters[method](rule, data)
        return rule

    candidates, folds = [], working.folds(_FOLDS)
    for methods in _method_chains(original, others, working):
        decisions = np.full(len(working), np.nan)
        for fold in np.unique(folds):
            rule = fitted(methods, working[folds != fold])
            decisions[folds == fold] = working[folds == fold].decisions(rule)
        if (rule := fitted(methods, working)) != original:
            candidates.append(AlignCandidate(methods, rule, before, label_fit(decisions, working)))
    return candidates


def _method_chains(
    original: DecisionRule, others: list[Voter], working: LabelledSet
) -> Iterator[tuple[AlignMethod, ...]]:
    grid = working.grids[original.voters[0].judge]
    tuning: tuple[AlignMethod, ...] = ()
    if original.binary and grid.scale.kind is not ScaleKind.BINARY:
        tuning = (AlignMethod.CUTOFF,)
    elif grid.scale.kind is ScaleKind.GRADED:
        tuning = (AlignMethod.CALIBRATION,)
    chains = [(), tuning]
    if np.any(~np.isnan(grid.values[:, 1:])):
        chains += [(AlignMethod.MAJORITY,), (AlignMethod.MAJORITY, *tuning)]
    if others:
        chains.append((AlignMethod.PANEL,))
    if original.binary and working.check_failed.any():
        chains += [(AlignMethod.CHECKS_FIRST, *chain) for chain in chains]
    return filter(None, dict.fromkeys(chains))


def _use_every_call(rule: DecisionRule, data: LabelledSet) -> DecisionRule:
    [voter] = rule.voters
    return replace(rule, voters=(replace(voter, calls=data.grids[voter.judge].values.shape[1]),))


def _fit_cutoff(rule: DecisionRule, data: LabelledSet) -> DecisionRule:
    """Return `rule` with the cut-off, or the passing categories, that give the highest κ."""
    [voter] = rule.voters
    grid = data.grids[voter.judge]
    if grid.scale.kind is ScaleKind.CATEGORIES:
        first_call, passing = grid.values[:, 0], []
        for position, category in enumerate(grid.categories):
            rows = first_call == position
            share = (
                np.average(data.labels[rows], weights=data.weights[rows]) if rows.any() else None
            )
            if category in voter.pass_values if share is None else share > 0.5:
                passing.append(category)
        return replace(rule, voters=(replace(voter, pass_values=tuple(passing)),))
    scores = mean_scores(voter, grid)
    usable = ~np.isnan(scores) & ~(data.check_failed & rule.checks_first)
    directions = (False, True) if grid.scale.assumed else (voter.lower_is_better,)
    options = [
        replace(rule, voters=(replace(voter, pass_at=pass_at, lower_is_better=lower),))
        for lower in directions
        if (pass_at := _best_cutoff(scores[usable], data[usable], lower)) is not None
    ]
    return _best_rule([rule, *options], data)


def _best_cutoff(scores: Numbers, data: LabelledSet, lower_is_better: bool) -> float | None:
    """Return the cut-off with the highest κ, or None if the scores are all the same."""
    distinct, position = np.unique(scores, return_inverse=True)
    if len(distinct) < 2:
        return None
    right, wrong = (
        np.cumsum(np.bincount(position, data.weights * (data.labels == label))) for label in (1, 0)
    )
    all_right, all_wrong = right[-1], wrong[-1]
    right_passed, wrong_passed = right[:-1], wrong[:-1]  # the scores below each gap
    if not lower_is_better:
        right_passed, wrong_passed = all_right - right_passed, all_wrong - wrong_passed
    total, passed = all_right + all_wrong, right_passed + wrong_passed
    agreeing = right_passed + all_wrong - wrong_passed
    totals = np.broadcast_arrays(total, agreeing, total - passed, passed, all_wrong, all_right)
    gap = int(kappa_of(np.stack(totals, axis=-1)).argmax())
    below, above = float(distinct[gap]), float(distinct[gap + 1])
    if np.all(distinct % 1 == 0) and above - below == 1:
        return above
    # The shortest number near the middle of the gap is the easiest to read and to paste.
    rounded = (round((below + above) / 2, digits) for digits in range(12))
    return next((cutoff for cutoff in rounded if below < cutoff < above), above)


def _fit_calibration(rule: DecisionRule, data: LabelledSet) -> DecisionRule:
    """Map each score to the label at the same percentile, which keeps the scores' order."""
    scores = mean_scores(rule.voters[0], data.grids[rule.voters[0].judge])
    data, scores = data[~np.isnan(scores)], scores[~np.isnan(scores)]
    if not len(scores):
        return rule
    distinct, score_position = np.unique(scores, return_inverse=True)
    classes, label_position = np.unique(data.labels, return_inverse=True)
    score_mass = np.bincount(score_position, data.weights)
    label_ends = np.cumsum(np.bincount(label_position, data.weights))
    labels = classes[np.searchsorted(label_ends, np.cumsum(score_mass) - score_mass / 2)]
    starts = np.flatnonzero(np.diff(labels, prepend=np.nan) != 0)
    steps = tuple((float(distinct[start]), float(labels[start])) for start in starts)
    return replace(rule, calibration=steps)


def _fit_panel(rule: DecisionRule, others: list[Voter], data: LabelledSet) -> DecisionRule:
    def kappa_alone(voter: Voter) -> float:
        return _kappa(replace(rule, voters=(voter,)), data)

    pool = sorted([*rule.voters, *others], key=kappa_alone, reverse=True)[:_MAX_PANEL_POOL]
    panels = (panel for size in _PANEL_SIZES for panel in combinations(pool, size))
    return _best_rule([replace(rule, voters=panel) for panel in panels], data)


def _best_rule(rules: list[DecisionRule], data: LabelledSet) -> DecisionRule:
    return max(rules, key=lambda rule: _kappa(rule, data))


def _kappa(rule: DecisionRule, data: LabelledSet) -> float:
    return label_fit(data.decisions(rule), data).cohens_kappa or 0
