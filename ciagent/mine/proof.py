"""Proves that the knowledge base gives a reference's value for the subject that was asked about.

Subjects and attributes are matched by `ciagent.mine.claims`, as they are when answers are screened.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ciagent.checks.facts import Statement, Value, ValueKind, language_of, states
from ciagent.checks.facts.names import name_in
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import subject_terms, terms
from ciagent.core.outcome import Status
from ciagent.mine.claims.agreement import gives_same_value, is_comparable
from ciagent.mine.claims.figures import Figure, read_figures
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.subjects import Subjects
from ciagent.mine.claims.terms import terms_of, tokens
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import Match, agrees
from ciagent.mine.kb.markdown import read_markdown
from ciagent.mine.screen.one_answer import library_of, screen_answer

_MIN_SCORE = 0.15
_MIN_RIVAL_SCORE = 0.6
_MAX_RIVAL_LEAD = 0.35
"""A fact proves nothing if another value ranks this much higher, which is about half a word."""
_CODE_SPAN = re.compile(r"`([^`\s]{2,60})`")
_CODE_WORD = re.compile(r"\w(?:[\w./:-]*\w)?")
_LOOKS_LIKE_CODE = re.compile(r"\b(?:[A-Z]\w*(?:-[A-Z]\w*)+|[A-Z]{2,10})\b")


@dataclass(frozen=True, slots=True)
class Proof:
    """What the knowledge base says of one value. At most one field is set."""

    support: KbFact | None = None
    contradiction: KbFact | None = None
    is_calculated: bool = False


def has_figure(known: Value, value: Value) -> bool:
    """Return whether `known` has the number of `value`, as "150 to 185 cm" has that of "150 cm"."""
    given, wanted = known.meaning, value.meaning
    if not (isinstance(given, Amount) and isinstance(wanted, Amount)):
        return False
    is_comparable_unit = given.unit == wanted.unit or not (given.unit and wanted.unit)
    return is_comparable_unit and {wanted.low, wanted.high} <= {given.low, given.high}


class KbLookup:
    """A knowledge base, prepared for proving the values of many references."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb = kb
        self.sources = library_of(kb).sources([])
        self.by_source: dict[str | None, list[KbFact]] = defaultdict(list)
        for fact in kb.facts:
            self.by_source[fact.source].append(fact)

    def fact_at(self, source: str | None, value: str | None) -> KbFact | None:
        return next((fact for fact in self.by_source[source] if fact.value.text == value), None)

    def names_in(self, text: str) -> list[str]:
        """Return the plans and products that a text names, in order and as far as it names them."""
        words = tokens(text)
        mentions = self.sources.names.mentions(words)
        written = (" ".join(words[start : start + len(alias)]) for start, alias in mentions)
        names = [name for name in map(self._proper_name, written) if name]
        # A plan that has no rival in the knowledge base is known only to the word index.
        taken = {word.lower() for name in names for word in tokens(name)}
        names += [
            n for n in self.kb.index.names.within(text) if taken.isdisjoint(tokens(n.lower()))
        ]
        return sorted(dict.fromkeys(names), key=lambda name: text.lower().rfind(name.lower()))

    def _proper_name(self, written: str) -> str | None:
        """Return a subject in the knowledge base's spelling, or None for one like "Late fee"."""
        named = self.sources.names.named_in(written).values()
        spelling = {w.lower(): w for names in named for n in sorted(names) for w in tokens(n)}
        words = [spelling.get(word.lower(), word) for word in written.split()]
        name = " ".join(word for word in words if not word.islower()).replace(" +", "+")
        case = library_of(self.kb).index.case
        is_proper = any(case.get(word, 0) > 0 or not word.isalpha() for word in name_in(name))
        return name if is_proper else None

    def without_rivals(self, matches: Iterable[Match], question: str) -> Iterator[Match]:
        """Yield the matches that are not about a rival of a subject that the question names."""
        named = self.sources.names.named_in(question)
        asked = Subjects(named, named)
        for match in matches:
            same = (
                f for f in self.sources.with_value(match.fact.value) if f.block is match.fact.block
            )
            if not any(self.sources.subjects_of(figure).excludes(asked) for figure in same):
                yield match

    def codes_in(self, text: str, *, unmarked: bool) -> list[str]:
        """Return the code words, such as `iad`, that both a text and the knowledge base have.

        Without backticks, a word such as STOP or Retry-After counts if it fills a table cell of the
        knowledge base, or if `unmarked` is set.
        """
        bare = (word for word in _LOOKS_LIKE_CODE.findall(text) if unmarked or word in self._cells)
        written = {*_CODE_SPAN.findall(text), *bare}
        return [code for code in sorted(written) if code in self._words]

    @cached_property
    def _cells(self) -> set[str]:
        return {block.text.strip("`* ") for _, block in self.kb.blocks if block.column}

    @cached_property
    def _words(self) -> set[str]:
        text = "\n".join(block.text for _, block in self.kb.blocks)
        return {*_CODE_WORD.findall(text), *_CODE_SPAN.findall(text)}


