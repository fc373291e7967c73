"""Reduces text to the terms by which a claim is matched with a source."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from ciagent.checks.facts.units import UNITS
from ciagent.checks.facts.variants import NUMERAL
from ciagent.checks.facts.words import FUNCTION_WORDS, stem, subject_terms, word_set

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*(?![^\W_])|[^\W_]+|(?<=[^\W\d_])\+")
# These function words can be all that separates two facts, as in "after 30 days".
_CONTRASTS = word_set("before after over under without inside outside max min")
_SAME_TERM = {
    **dict.fromkeys(("annual", "annually", "yearly"), "year"),
    "daily": "day",
    "hourly": "hour",
    "max": "maximum",
    "min": "minimum",
}
_COMMON_WORD_WEIGHT = 0.45
_WORD_START_CHARS = 5


@lru_cache(maxsize=20_000)
def tokens(text: str) -> tuple[str, ...]:
    """Return the words and numbers of a text, as they are written."""
    return tuple(_TOKEN.findall(text))


@lru_cache(maxsize=20_000)
def terms_of(text: str) -> frozenset[str]:
    """Return the stems of a text's content words, and its numbers with "#" in front."""
    return frozenset(filter(None, map(term_of, tokens(text))))


def vocabulary(text: str) -> frozenset[str]:
    """Return the terms of a long text. Unlike `terms_of`, this keeps no copy of the text."""
    return frozenset(filter(None, map(term_of, set(_TOKEN.findall(text)))))


def word_starts(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(map(word_start, terms))


def word_start(term: str) -> str:
    """Return the letters that "history" shares with "historical", although their stems differ."""
    return term if term[0] == "#" else term[:_WORD_START_CHARS]


def numerals(text: str) -> frozenset[str]:
    """Return the numbers that are written in digits, without separators and trailing zeros."""
    found = (number.replace(",", "") for number in NUMERAL.findall(text))
    return frozenset(n.rstrip("0").rstrip(".") if "." in n else n for n in found)


@lru_cache(maxsize=100_000)
def term_of(token: str) -> str:
    """Return the term that a token stands for, or "" for a function word."""
    word = token.lower()
    if word[0].isdigit() and not word[-1].isalpha():
        return "#" + word.replace(",", "").removesuffix(".00")
    if word in FUNCTION_WORDS and word not in _CONTRASTS:
        return ""
    if (
        1 < len(word) <= 3 and word not in _SAME_TERM and (unit := UNITS.get(word))
    ):  # "GB" and "gigabytes" are one term
        word = unit.name
    return stem(_SAME_TERM.get(word, word))


@lru_cache(maxsize=100_000)
def specificity(term: str) -> float:
    """Return how much a term says about a topic. "Price" and "get" say less than "refund"."""
    return _COMMON_WORD_WEIGHT if term in _contrast_terms() or not subject_terms(term) else 1.0


def specific_terms(terms: Iterable[str]) -> frozenset[str]:
    """Return the terms that can name a topic: not numbers, units or common words."""
    return frozenset(t for t in terms if t[0] != "#" and specificity(t) == 1 and not is_unit(t))


def is_unit(term: str) -> bool:
    return term in _unit_terms()


@cache
def _unit_terms() -> frozenset[str]:
    return frozenset(term_of(unit.name) for unit in UNITS.values() if unit.name.isalpha())


@cache
def _contrast_terms() -> frozenset[str]:
    return frozenset(map(term_of, _CONTRASTS - {"min"}))
