"""The rule by which an aligned judge turns one or more judges' ratings into one decision. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.scale import Scale, ScaleKind, Winner
from ciagent.core.stats.rates import Counts, Flags, Numbers
from ciagent.judge.base import Criterion, Judgment


@dataclass(frozen=True)
class RatingGrid:
    """One judge's ratings, with a row for each answer and a column for each call."""

    scale: Scale
    values: Numbers
    """1 or 0 for pass or fail, a score, or a position in `categories`. NaN if there is none."""
    categories: Sequence[str] = ()

    def __getitem__(self, rows: Flags | Counts) -> "RatingGrid":
        return replace(self, values=self.values[rows])

    def without_empty_columns(self) -> "RatingGrid":
        """Return the grid without the last columns, as far as they hold no rating."""
        width = np.flatnonzero(np.any(~np.isnan(self.values), axis=0)).max(initial=0) + 1
        return replace(self, values=self.values[:, :width])


def grid_of(
    judgments: Sequence[Sequence[Judgment]], criterion: Criterion, categories: Sequence[str] = ()
) -> RatingGrid:
    """Return the grid of each answer's judgments. `categories` keep their positions."""
    scale = criterion.rating_scale or Scale()
    given = [each.category for own in judgments for each in own if each.category]
    names = list(dict.fromkeys([*categories, *(Winner if criterion.is_pairwise else ()), *given]))

    def value(judgment: Judgment) -> float | None:
        if judgment.verdict is Status.ERROR:
            return None
        if scale.kind is ScaleKind.BINARY:
            return judgment.verdict is Status.PASS
        return judgment.score if judgment.category is None else names.index(judgment.category)

    values = np.array([[value(each) for each in own] for own in judgments], float)
    return RatingGrid(scale, values, names)


class Voter(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One judge in a decision rule, and how its ratings are read."""

    judge: str
    calls: int = 1
    """How many of its calls on an answer are combined. A pair takes one for each order."""
    pass_at: float | None = None
    lower_is_better: bool = False
    pass_values: tuple[str, ...] = ()


class DecisionRule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    voters: tuple[Voter, ...]
    binary: bool = True
    """If true, the decision is pass or fail. Otherwise it is a value on the labels' scale."""
    calibration: tuple[tuple[float, float], ...] = ()
    """Pairs of a lowest score and the label that it stands for, in rising order."""
    checks_first: bool = False
    """If true, an answer that fails a deterministic check fails, whatever the judges say."""


def decide(
    rule: DecisionRule, grids: Mapping[str, RatingGrid], check_failed: Flags | None = None
) -> Numbers:
    """Return each answer's decision, in the form of `RatingGrid.values`."""
    votes = np.column_stack([_vote(voter, grids[voter.judge], rule) for voter in rule.voters])
    first = grids[rule.voters[0].judge]
    decisions = majority_of(votes) if rule.binary else _consensus(votes, first)
    if rule.checks_first and check_failed is not None:
        decisions = np.where(check_failed, 0.0, decisions)
    return decisions


def mean_scores(voter: Voter, grid: RatingGrid) -> Numbers:
    values = grid.values[:, : voter.calls]
    counts = np.sum(~np.isnan(values), axis=1)
    return np.asarray(np.nansum(values, axis=1) / np.where(counts, counts, np.nan))


def single_verdicts(voter: Voter, grid: RatingGrid) -> Numbers:
    """Return 1 or 0 for each call of a judge that rates in verdicts or in categories."""
    values = grid.values[:, : voter.calls]
    if grid.scale.kind is not ScaleKind.CATEGORIES:
        return values
    passing = [n for n, category in enumerate(grid.categories) if category in voter.pass_values]
    return np.where(np.isnan(values), np.nan, np.isin(values, passing))


def majority_of(verdicts: Numbers) -> Numbers:
    """Return each row's majority among the readable verdicts. A tie fails."""
    passes, fails = np.sum(verdicts == 1, axis=1), np.sum(verdicts == 0, axis=1)
    return np.where(passes + fails, passes > fails, np.nan)


def _vote(voter: Voter, grid: RatingGrid, rule: DecisionRule) -> Numbers:
    if rule.binary and grid.scale.kind is not ScaleKind.GRADED:
        return majority_of(single_verdicts(voter, grid))
    scores = mean_scores(voter, grid)
    if rule.binary:
        if voter.pass_at is None or np.isnan(voter.pass_at):
            hint = "Add pass_at to the aligned judge's file, or align it again."
            raise CiagentError(f"{voter.judge} gives scores, but has no cut-off", hint=hint)
        passed = (scores < voter.pass_at) == voter.lower_is_better
        return np.where(np.isnan(scores), np.nan, passed)
    if rule.calibration:
        lowest, labels = np.array(rule.calibration).T
        step = np.maximum(np.searchsorted(lowest, scores, side="right") - 1, 0)
        return np.where(np.isnan(scores), np.nan, labels[step])
    return _consensus(grid.values[:, : voter.calls], grid)


def _consensus(values: Numbers, grid: RatingGrid) -> Numbers:
    """Return each row's lower median score, or its most frequent category."""
    readable = np.sum(~np.isnan(values), axis=1)
    if grid.scale.kind is ScaleKind.GRADED:
        middle = np.maximum(readable - 1, 0) // 2
        return np.take_along_axis(np.sort(values), middle[:, None], 1)[:, 0]  # NaN sorts last
    support = np.sum(values[:, :, None] == values[:, None, :], axis=2)
    chosen: Numbers = values[
        np.arange(len(values)), support.argmax(axis=1)
    ]  # the earliest wins a tie
    if grid.scale.kind is ScaleKind.PAIRWISE:
        a, b, tie = (grid.categories.index(winner) for winner in Winner)
        for_a, for_b = np.sum(values == a, axis=1), np.sum(values == b, axis=1)
        chosen = np.where((for_a == for_b) & (readable > 0), tie, chosen)
    return chosen
