"""Tells a plan's or product's name from its near neighbours: Silver, Silver Plus and Silver 2."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from ciagent.checks.facts.find import EDITIONS
from ciagent.checks.facts.words import terms

_TOKEN = re.compile(r"[^\W_]+(?:\.\d+)?|(?<=[^\W_])\+|[^\w\s+-]")
_EDITIONS = frozenset(edition.lower() for edition in EDITIONS)


class Mention(Enum):
    NONE = auto()
    OWN = auto()
    NEIGHBOUR = auto()


@lru_cache(maxsize=4096)
def name_in(about: str) -> tuple[str, ...]:
    """Return the capitalised words and model numbers of a subject, in lower case."""
    words = [word for word in _TOKEN.findall(about) if word.isalnum() or word == "+" or "." in word]
    name = [word for word in words if word.istitle() or _has_digit(word) or word == "+"]
    if not any(word[0].isupper() for word in name):
        return ()
    return tuple(_key(word) for word in name if _is_variant(word) or _can_be_name(word))


def mention_of(name: tuple[str, ...], text: str) -> Mention:
    """Return whether a text has this name, or only one with another edition or model number."""
    words = _TOKEN.findall(text)
    # A name is judged at its first word, so "Fixed" in "1 Year Fixed" is no mention by itself.
    pairs = {(first, second) for first, second in pairwise(name) if not first.isdigit()}
    found = {
        _mention_at(name, words, start)
        for start, (before, word) in enumerate(pairwise(["", *words]))
        if before.islower() or (_key(before), _key(word)) not in pairs
    }
    return next((m for m in (Mention.OWN, Mention.NEIGHBOUR) if m in found), Mention.NONE)


def _mention_at(name: tuple[str, ...], words: list[str], start: int) -> Mention:
    first = _key(words[start])
    if first not in name or words[start].islower() or first.isdigit():
        is_other_model = _has_digit(first) and first[0].isalpha() and first not in name
        is_alike = is_other_model and _shape(first) in map(_shape, name)
        return Mention.NEIGHBOUR if is_alike else Mention.NONE
    if start and first in _EDITIONS and name.index(first) and _is_name_word(words[start - 1]):
        return Mention.NONE  # the edition belongs to the name before it, which decides
    position, end = name.index(first), start
    numbers = (name[position - 1], words[start - 1]) if start and position else ("", "")
    if (
        all(map(str.isdigit, numbers)) and numbers[0] != numbers[1]
    ):  # "1 Year Fixed" is not "2 Year Fixed"
        return Mention.NEIGHBOUR
    while position < len(name) and end < len(words) and _key(words[end]) == name[position]:
        position, end = position + 1, end + 1
    following = "".join(words[end : end + 1])
    has_edition = _key(following) in _EDITIONS and not following.islower()
    if position == len(name):
        return Mention.NEIGHBOUR if has_edition else Mention.OWN
    if name[position] in _EDITIONS or (_has_digit(name[position]) and _has_digit(following)):
        return Mention.NEIGHBOUR
    return Mention.NONE


def _is_name_word(word: str) -> bool:
    return _has_digit(word) or (word[0].isupper() and _can_be_name(word))


def _can_be_name(word: str) -> bool:
    return bool(terms(word)) and word.lower() not in ("plan", "tier", "price")


def _is_variant(word: str) -> bool:
    return _has_digit(word) or _key(word) in _EDITIONS


def _key(word: str) -> str:
    return "plus" if word == "+" else word.lower()


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _shape(word: str) -> str:
    return re.sub(r"\d+", "0", word)
