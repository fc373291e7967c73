"""From rows of verdicts and labels to votes and ratings, on the scale and cut-off in use."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ciagent.audit.evidence import WINNERS
from ciagent.audit.ratings import Ratings, Votes, has_pass_rule, passes_by_rule
from ciagent.core.errors import CiagentError
from ciagent.core.scale import YES_OR_NO, OffScaleError, Scale, ScaleKind
from ciagent.core.stats.rates import Counts
from ciagent.store.audit_ratings import RatingRows, RatingState


@dataclass(frozen=True)
class Tally:
    votes: Votes
    ratings: Ratings
    unreadable: Counts
    unexplained: Counts
    """Scores or categories that cannot be used, because nobody said what they mean."""


def stored_scale(rows: RatingRows) -> Scale | None:
    """The one scale that describes all the rows, or None if they cannot be pooled."""
    scales = sorted(rows.scales, key=lambda scale: scale.low is None)
    kinds, ranges = {s.kind for s in scales}, {(s.low, s.high) for s in scales if s.low is not None}
    all_decided = not np.isin(rows.states, (RatingState.UNEXPLAINED, RatingState.ON_SCALE)).any()
    if len(kinds) > 1 or len(ranges) > 1:
        return Scale() if all_decided else None
    return Scale() if not scales or (all_decided and not has_pass_rule(scales[0])) else scales[0]


def scale_in_use(rows: RatingRows, given: Scale | None, name: str) -> Scale:
    """The stored scale of `name`, changed by whatever part of `given` applies to its kind."""
    stored = stored_scale(rows)
    if stored is None:
        raise CiagentError(
            f"the values of {name} are on different scales: {', '.join(map(str, rows.scales))}",
            hint="Audit one --dataset at a time, or import each with a --pass-at.",
        )
    if given is None:
        return stored
    if stored.kind is given.kind and given.low is not None:
        stored = replace(stored, low=given.low, high=given.high)
        scores = rows.scores[rows.states != RatingState.UNREADABLE]
        if len(outside := scores[(scores < given.low) | (scores > (given.high or 0))]):
            raise OffScaleError(
                f"{len(outside):,} values of {name} are outside the scale {given}, "
                f"such as {outside[0]:g}",
                hint="Give the right range with --scale, or NAME=RANGE for one judge or label.",
            )
    # A score of 0 or 1 whose direction was assumed can be turned around, like any other score.
    is_zero_or_one = stored.kind is ScaleKind.BINARY and (
        stored.pass_at is not None or RatingState.UNEXPLAINED in rows.states
    )
    if given.pass_at is not None and (
        stored.kind is ScaleKind.GRADED or (is_zero_or_one and 0 < given.pass_at <= 1)
    ):
        if not stored.contains(given.pass_at):
            raise CiagentError(
                f"the cut-off {given.pass_at:g} is outside the scale {stored} of {name}",
                hint="Give a cut-off within it, or NAME=VALUE for one judge or label.",
            )
        rule = {"pass_at": given.pass_at, "lower_is_better": given.lower_is_better}
        return replace(stored, **rule, assumed=False)
    if given.pass_values and stored.kind is ScaleKind.CATEGORIES:
        return replace(stored, pass_values=given.pass_values, assumed=False)
    return stored


def with_judges_rule(labels: Scale, judge: Scale) -> Scale:
    """Labels on the judge's own scale pass where its scores do, unless they have their own rule."""
    same = (labels.kind, labels.low, labels.high) == (judge.kind, judge.low, judge.high)
    declared = labels.kind is ScaleKind.CATEGORIES or labels.low is not None
    return judge if same and declared and not has_pass_rule(labels) else labels


def shared_categories(*sides: tuple[RatingRows, Scale]) -> tuple[str, ...]:
    """The categories that the judge or the labels use. The winners of a pair come first."""
    names = {name for rows, _ in sides for name in rows.categories}
    first = WINNERS if any(scale.kind is ScaleKind.PAIRWISE for _, scale in sides) else ()
    return (*first, *sorted(names - set(first)))


def tally(rows: RatingRows, size: int, scale: Scale, *, declared: bool, of_labels: bool) -> Tally:
    """Count `rows` for each of `size` answers. `declared` says that the user named the scale."""
    states, is_binary = rows.states, scale.kind is ScaleKind.BINARY
    by_category = scale.kind in (ScaleKind.CATEGORIES, ScaleKind.PAIRWISE)
    values = (
        np.where(rows.category_codes < 0, np.nan, rows.category_codes)
        if by_category
        else rows.scores
    )
    if is_binary and rows.categories:  # yes and no follow the direction, as 1 and 0 do
        words = np.array([*(YES_OR_NO.get(name) for name in rows.categories), None], float)
        values = np.where(np.isnan(values), words[rows.category_codes], values)
    has_value = (states != RatingState.UNREADABLE) & ~np.isnan(values)
    if has_pass_rule(scale):
        # Stored verdicts stand, since datasets may differ in cut-off, unless the rule is a new one.
        is_new = scale not in rows.scales or (declared and len(rows.scales) > 1)
        undecided = has_value & ((states < 0) | is_new)
        states = np.where(undecided, passes_by_rule(scale, values, rows.categories), states)
    elif declared and not is_binary:
        states = np.where(has_value, RatingState.ON_SCALE, states)

    def count(state: RatingState) -> Counts:
        return np.bincount(rows.items[states == state], minlength=size)

    usable = states >= 0 if is_binary else has_value & (states >= RatingState.ON_SCALE)
    if is_binary and not of_labels:  # the votes say everything
        ratings = Ratings.none(size, scale)
    else:
        sources, values = (
            rows.sources[usable],
            (states if is_binary else values)[usable].astype(float),
        )
        if of_labels:
            numbers = {rater: n for n, rater in enumerate(sorted(set(sources)))}
            sources = np.fromiter(map(numbers.__getitem__, sources), np.int64, len(sources))
        categories = rows.categories if by_category else ()
        ratings = Ratings.of(
            scale, size, rows.items[usable], values, sources.astype(np.int64), categories
        )
    votes = Votes(count(RatingState.PASS), count(RatingState.FAIL))
    return Tally(votes, ratings, count(RatingState.UNREADABLE), count(RatingState.UNEXPLAINED))


def describe_rule(scale: Scale) -> str | None:
    """Which values pass, in words, or None if the scale does not say."""
    if scale.pass_values:
        return f"{' or '.join(map(repr, scale.pass_values))} passes"
    if scale.pass_at is None:
        return None
    if scale.lower_is_better:
        return f"scores below {scale.pass_at:g} pass"
    return f"scores of {scale.pass_at:g} or more pass"
