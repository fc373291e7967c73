"""Counts of the rows that a merge added, updated or found already stored."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass
class Tally:
    new: int = 0
    updated: int = 0
    already_stored: int = 0

    def add(self, counts: Mapping[str, int]) -> None:
        for change, count in counts.items():
            setattr(self, change, getattr(self, change) + count)

    @property
    def total(self) -> int:
        return self.new + self.updated + self.already_stored
