"""What is known of each answer, as arrays. An audit's figures depend on nothing else."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ciagent.audit.kinds import HARMLESS_PLANTS as HARMLESS_PLANTS
from ciagent.audit.kinds import KINDS, WRONG_PLANTS
from ciagent.audit.kinds import AnswerKind as AnswerKind
from ciagent.core.stats.rates import Counts, Design, Flags, Numbers


@dataclass(frozen=True)
class Votes:
    """For each answer, how many repeats, raters or checks passed it, and how many failed it."""

    passes: Counts
    fails: Counts

    @classmethod
    def none(cls, answers: int) -> "Votes":
        return cls(np.zeros(answers, np.int64), np.zeros(answers, np.int64))

    def __getitem__(self, chosen: Flags | Counts) -> "Votes":
        return Votes(self.passes[chosen], self.fails[chosen])

    @property
    def total(self) -> Counts:
        return self.passes + self.fails

    @property
    def split(self) -> Flags:
        return (self.passes > 0) & (self.fails > 0)


@dataclass(frozen=True)
class Evidence:
    verdicts: Votes
    errors: Counts
    labels: Votes
    checks: Votes
    kinds: Counts
    """Places in `KINDS`."""
    retrieval_empty: Flags
    lengths: Counts
    """-1 for an answer without text."""
    clusters: Counts
    label_weights: Numbers
    """What a label on this answer counts for. All 1, unless labels were drawn unevenly."""

    @classmethod
    def of(cls, verdicts: Votes, **known: object) -> "Evidence":
        """Evidence on independent answers, of which nothing is known but what is given."""
        size = len(verdicts.passes)
        blank = {
            "errors": np.zeros(size, np.int64),
            "labels": Votes.none(size),
            "checks": Votes.none(size),
            "kinds": np.zeros(size, np.int64),
            "retrieval_empty": np.zeros(size, bool),
            "lengths": np.full(size, -1),
            "clusters": np.arange(size),
            "label_weights": np.ones(size),
        }
        return cls(verdicts, **blank | known)  # type: ignore[arg-type]

    def __getitem__(self, chosen: Flags | Counts) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def of_kind(self, *kinds: AnswerKind) -> Flags:
        return np.array([kind in kinds for kind in KINDS])[self.kinds]

    @cached_property
    def judged(self) -> Flags:
        return self.verdicts.total > 0

    @cached_property
    def passed(self) -> Flags:
        """By the majority of the readable repeats. A tie fails."""
        return self.verdicts.passes > self.verdicts.fails

    @cached_property
    def real(self) -> Flags:
        """Given by the agent."""
        return self.of_kind(AnswerKind.ANSWER, AnswerKind.GOLDEN)

    @cached_property
    def labelled(self) -> Flags:
        """Raters who tie leave an answer without a label."""
        return np.not_equal(self.labels.passes, self.labels.fails)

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
        """Wrong on better authority than a check's."""
        return (self.labelled & ~self.labelled_right) | self.of_kind(*WRONG_PLANTS)

    @cached_property
    def known_wrong(self) -> Flags:
        by_check = self.check_failed & ~self.labelled
        if self.reweighted:  # the weighted labels already stand for these answers
            by_check &= ~self.real
        return self.surely_wrong | by_check

    @cached_property
    def known_right(self) -> Flags:
        by_origin = self.of_kind(AnswerKind.GOLDEN, AnswerKind.REFERENCE, *HARMLESS_PLANTS)
        return self.labelled_right | (by_origin & ~self.labelled & ~self.check_failed)

    @cached_property
    def design(self) -> Design:
        return Design(self.clusters, np.where(self.labelled, self.label_weights, 1.0))