class ReferenceClaims:
    """The claims of one reference answer."""

    def __init__(self, reference: str, question: str, lookup: KbLookup) -> None:
        self.lookup, self._question = lookup, question
        self.statement = Statement(reference)
        self._outcomes = screen_answer(reference, question, None, lookup.kb)
        language = language_of(reference)
        blocks = read_markdown(reference).blocks
        self._figures = [f for block in blocks for f in read_figures(None, block, language)]
        self._figures = [figure for figure in self._figures if figure.is_asserted]

    def is_part_of_name(self, value: Value) -> bool:
        """Return whether a value only occurs in a name, as 14 does in "Aero 14"."""
        figures = self._figures_of(value)
        return bool(figures) and all(map(self.lookup.sources.names.holds, figures))

    def contradictions(self) -> list[tuple[str, KbFact]]:
        """Return each value that the knowledge base contradicts, with the fact that does."""
        cited = ((o.found, self.lookup.fact_at(o.source, o.expected)) for o in self._outcomes)
        return [
            (said, fact)
            for said, fact in cited
            if said and fact and not self._is_close_call(said, fact)
        ]

    def _is_close_call(self, said: str, rival: KbFact) -> bool:
        """Return whether the value has support that ranks higher, or is in the rival's sentence.

        A reference is expected to be right, so such a close call is decided in its favour.
        """
        sources = self.lookup.sources
        for figure in (f for f in self._figures if f.value.text == said):
            words = terms_of(self._question) | figure.terms.keys()
            others = [f for f in sources.with_value(rival.value) if f.block is rival.block]
            claim = self._claim(figure)
            for own, other in product(claim.support, others):
                if claim.rank(own) > claim.rank(other):
                    return True
                if own.block is other.block and own.sentence == other.sentence:
                    return any(own.terms.get(word, 0) > other.terms.get(word, 0) for word in words)
        return False

    def _claim(self, figure: Figure) -> Claim:
        return Claim(figure, [], [self._question], self.lookup.sources)

    def prove(self, value: Value) -> Proof:
        if fact := dict(self.contradictions()).get(value.text):
            return Proof(contradiction=fact)
        if self.is_calculated(value):
            return Proof(is_calculated=True)
        for figure in self._figures_of(value):
            if fact := self._support(self._claim(figure)):
                return Proof(support=fact)
        if value.kind in (ValueKind.NAME, ValueKind.IDENTIFIER) and not self._figures_of(value):
            return Proof(support=self._word_fact(value))
        return Proof()

    def is_calculated(self, value: Value) -> bool:
        passed = (o for o in self._outcomes if o.status is Status.PASS and o.source is None)
        return any(outcome.found == value.text for outcome in passed)

    def _word_fact(self, value: Value) -> KbFact | None:
        """Return where the knowledge base has a name or a code, unless it is another row's."""
        kb = self.lookup.kb
        matches = kb.index.search({self._question: 1}).stating(value)
        fact = matches[0].fact if matches else kb.find_phrase(value.text)
        if fact is None or not fact.block.row or value.kind is ValueKind.NAME:
            return fact
        asked, cell = terms_of(self._question), fact.block
        rows = (b for path, b in kb.blocks if path == fact.path and b.column == cell.column)
        best = max(rows, key=lambda b: (len(asked & terms_of(b.row_text)), b.text == cell.text))
        return fact if best.text == cell.text else None

    def _figures_of(self, value: Value) -> list[Figure]:
        return [figure for figure in self._figures if figure.value.text == value.text]

    def _support(self, claim: Claim) -> KbFact | None:
        """Return the best fact that gives the claim's value, unless another value fits better."""
        # Within one sentence the screen's verdict stands, and the reference's other values are
        # about other things.
        sentences = {figure.sentence for figure in claim.support[:1] if not figure.block.column}
        rivals = [
            fact
            for fact in claim.related
            if claim.score(fact) >= _MIN_RIVAL_SCORE
            and is_comparable(fact, claim.figure)
            and not (fact.is_example or fact.sentence in sentences)
            and not any(gives_same_value(fact, figure.value) for figure in self._figures)
        ]
        for figure in claim.support:
            fact = self.lookup.fact_at(figure.source, figure.value.text)
            is_beaten = any(self._fits_better(rival, figure, claim) for rival in rivals)
            if fact and self._is_on_topic(figure, claim) and not is_beaten:
                return fact
        return None

    def _fits_better(self, rival: Figure, support: Figure, claim: Claim) -> bool:
        """Return whether the rival ranks well above the support, or has all its words and more."""
        lead = claim.rank(rival) - claim.rank(support)
        words = terms_of(self._question) & claim.figure.terms.keys()
        has_more = words & support.terms.keys() < words & rival.terms.keys()
        return lead > _MAX_RIVAL_LEAD or (lead > 0 and has_more)

    def _is_on_topic(self, support: Figure, claim: Claim) -> bool:
        score = claim.score(support)
        is_same_money = support.value.kind is ValueKind.MONEY and states(claim.value, support.value)
        if not (is_same_money or agrees(support.value, claim.value)):  # "$19" may be 19 AUD
            return score >= _MIN_RIVAL_SCORE and has_figure(support.value, claim.value)
        # An address or a code hardly ever matches by chance, but an amount often does.
        if score >= _MIN_SCORE or not isinstance(claim.value.meaning, Amount):
            return True
        if claim.shares_subject(support) and claim.related[:1] == [support]:
            return True
        return not set(subject_terms(self._question)).isdisjoint(terms(support.block.text))
