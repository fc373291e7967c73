"""Single verdicts or labels on their own scale, and what they add up to for each answer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.stats.rates import Counts, Flags, Numbers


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

    @cached_property
    def total(self) -> Counts:
        return self.passes + self.fails

    @property
    def split(self) -> Flags:
        return (self.passes > 0) & (self.fails > 0)


@dataclass(frozen=True)
class Ratings:
    """Readable ratings, sorted by answer. An answer may have any number of them."""

    scale: Scale
    counts: Counts
    """The number of ratings of each answer."""
    values: Numbers
    """A score, an index into `categories`, or 1 for pass and 0 for fail."""
    sources: Counts
    """For a label, the rater's number. For a verdict, 1 if a pair was shown swapped, else 0."""
    categories: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        scale: Scale,
        answers: int,
        rows: Counts,
        values: Numbers,
        sources: Counts | None = None,
        categories: tuple[str, ...] = (),
    ) -> "Ratings":
        """Sort ratings that are in any order. `rows` holds the answer that each one is about."""
        order = np.argsort(rows, kind="stable")
        sources = np.zeros(len(rows), np.int64) if sources is None else sources[order]
        counts = np.bincount(rows, minlength=answers)
        return cls(scale, counts, values[order].astype(float), sources, categories)

    @classmethod
    def none(cls, answers: int, scale: Scale | None = None) -> "Ratings":
        return cls.of(scale or Scale(), answers, np.zeros(0, np.int64), np.zeros(0))

    def __getitem__(self, chosen: Flags | Counts) -> "Ratings":
        """The ratings of the chosen answers."""
        counts = self.counts[chosen]
        kept = np.zeros(0, np.int64)
        if len(self.values):
            offsets = self._starts[chosen] - (np.cumsum(counts) - counts)
            kept = np.repeat(offsets, counts) + np.arange(counts.sum())
        return replace(self, counts=counts, values=self.values[kept], sources=self.sources[kept])

    def from_source(self, source: int) -> "Ratings":
        kept = self.sources == source
        counts = np.bincount(self.rows[kept], minlength=len(self.counts))
        return replace(self, counts=counts, values=self.values[kept], sources=self.sources[kept])

    @property
    def is_graded(self) -> bool:
        return self.scale.kind is ScaleKind.GRADED

    @cached_property
    def _starts(self) -> Counts:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def rows(self) -> Counts:
        """For each rating, the answer that it is about."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def _per_answer(self, operation: np.ufunc, values: Numbers) -> Numbers:
        result = np.full(len(self.counts), np.nan)
        result[self.counts > 0] = operation.reduceat(values, self._starts[self.counts > 0])
        return result

    @cached_property
    def mean(self) -> Numbers:
        """Each answer's mean rating, or NaN. It is rounded so that equal means compare equal."""
        return np.round(self._per_answer(np.add, self.values) / np.maximum(self.counts, 1), 10)

    @cached_property
    def spread(self) -> Numbers:
        """Each answer's highest rating minus its lowest, or NaN."""
        return self._per_answer(np.maximum, self.values) - self._per_answer(np.minimum, self.values)

    @property
    def variance(self) -> Numbers:
        squares = self._per_answer(np.add, (self.values - self.mean[self.rows]) ** 2)
        return squares / np.maximum(self.counts - 1, 1)

    @cached_property
    def tally(self) -> Counts:
        """The number of votes for each category, shaped (answers, categories)."""
        width = max(len(self.categories), 1)
        cells = self.rows * width + self.values.astype(np.int64)
        return np.bincount(cells, minlength=len(self.counts) * width).reshape(-1, width)

    @cached_property
    def plurality(self) -> Counts:
        """Each answer's most frequent category (the first of several), or -1 without a rating."""
        return np.where(self.counts > 0, self.tally.argmax(axis=1), -1)

    @cached_property
    def tied(self) -> Flags:
        """Whether several categories share the most votes."""
        leaders = np.sum(self.tally == self.tally.max(axis=1, keepdims=True), axis=1)
        return np.asarray((self.counts > 0) & (leaders > 1))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The declared ends of a graded scale, or else the lowest and highest score."""
        if self.scale.low is not None and self.scale.high is not None:
            return self.scale.low, self.scale.high
        return (float(self.values.min()), float(self.values.max())) if len(self.values) else (0, 1)

    @cached_property
    def whole_grades(self) -> bool:
        return bool(np.all(self.values == np.round(self.values)))

    def as_pass_fail(self) -> "Ratings":
        """The same ratings as 1 or 0, by the scale's cut-off or its passing categories."""
        passing = passes_by_rule(self.scale, self.values, self.categories)
        return Ratings(Scale(), self.counts, passing.astype(float), self.sources)

    def votes_at(self, cutoff: float) -> Votes:
        """The passes and fails that these scores give at `cutoff`."""
        passing = (self.values < cutoff) == self.scale.lower_is_better
        passes = np.bincount(self.rows[passing], minlength=len(self.counts))
        return Votes(passes, self.counts - passes)

    def thirds(self) -> Counts:
        """0, 1 or 2 for a mean in the low, middle or high third of the scale; -1 without one."""
        low, high = self.bounds
        edges = np.linspace(low, high, 4)[1:3]
        return np.where(self.counts > 0, np.digitize(self.mean, edges), -1)

    def describe(self, row: int) -> str | None:
        """One answer's ratings as text, such as "4, 4, 5". A pair's swapped order comes last."""
        span = slice(self._starts[row], self._starts[row] + self.counts[row])
        if self.scale.kind is ScaleKind.BINARY or not self.counts[row]:
            return None
        values = [
            value for _, value in sorted(zip(self.sources[span], self.values[span], strict=True))
        ]
        names = (f"{v:.4g}" if self.is_graded else self.categories[int(v)] for v in values)
        return ", ".join(names)


def has_pass_rule(scale: Scale) -> bool:
    return scale.pass_at is not None or bool(scale.pass_values)


def passes_by_rule(scale: Scale, values: Numbers, categories: tuple[str, ...]) -> Flags:
    """`Scale.verdict` for many scores, or for many indexes into `categories`."""
    if scale.pass_at is not None and not scale.pass_values:
        return np.asarray((values < scale.pass_at) == scale.lower_is_better)
    return np.isin(values, [n for n, name in enumerate(categories) if name in scale.pass_values])
