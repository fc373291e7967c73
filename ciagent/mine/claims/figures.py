"""Reads a block's values together with the words that say what each value is about.

Answers and sources are read in the same way: a figure of an answer is a claim, and a figure of a
source is a fact.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import takewhile

from ciagent.checks.facts import Value, ValueKind, family
from ciagent.checks.facts.find import may_hold_value, values_in
from ciagent.checks.facts.plain_text import PlainText, plain_text
from ciagent.checks.facts.units import is_period
from ciagent.checks.facts.value import KINDS_WITHOUT_UNIT, Amount
from ciagent.mine.claims import cues
from ciagent.mine.claims.clauses import TextSpan, clause_numbers, clauses_of
from ciagent.mine.claims.terms import specificity, term_of, terms_of, tokens
from ciagent.mine.kb.fact import in_its_block, label_of, sentences_of, tidy
from ciagent.mine.kb.outline import Block

_MAX_SCOPE_CHARS = 300
_MAX_CLAUSES_BACK = 6
_MAX_SENTENCES_BACK = 3
_ATTACHED = re.compile(r"(?: of)?((?: [a-z]+){1,2})\b")
_BARE_NUMBER = re.compile(r"[\d.,]+")
_NEW_LINE = re.compile("\n(?=[^a-z])")
_BY = re.compile(r"(?:\d ?(?:[×x]|by)|[×x]) ?")


class Reach(Enum):
    """Where some words stand, as seen from a figure."""

    CLAUSE = auto()
    """The figure's own clause, and a table cell's row and column."""
    OPENING = auto()
    """The clauses that lead up to it and hold no figure, as in "On Pro, ..."."""
    CLOSING = auto()
    SENTENCE = auto()
    """An earlier clause of the sentence, which has a figure of its own."""
    ANTECEDENT = auto()
    """The sentence before, when the figure's sentence starts with a pronoun."""
    LIST_LEAD = auto()
    ROW = auto()
    """The other cells of the row."""
    PREVIOUS = auto()
    """Earlier sentences, and the paragraph before a list or table."""
    HEADING = auto()
    TITLE = auto()
    """The headings above the nearest one, and the file's name."""


Scope = tuple[Reach, str]
NEAR = 0.7
"""A term with at least this weight describes the figure, and not only its neighbourhood."""
_WEIGHTS = {
    Reach.CLAUSE: 1.0,
    Reach.OPENING: 0.9,
    Reach.CLOSING: 0.55,
    Reach.SENTENCE: 0.55,
    Reach.ANTECEDENT: 0.7,
    Reach.LIST_LEAD: 0.7,
    Reach.ROW: 0.8,
    Reach.PREVIOUS: 0.45,
    Reach.HEADING: 0.8,
    Reach.TITLE: 0.55,
}


