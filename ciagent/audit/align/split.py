"""The labelled answers, and their fixed split into a working part and a held-out part. Pure."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ciagent.core.stats.rates import Counts, Design, Flags, Numbers
from ciagent.judge.aligned_decision import DecisionRule, RatingGrid, decide

_HASH_DIGITS = 10


def group_hash(group: str) -> int:
    """Return a 40-bit hash of a cluster's name. Changing it would move answers across the split."""
    digest = hashlib.sha256(f"align {group}".encode(errors="replace")).hexdigest()
    return int(digest[:_HASH_DIGITS], 16)


def hash_texts(hashes: Iterable[int]) -> list[str]:
    return sorted({f"{number:0{_HASH_DIGITS}x}" for number in hashes})


@dataclass(frozen=True)
class LabelledSet:
    """Labelled answers, with the ratings of every judge that may be used."""

    rows: Counts
    """Each answer's position among all the answers that were loaded."""
    labels: Numbers
    """In the form of `RatingGrid.values`, and never NaN."""
    groups: Counts
    """The `group_hash` of each answer's cluster."""
    weights: Numbers
    check_failed: Flags
    grids: Mapping[str, RatingGrid]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Flags | Counts) -> "LabelledSet":
        return LabelledSet(
            self.rows[chosen],
            self.labels[chosen],
            self.groups[chosen],
            self.weights[chosen],
            self.check_failed[chosen],
            {name: grid[chosen] for name, grid in self.grids.items()},
        )

    @property
    def design(self) -> Design:
        return Design(np.unique(self.groups, return_inverse=True)[1], self.weights)

    def split(self) -> tuple["LabelledSet", "LabelledSet"]:
        """Return the working part and the held-out part. A cluster's hash alone decides."""
        held_out = self.groups % 2 == 1
        return self[~held_out], self[held_out]

    def folds(self, count: int) -> Counts:
        """Return a fold's number for each answer, from bits of the hash that `split` ignores."""
        return self.groups // 2 % count

    def decisions(self, rule: DecisionRule) -> Numbers:
        return decide(rule, self.grids, self.check_failed)
