"""Indexes the figures of a knowledge base and of retrieved passages, for lookup by claim."""

import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from ciagent.checks.facts import Value
from ciagent.core.context import ContextDocument
from ciagent.mine.claims.agreement import gives_same_value, keys_of, same_value
from ciagent.mine.claims.figures import Figure
from ciagent.mine.claims.passages import Passage, PassageReader, read_passage, words_in
from ciagent.mine.claims.similar_subjects import find_rivals
from ciagent.mine.claims.subjects import SubjectNames, Subjects
from ciagent.mine.claims.terms import numerals, specificity, vocabulary
from ciagent.mine.kb.outline import Block

_MAX_CANDIDATES = 40
_MAX_POSTINGS = 400
_PROSE_ONLY_WEIGHT = 0.75


class FigureIndex:
    """The figures of some passages, by value and by the terms around them."""

    def __init__(self, passages: Sequence[Passage], base: "FigureIndex | None" = None) -> None:
        """The subjects of `base` are recognised in these passages too."""
        counts: Counter[str] = Counter()
        for passage in passages:
            counts.update(passage.case)
        self.case: dict[str, int] = dict(counts)
        case = ChainMap(base.case, self.case) if base else self.case
        figures = [figure for passage in passages for figure in passage.figures]
        self.names: SubjectNames = SubjectNames(
            find_rivals(figures, case), case, base.names if base else None
        )
        self.figures = [figure for figure in figures if not self.names.holds(figure)]
        in_names = set(figures) - set(self.figures)
        self.name_values = {figure.value for figure in in_names}
        self.name_numerals = numerals(" ".join(figure.value.text for figure in in_names))
        self.label_terms = vocabulary(
            " ".join({text for f in figures for text in _labels_of(f.block)})
        )
        self.term_counts: Counter[str] = Counter()
        self._by_value: dict[object, list[Figure]] = defaultdict(list)
        self._by_term: dict[tuple[str, str], list[Figure]] = defaultdict(list)
        self.by_family: dict[str, list[Figure]] = defaultdict(list)
        for figure in self.figures:
            self.term_counts.update(figure.terms.keys())
            self.by_family[figure.family].append(figure)
            for key in keys_of(figure.value):
                self._by_value[key].append(figure)
            for term in figure.terms:
                self._by_term[figure.family, term].append(figure)
        self.subjects_of = lru_cache(maxsize=None)(self.names.of_fact)

    def with_value(self, value: Value) -> list[Figure]:
        found = (figure for key in keys_of(value) for figure in self._by_value.get(key, ()))
        return [figure for figure in dict.fromkeys(found) if gives_same_value(figure, value)]

    def with_terms(self, family: str, weights: Mapping[str, float]) -> list[Figure]:
        """Return the figures of a family that share the most with these weighted terms."""
        postings = [(self._by_term.get((family, term), ()), term) for term in weights]
        scores: dict[Figure, float] = defaultdict(float)
        for figures, term in sorted(postings, key=lambda entry: len(entry[0])):
            weight = weights[term]
            if len(figures) > _MAX_POSTINGS and scores:  # a common term only reorders the others
                figures = [figure for figure in scores if term in figure.terms]
            for figure in figures[: _MAX_POSTINGS * 5]:
                scores[figure] += weight * figure.terms[term]
        return sorted(scores, key=scores.__getitem__, reverse=True)[:_MAX_CANDIDATES]


def _labels_of(block: Block) -> tuple[str, ...]:
    return (block.row, block.column, *block.headings)


class Library:
    """A knowledge base, which may be empty, prepared for the screening of many answers."""

    def __init__(self, blocks: Sequence[tuple[str, Block]] = ()) -> None:
        self.passage = read_passage(blocks, words_in(block for _, block in blocks))
        self.index = FigureIndex([self.passage])
        self.is_empty = not blocks
        self._reader = PassageReader(blocks)
        self._index_of = lru_cache(maxsize=32)(lambda passages: FigureIndex(passages, self.index))

    def sources(self, documents: Iterable[ContextDocument]) -> "Sources":
        passages = dict.fromkeys(p for document in documents for p in self._reader.read(document))
        with_figures = tuple(passage for passage in passages if passage.figures)
        indexes = [self.index, self._index_of(with_figures)] if with_figures else [self.index]
        return Sources(self.passage, list(passages), indexes)


class Sources:
    """The knowledge base and what one answer retrieved, searched as one."""

    def __init__(self, kb: Passage, retrieved: list[Passage], indexes: list[FigureIndex]) -> None:
        self.kb = kb
        self.retrieved = retrieved
        self.names = indexes[-1].names
        self._indexes = indexes
        self._size = sum(len(index.figures) for index in indexes)

    @cached_property
    def passages(self) -> list[Passage]:
        return [self.kb, *self.retrieved]

    def subjects_of(self, fact: Figure) -> Subjects:
        return self._indexes[0 if fact.path is not None else -1].subjects_of(fact)

    def with_value(self, value: Value) -> list[Figure]:
        return [figure for index in self._indexes for figure in index.with_value(value)]

    def with_terms(self, family: str, weights: Mapping[str, float]) -> list[Figure]:
        return [figure for index in self._indexes for figure in index.with_terms(family, weights)]

    def of_family(self, family: str) -> Iterator[Figure]:
        return (figure for index in self._indexes for figure in index.by_family.get(family, ()))

    def importance(self, term: str) -> float:
        """Return up to 1 for a rare term that the sources use as a label; 0 if no figure has it."""
        count = sum(index.term_counts.get(term, 0) for index in self._indexes)
        if not count:
            return 0
        rarity = 0.5 + 0.5 * math.log1p(self._size / count) / math.log1p(self._size)
        is_label = any(term in index.label_terms for index in self._indexes)
        return rarity * specificity(term) * (1 if is_label else _PROSE_ONLY_WEIGHT)

    def has_in_name(self, value: Value) -> bool:
        """Return whether a subject's name gives the value, as "Night (4pm-9pm)" gives the hours."""
        return any(
            same_value(v, value)
            for i in self._indexes
            for v in i.name_values
            if v.kind is value.kind
        )

    def has_unread(self, numbers: frozenset[str], *, in_names: bool) -> bool:
        """Return whether all these numbers are in the sources, but not as figures."""
        unread = [
            *(p.unread for p in self.passages),
            *(i.name_numerals for i in self._indexes if in_names),
        ]
        return bool(numbers) and all(any(n in found for found in unread) for n in numbers)