@dataclass(eq=False)
class Figure:
    """A value and its surroundings."""

    value: Value
    path: str | None
    """The document of the knowledge base, or None for an answer or retrieved text."""
    line: int
    block: Block
    sentence: str
    span: TextSpan
    """The value's position in `sentence`."""
    clause: TextSpan
    scopes: tuple[Scope, ...]
    """The words around the value, nearest first."""
    language: str
    others_terms: frozenset[str]
    """The terms of its clause that describe another figure of that clause."""
    is_asserted: bool
    """False for a value that is negated or stands in a question."""

    @property
    def source(self) -> str | None:
        return None if self.path is None else f"{self.path}:{self.line}"

    @property
    def label(self) -> str:
        return label_of(self.block)

    @property
    def is_code(self) -> bool:
        return f"`{self.value.text}`" in self.block.text and self.value.kind is not ValueKind.EMAIL

    @property
    def has_written_unit(self) -> bool:
        """False for a count, and for a bare number that has its unit from a label."""
        is_bare = _BARE_NUMBER.fullmatch(self.sentence, *self.span)
        return self.value.kind not in KINDS_WITHOUT_UNIT and not is_bare

    @property
    def before(self) -> str:
        """The sentence up to the value."""
        return self.sentence[max(0, self.span[0] - _MAX_SCOPE_CHARS) : self.span[0]]

    @property
    def clause_before(self) -> str:
        return self.sentence[max(self.clause[0], self.span[0] - _MAX_SCOPE_CHARS) : self.span[0]]

    @property
    def after(self) -> str:
        return self.sentence[self.span[1] : self.span[1] + _MAX_SCOPE_CHARS]

    @cached_property
    def family(self) -> str:
        return family(self.value)

    @cached_property
    def terms(self) -> dict[str, float]:
        """Each term around the value, weighted by how near it stands."""
        weights: dict[str, float] = {}
        for reach, text in sorted(self.scopes, key=lambda scope: _WEIGHTS[scope[0]]):
            weights |= dict.fromkeys(terms_of(text), _WEIGHTS[reach])
        weights |= dict.fromkeys(self.others_terms, _WEIGHTS[Reach.SENTENCE])
        for term in terms_of(self.value.text):
            weights.pop(term, None)
        if isinstance(amount := self.value.meaning, Amount):
            weights |= dict.fromkeys((*amount.counted, *terms_of(" ".join(amount.per))), 1.0)
        return weights

    @cached_property
    def clause_terms(self) -> frozenset[str]:
        """The words of the figure's own clause, row and column."""
        return frozenset(t for t, weight in self.terms.items() if weight == 1 and t[0] != "#")

    @cached_property
    def near_terms(self) -> frozenset[str]:
        return frozenset(term for term, weight in self.terms.items() if weight >= NEAR)

    @cached_property
    def is_result(self) -> bool:
        """Whether the words around the figure present it as calculated."""
        return cues.is_computed(f"{self.label} {self.before}", self.after)

    @property
    def is_change(self) -> bool:
        """Whether the figure is added to another or taken off it."""
        return cues.is_change(self.before, self.after)

    @cached_property
    def labels(self) -> list[frozenset[str]]:
        """The specific terms of each label that narrows the figure: its row, column and rate."""
        block, amount = self.block, self.value.meaning
        texts = [block.record[-1] if block.record else block.row, block.column]
        texts += (
            [per for per in amount.per if not is_period(per)] if isinstance(amount, Amount) else []
        )
        own = terms_of(self.value.text) - self.terms.keys()
        return [
            frozenset(t for t in terms_of(tidy(text)) - own if specificity(t) == 1)
            for text in texts
        ]

    @cached_property
    def is_example(self) -> bool:
        """Whether the figure states no rule, because it is part of an example or a question."""
        if not self.is_asserted:
            return True
        block = self.block
        introduction = (block.lead or block.intro[-60:], *block.headings[-1:], block.column)
        return cues.is_example(self.before, self.clause_before, self.after, introduction)


def read_figures(path: str | None, block: Block, language: str) -> Iterator[Figure]:
    """Yield the values of a block, each with its surroundings."""
    earlier: list[str] = []
    for line, written in sentences_of(block):
        if language != "en" or may_hold_value(written):
            yield from _figures_in_sentence(path, line, block, written, earlier, language)
        earlier = [written, *earlier[: _MAX_SENTENCES_BACK - 1]]


def _figures_in_sentence(
    path: str | None, line: int, block: Block, written: str, earlier: Sequence[str], language: str
) -> Iterator[Figure]:
    plain, values = _values_of(written, language)
    if not values:
        return
    spans = [(plain.to_plain(v.start), plain.to_plain(v.end - 1) + 1) for v in values]
    text = plain.text
    line_starts = [plain.to_plain(found.end()) for found in _NEW_LINE.finditer(written)]
    clauses = clauses_of(text, spans, line_starts)
    numbers = clause_numbers(clauses, spans)
    taken = set(numbers)
    outer = _outer_scopes(path, block, text, earlier)
    cell = _cell_scopes(block)
    counted = 0
    for position, (value, span, number) in enumerate(zip(values, spans, numbers, strict=True)):
        line, counted = line + written.count("\n", counted, value.start), value.start
        own, *others = _sentence_scopes(text, clauses, number, taken, span)
        beside = (n for n in (position - 1, position + 1) if 0 <= n < len(spans))
        theirs = frozenset().union(
            *(_attached(text, spans[n]) for n in beside if numbers[n] == number)
        )
        if theirs:
            theirs -= _attached(text, span) | terms_of(" ".join(label for _, label in cell))
        stated = in_its_block(value, text.strip(), block)
        if position and stated.kind is ValueKind.NUMBER:
            stated = _with_omitted_unit(
                stated, values[position - 1], text, span, spans[position - 1]
            )
        is_asserted = not value.denied and not written.endswith("?")
        scopes = (own, *cell, *others, *outer)
        yield Figure(
            stated,
            path,
            line,
            block,
            text,
            span,
            clauses[number],
            scopes,
            language,
            theirs,
            is_asserted,
        )


def _attached(text: str, span: TextSpan) -> frozenset[str]:
    """Return the words of a figure and the nouns after it, as in "234 litres of fridge space"."""
    following = _ATTACHED.match(text, span[1])
    words = takewhile(term_of, tokens(following[1])) if following else ()
    return frozenset(t for t in terms_of(text[slice(*span)]) if t[0] != "#").union(
        map(term_of, words)
    )


