"""Finds which verdicts are confident enough to accept, and which need a person. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ciagent.audit.align.split import LabelledSet
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Flags, Numbers, Rate, rate
from ciagent.judge.aligned_decision import (
    DecisionRule,
    RatingGrid,
    decide,
    mean_scores,
    single_verdicts,
)

_MAX_THRESHOLDS = 50


@dataclass(frozen=True)
class Triage:
    target_agreement: float
    accept: str | None = None
    """Which verdicts to accept, in words. None if no group of verdicts reaches the target."""
    agreement: Rate | None = None
    """The agreement of the accepted verdicts with the held-out labels."""
    confirmed: bool = False
    """True if that agreement meets the target."""
    accepted: int = 0
    """How many of all the judged answers the rule accepts, whether labelled or not."""
    to_review: tuple[str, ...] = ()
    """The ids of the other answers that have no label yet, the least confident first."""


def confidence(rule: DecisionRule, grids: Mapping[str, RatingGrid]) -> Numbers | None:
    """Return how sure the judge is of each decision, or None if its ratings cannot show that.

    For a score this is the distance from the cut-off. For repeats it is the share of the stored
    calls that agree with the calls that decide.
    """
    voter = rule.voters[0]
    grid = grids[voter.judge]
    if len(rule.voters) > 1:
        alone = [DecisionRule((each,), rule.binary) for each in rule.voters]
        calls = np.column_stack([decide(each, grids) for each in alone])
    elif rule.binary and grid.scale.kind is ScaleKind.GRADED:
        return np.asarray(np.abs(mean_scores(voter, grid) - (voter.pass_at or 0)))
    elif rule.calibration or np.all(np.isnan(grid.values[:, 1:])):
        return None
    else:
        every_call = replace(voter, calls=grid.values.shape[1])
        calls = single_verdicts(every_call, grid) if rule.binary else grid.values
    readable = np.sum(~np.isnan(calls), axis=1)
    agreeing = np.sum(calls == decide(rule, grids)[:, None], axis=1)
    return np.asarray(agreeing / np.where(readable > 1, readable, np.nan))


def triage(
    rule: DecisionRule,
    grids: Mapping[str, RatingGrid],
    parts: tuple[LabelledSet, LabelledSet],
    unlabelled_ids: Mapping[int, str],
    target: float,
) -> Triage | None:
    """Choose a threshold on the working part, and measure it on the held-out part.

    `grids` hold all the answers, and `unlabelled_ids` gives the id in each row that has no label.
    """
    sure = confidence(rule, grids)
    if sure is None:
        return None
    working, held_out = parts

    def agreement(data: LabelledSet, accepted: Flags) -> Rate:
        return rate(data.decisions(rule) == data.labels, accepted[data.rows], data.design)

    levels = np.unique(sure[working.rows][~np.isnan(sure[working.rows])])
    for level in levels[:: len(levels) // _MAX_THRESHOLDS + 1].tolist():
        accepted = sure >= level - 1e-9
        if (agreement(working, accepted).interval or (0, 0))[0] >= target:
            break
    else:
        return Triage(target)
    measured = agreement(held_out, accepted)
    doubtful = [row for row in np.argsort(sure).tolist() if sure[row] < level - 1e-9]
    return Triage(
        target,
        _in_words(rule, level),
        measured,
        confirmed=(measured.value or 0) >= target,
        accepted=int(accepted.sum()),
        to_review=tuple(unlabelled_ids[row] for row in doubtful if row in unlabelled_ids),
    )


def _in_words(rule: DecisionRule, level: float) -> str:
    voter = rule.voters[0]
    if len(rule.voters) == 1 and voter.pass_at is not None and rule.binary:
        low, high = voter.pass_at - level, voter.pass_at + level
        return f"scores of at most {low:.4g} or at least {high:.4g}"
    voters = "judges" if len(rule.voters) > 1 else "calls"
    share = "all" if level == 1 else f"at least {level:.0%} of"
    return f"verdicts on which {share} the {voters} agree"
