"""Finds places where a knowledge base gives two different values for one subject."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ciagent.checks.facts import ValueKind, family, likeness
from ciagent.checks.facts.value import Amount
from ciagent.checks.facts.words import stem, subject_terms, terms, word_set
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import agrees

_FILLER_WORDS = """faq faqs question questions policy policies overview general information info
    index readme docs doc guide terms summary common frequently asked customer customers support
    detail details page item answer text content body description old copy draft"""
_UNCOMPARED = (
    ValueKind.NAME,
    ValueKind.NUMBER,
    ValueKind.IDENTIFIER,
    ValueKind.URL,
    ValueKind.DATE,
    ValueKind.VERSION,
)
_EXAMPLE_WORDS = ("example", "if you", "e.g.", "suppose", "scenario")
_MAX_GROUP_SIZE = 30


@dataclass(frozen=True, slots=True)
class KbConflict:
    first: KbFact
    second: KbFact

    def to_json(self) -> dict[str, object]:
        return {"facts": [self.first.to_json(), self.second.to_json()]}


@dataclass(frozen=True, slots=True)
class _SubjectFact:
    fact: KbFact
    subject: frozenset[str]
    scope: frozenset[str]
    """The further words of its headings and its file's name."""


def find_conflicts(kb: KnowledgeBase) -> list[KbConflict]:
    """Return pairs of facts with nearly the same words and different values, if clearly so."""
    groups: dict[tuple[str, frozenset[str]], list[_SubjectFact]] = defaultdict(list)
    for fact in kb.facts:
        if claim := _claim(fact):
            for subject in _shortenings(claim):
                groups[family(fact.value), subject].append(claim)
    conflicts: dict[tuple[str, frozenset[str]], KbConflict] = {}
    for (_, subject), claims in groups.items():
        for first, second in _pairs(claims):
            if subject in (first.subject, second.subject) and _disagree(first, second, claims, kb):
                values = frozenset(claim.fact.value.text for claim in (first, second))
                conflicts.setdefault(
                    (" ".join(sorted(subject)), values), KbConflict(first.fact, second.fact)
                )
    return list({(c.first.source, c.second.source): c for c in conflicts.values()}.values())


@lru_cache(maxsize=4096)
def _subject_words(text: str) -> frozenset[str]:
    return frozenset(subject_terms(text)) - _filler_terms()


@lru_cache(maxsize=1)
def _filler_terms() -> frozenset[str]:
    return frozenset(map(stem, word_set(_FILLER_WORDS)))


def _claim(fact: KbFact) -> _SubjectFact | None:
    block = fact.block
    context = f"{fact.sentence} {block.lead} {block.column} {' '.join(block.headings[-1:])}".lower()
    if fact.value.kind in _UNCOMPARED or any(word in context for word in _EXAMPLE_WORDS):
        return None
    if block.row_text and not block.row:
        return None  # a row's label states nothing
    subject = _subject_words(f"{fact.clause} {block.row} {block.column} {block.lead}")
    if isinstance(fact.value.meaning, Amount):
        subject |= frozenset(fact.value.meaning.counted)
    scope = _subject_words(f"{' '.join(block.headings)} {fact.path.rpartition('.')[0]}")
    return _SubjectFact(fact, subject, scope - subject) if subject else None


def _shortenings(claim: _SubjectFact) -> Iterator[frozenset[str]]:
    """Yield the subject, then the subject without a closing phrase such as "of delivery"."""
    yield claim.subject
    after = claim.fact.clause.partition("…")[2]
    if 2 <= len(claim.subject) <= 6 and after.lstrip().startswith(("of ", "to ")):
        yield claim.subject - (
            _subject_words(after) - _subject_words(claim.fact.clause.partition("…")[0])
        )


def _pairs(claims: list[_SubjectFact]) -> Iterator[tuple[_SubjectFact, _SubjectFact]]:
    """Yield every pair. In a large group only facts of one scope are paired, to bound the time."""
    scopes: dict[frozenset[str], list[_SubjectFact]] = defaultdict(list)
    for claim in claims:
        scopes[claim.scope if len(claims) > _MAX_GROUP_SIZE else frozenset()].append(claim)
    for group in scopes.values():
        for position, first in enumerate(group[:_MAX_GROUP_SIZE]):
            yield from ((first, second) for second in group[position + 1 : _MAX_GROUP_SIZE])


def _disagree(
    first: _SubjectFact, second: _SubjectFact, group: list[_SubjectFact], kb: KnowledgeBase
) -> bool:
    one, other = first.fact, second.fact
    if one.block is other.block or agrees(one.value, other.value) or agrees(other.value, one.value):
        return False
    if not likeness(one.value, other.value) or _rate(one) != _rate(other):
        return False
    if one.path == other.path and (
        one.block.row_text or one.block.lead or first.scope != second.scope
    ):
        return False  # within one document, these are two different cases
    if kb.index.names_of(one) != kb.index.names_of(other) or _bound(one) * _bound(other) < 0:
        return False
    if any(_also_says(a.fact, b.fact, group) for a, b in ((first, second), (second, first))):
        return False
    return first.scope <= second.scope or second.scope <= first.scope


def _rate(fact: KbFact) -> tuple[str, ...]:
    return fact.value.meaning.per if isinstance(fact.value.meaning, Amount) else ()


def _bound(fact: KbFact) -> int:
    words = f"{fact.clause} {fact.block.column} {fact.block.row}".lower()
    is_lower = any(word in words for word in ("minimum", "at least", "from …"))
    return -1 if is_lower else int(stem("limit") in terms(words) or "up to" in words)


def _also_says(fact: KbFact, other: KbFact, group: list[_SubjectFact]) -> bool:
    """Whether the passage of `fact` gives both values, as "$5, or $15 by air" does."""
    return any(
        claim.fact.block is fact.block and agrees(claim.fact.value, other.value)
        for claim in group[: 2 * _MAX_GROUP_SIZE]
    )