def _with_omitted_unit(
    value: Value, previous: Value, text: str, own: TextSpan, other: TextSpan
) -> Value:
    """In "results take up to 10 days and biopsies up to 14", the 14 is in days."""
    words = [text[max(0, start - 20) : start].split()[-1:] for start, _ in (own, other)]
    amount, before = value.meaning, previous.meaning
    if (
        words[0] == words[1]
        and isinstance(amount, Amount)
        and isinstance(before, Amount)
        and before.unit
    ):
        return replace(value, kind=previous.kind, meaning=replace(amount, unit=before.unit))
    return value


@lru_cache(maxsize=8192)  # table cells repeat, and answers quote their sources
def _values_of(sentence: str, language: str) -> tuple[PlainText, list[Value]]:
    plain = plain_text(sentence.replace("\n", " "))
    values = values_in(plain, language)
    for position in range(len(values) - 2, -1, -1):  # in "210 × 85 cm", both are in cm
        value, following = values[position : position + 2]
        own, other = value.meaning, following.meaning
        link = value.text[-1:] + sentence[value.end : following.start]
        if (
            isinstance(own, Amount)
            and isinstance(other, Amount)
            and following.kind is ValueKind.QUANTITY
            and _BY.fullmatch(link)
            and value.text[0].isdigit()
        ):
            number = value.text.rstrip(" ×x")
            values[position] = replace(
                value, kind=following.kind, text=number, meaning=replace(own, unit=other.unit)
            )
    return plain, values


def _sentence_scopes(
    text: str, clauses: Sequence[TextSpan], own: int, taken: set[int], value: TextSpan
) -> Iterator[Scope]:
    def words(number: int) -> str:
        start, end = clauses[number]
        return text[max(start, end - _MAX_SCOPE_CHARS) : end].strip()

    start, end = clauses[own]
    start, end = max(start, value[0] - _MAX_SCOPE_CHARS), min(end, value[1] + _MAX_SCOPE_CHARS)
    yield Reach.CLAUSE, text[start:end].strip()
    closing = range(own + 1, min(own + 1 + _MAX_CLAUSES_BACK, len(clauses)))
    if taken.isdisjoint(closing):  # otherwise these clauses lead up to the next figure
        yield from ((Reach.CLOSING, words(number)) for number in closing)
    reach = Reach.OPENING
    for number in range(own - 1, max(-1, own - 1 - _MAX_CLAUSES_BACK), -1):
        # In "delivery (3 days) is $9", the clause goes on after an aside.
        is_aside = number in taken and text[clauses[number][1] : clauses[number][1] + 1] == ")"
        reach = Reach.SENTENCE if number in taken and not is_aside else reach
        yield Reach.SENTENCE if is_aside else reach, words(number)
    if own > _MAX_CLAUSES_BACK:
        yield Reach.SENTENCE, words(0)


def _cell_scopes(block: Block) -> list[Scope]:
    labels = (block.record[-1] if block.record else block.row, block.column)
    scopes = [(Reach.CLAUSE, tidy(label)) for label in labels if label]
    if block.row_text and not block.row:  # a row's label is described by the rest of its row
        scopes += [(Reach.CLAUSE, tidy(cell)) for cell in block.row_text.split(" · ")]
    return scopes


def _outer_scopes(
    path: str | None, block: Block, sentence: str, earlier: Sequence[str]
) -> list[Scope]:
    scopes = [(Reach.PREVIOUS, tidy(text[-_MAX_SCOPE_CHARS:])) for text in earlier]
    if scopes and cues.starts_with_pronoun(sentence):
        scopes[0] = (Reach.ANTECEDENT, scopes[0][1])
    if block.lead:
        scopes.append((Reach.LIST_LEAD, tidy(block.lead)))
    if block.row:
        cells = (tidy(cell) for cell in block.row_text.split(" · "))
        scopes += [(Reach.ROW, cell) for cell in cells if cell and not may_hold_value(cell)]
    if block.intro:
        scopes.append((Reach.ROW if block.record else Reach.PREVIOUS, tidy(block.intro)))
    headings = [tidy(text) for text in reversed((*block.headings, *block.record[:-1]))]
    scopes += [(Reach.TITLE if n else Reach.HEADING, text) for n, text in enumerate(headings)]
    if path:
        scopes.append((Reach.TITLE, path.rpartition(".")[0]))
    return scopes
