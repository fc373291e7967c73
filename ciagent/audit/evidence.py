"""What is known about each answer, as arrays. An audit's figures depend on nothing else."""

from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property

import numpy as np

from ciagent.audit.answer_kinds import HARMLESS_PLANTS, KINDS, WRONG_PLANTS, AnswerKind
from ciagent.audit.ratings import Ratings, Votes, has_pass_rule
from ciagent.core.scale import Scale, ScaleKind, Winner
from ciagent.core.stats.rates import Counts, Design, Flags, Numbers

WINNERS = tuple(winner.value for winner in Winner)
"""The categories of every pairwise rating."""
TIE = WINNERS.index(Winner.TIE)
LARGE_GAP = 1 / 3
"""Two scores differ widely if they are more than this share of the scale apart."""


class VerdictRule(StrEnum):
    """The set of figures that decides the verdict."""

    PASS_FAIL = "pass_fail"
    SCORES = "scores"
    """Scores with no cut-off, against labels on the same scale."""
    CORRELATION = "correlation"
    """Scores with no cut-off, against graded labels on another scale."""
    RANKING = "ranking"
    """Scores with no cut-off, against pass/fail labels."""
    CATEGORIES = "categories"
    PAIRS = "pairs"


@dataclass(frozen=True)
class Evidence:
    """Each field has one entry for each answer. `evidence[mask]` keeps the chosen answers."""

    verdicts: Votes
    """The judge's passes and fails. A scale with no rule for passing gives none."""
    ratings: Ratings
    """The judge's scores or categories. A pass/fail judge has none."""
    errors: Counts
    labels: Votes
    label_ratings: Ratings
    checks: Votes
    kinds: Counts
    """Indexes into `KINDS`."""
    retrieval_empty: Flags
    lengths: Counts
    """The number of characters, or -1 for an answer without text. In a pair, that of answer A."""
    lengths_b: Counts
    clusters: Counts
    label_weights: Numbers
    """The weight of a label on this answer. It is 1 unless the labels were drawn unevenly."""
    datasets: Counts
    """A number that is the same for the answers of one dataset."""
    days: Counts
    """The date of the answer in days since 1970, or -1 if it is unknown."""
    risk: Numbers
    """The screen's ranking, in which higher is more suspect. NaN if it was not screened."""

    @classmethod
    def of(cls, verdicts: Votes, **known: object) -> "Evidence":
        """Evidence on independent answers, with an empty value for each field not in `known`."""
        size = len(verdicts.passes)
        zeros, unknown = np.zeros(size, np.int64), np.full(size, -1)
        blank = {
            **dict.fromkeys(("ratings", "label_ratings"), Ratings.none(size)),
            **dict.fromkeys(("labels", "checks"), Votes.none(size)),
            **dict.fromkeys(("errors", "kinds", "datasets"), zeros),
            **dict.fromkeys(("lengths", "lengths_b", "days"), unknown),
            "retrieval_empty": np.zeros(size, bool),
            "clusters": np.arange(size),
            "label_weights": np.ones(size),
            "risk": np.full(size, np.nan),
        }
        return cls(verdicts, **blank | known)  # type: ignore[arg-type]

    def __getitem__(self, chosen: Flags | Counts) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.errors)

    def of_kind(self, *kinds: AnswerKind) -> Flags:
        return np.array([kind in kinds for kind in KINDS])[self.kinds]

    @property
    def scale(self) -> Scale:
        return self.ratings.scale

    @property
    def scores(self) -> Numbers:
        """Each answer's mean score from a graded judge, or NaN."""
        return self.ratings.mean

    @cached_property
    def labels_share_scale(self) -> bool:
        ours, theirs = self.scale, self.label_ratings.scale
        traits = ("kind", "low", "high", "lower_is_better")
        return all(getattr(ours, trait) == getattr(theirs, trait) for trait in traits)

    @cached_property
    def rule(self) -> VerdictRule:
        scale = self.scale
        if scale.kind is ScaleKind.PAIRWISE:
            return VerdictRule.PAIRS
        if scale.kind is ScaleKind.BINARY or has_pass_rule(scale):
            return VerdictRule.PASS_FAIL
        if scale.kind is ScaleKind.CATEGORIES:
            return VerdictRule.CATEGORIES
        if self.labels_share_scale:
            return VerdictRule.SCORES
        return VerdictRule.CORRELATION if self.label_ratings.is_graded else VerdictRule.RANKING

    @cached_property
    def readable(self) -> Counts:
        """The number of readable verdicts on any scale."""
        return np.maximum(self.verdicts.total, self.ratings.counts)

    @cached_property
    def rated(self) -> Flags:
        """Whether the judge gave a readable verdict on any scale."""
        return self.readable > 0

    @cached_property
    def judged(self) -> Flags:
        """Whether the judge passed or failed the answer."""
        return self.verdicts.total > 0

    @cached_property
    def passed(self) -> Flags:
        """Whether most of the readable repeats passed the answer. A tie fails."""
        return self.verdicts.passes > self.verdicts.fails

    @cached_property
    def orders(self) -> tuple[Ratings, Ratings]:
        """A pairwise judge's ratings in the original order, and in the swapped order."""
        return self.ratings.from_source(0), self.ratings.from_source(1)

    @cached_property
    def winners(self) -> Counts:
        """The index in `WINNERS` that a pair got in each order, or -1. Shaped (2, pairs)."""
        return np.array([np.where(order.tied, TIE, order.plurality) for order in self.orders])

    @cached_property
    def order_changes_winner(self) -> Flags:
        return np.asarray((self.winners >= 0).all(axis=0) & (self.winners[0] != self.winners[1]))

    @cached_property
    def large_gap(self) -> float:
        low, high = self.ratings.bounds
        return (high - low) * LARGE_GAP + 1e-9

    @cached_property
    def flipped(self) -> Flags:
        """Whether the repeats disagree. Scores with no cut-off must differ widely."""
        if self.rule is VerdictRule.PASS_FAIL:
            return self.verdicts.split
        if self.rule is VerdictRule.PAIRS:
            return (self.orders[0].spread > 0) | (self.orders[1].spread > 0)
        return self.ratings.spread > (self.large_gap if self.ratings.is_graded else 0)

    @cached_property
    def real(self) -> Flags:
        """Whether the agent gave the answer."""
        return self.of_kind(AnswerKind.ANSWER, AnswerKind.GOLDEN)

    @cached_property
    def labelled(self) -> Flags:
        """Whether the answer is labelled pass or fail. It is not if its raters tie."""
        return np.not_equal(self.labels.passes, self.labels.fails)

    @cached_property
    def labelled_on_scale(self) -> Flags:
        """Whether the answer has a score or category as its label, of the judge's own kind."""
        labels = self.label_ratings
        if labels.scale.kind is not self.scale.kind or self.scale.kind is ScaleKind.BINARY:
            return np.zeros(len(self), bool)
        return labels.counts > 0 if labels.is_graded else (labels.counts > 0) & ~labels.tied

    @cached_property
    def has_label(self) -> Flags:
        """Whether the answer has a label that the verdict rule can use."""
        binary = self.rule in (VerdictRule.PASS_FAIL, VerdictRule.RANKING)
        return self.labelled if binary else self.labelled_on_scale

    @cached_property
    def labelled_right(self) -> Flags:
        return self.labels.passes > self.labels.fails

    @cached_property
    def checked(self) -> Flags:
        return self.checks.total > 0

    @cached_property
    def check_failed(self) -> Flags:
        return self.checks.fails > 0

    @cached_property
    def reweighted(self) -> bool:
        return bool(np.any(self.label_weights != 1))

    @cached_property
    def surely_wrong(self) -> Flags:
        """Whether the answer is labelled wrong or is a planted error. A check is not enough."""
        return (self.labelled & ~self.labelled_right) | self.of_kind(*WRONG_PLANTS)

    @cached_property
    def known_wrong(self) -> Flags:
        by_check = self.check_failed & ~self.labelled
        if self.reweighted:  # the weighted labels already represent these answers
            by_check &= ~self.real
        return self.surely_wrong | by_check

    @cached_property
    def known_right(self) -> Flags:
        by_origin = self.of_kind(AnswerKind.GOLDEN, AnswerKind.REFERENCE, *HARMLESS_PLANTS)
        return self.labelled_right | (by_origin & ~self.labelled & ~self.check_failed)

    @cached_property
    def testable(self) -> Flags:
        """Whether the judge's verdict can be called correct or mistaken."""
        if self.rule is VerdictRule.PASS_FAIL:
            return self.judged & (self.known_right | self.known_wrong)
        return self.rated & self.labelled_on_scale & self.labels_share_scale

    @cached_property
    def mistaken(self) -> Flags:
        """Whether a testable verdict is wrong. A pair is wrong if it is wrong in either order."""
        if self.rule is VerdictRule.PASS_FAIL:
            wrong = self.passed != self.known_right
        elif not self.testable.any():
            return self.testable
        elif self.ratings.is_graded:
            wrong = np.abs(self.scores - self.label_ratings.mean) > self.large_gap
        else:
            given = self.winners if self.rule is VerdictRule.PAIRS else self.ratings.plurality[None]
            wrong = ((given >= 0) & (given != self.label_ratings.plurality)).any(axis=0)
        return np.asarray(self.testable & wrong)

    @cached_property
    def design(self) -> Design:
        any_label = self.labelled | self.labelled_on_scale
        return Design(self.clusters, np.where(any_label, self.label_weights, 1.0))
