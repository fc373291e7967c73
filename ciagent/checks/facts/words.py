"""Reduces English words to stems, by which subjects are compared."""

import re
from functools import lru_cache


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set(
    """a about above across after again against ago ahead all almost already also altogether
    although always am among an and another any anything apiece approximately are aren around as
    at away back be because been before behind being below between beyond both but by can cannot
    could couldn d did didn do does doesn don down during each early either else enough even ever
    every exactly few fewer for from further had has have having he hello her here hi him his how
    however i if in inside instead into is isn it its just last late later least left less like ll
    longer m many max may maybe me might min more most much must my near nearly need neither never
    next no nor not now of off ok okay on once one only onto or other otherwise our ours out outside
    over overall own past per please plus prior quite rather re really respectively right roughly s
    same shall she should since so some something sorry still such sure t than thanks that the
    their them then there these they this those though through till to too toward towards under
    unless unlike until up upon us ve versus very via vs was wasn we well were what when where
    whereas whether which while who whom whose why will with within without won would yes yet you
    your yours"""
)
_IGNORED = FUNCTION_WORDS - {"late", "early"}  # a late fee is not any fee
# The first word of a line stands for the rest.
_SYNONYMS = """
    person people user seat member passenger traveler traveller guest attendee employee staff
    bag baggage luggage suitcase
    request call
    replica instance
    memory ram
    price pricing cost fee charge pay
    shipping ship delivery deliver postage
    booking reservation book
    limit cap ceiling maximum
    minimum lowest smallest
    cancel cancellation canceled canceling
    reply respond response
    item product article
    device machine computer
    try attempt
    location store shop branch
    concurrent simultaneous
    egress outbound
    child children kid
    point pt pts
    bc bce
"""
_WORD = re.compile(r"[^\W\d_][^\W_]*")


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """Return the stem that a lower-case word shares with its inflections and close synonyms."""
    if word[-1:].isdigit():  # a code has no ending, and a catalogue has thousands of them
        return word[:40]
    root = _root(word)
    return _synonyms().get(root, root)


def _root(word: str) -> str:
    from snowballstemmer import stemmer

    return str(stemmer("english").stemWord(word[:40]))  # a shared stemmer is not thread-safe


@lru_cache(maxsize=1)
def _synonyms() -> dict[str, str]:
    groups = [line.split() for line in _SYNONYMS.strip().splitlines()]
    return {_root(word): _root(group[0]) for group in groups for word in group}


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def terms(text: str) -> list[str]:
    """Return the stems of the words that carry meaning, in order."""
    return [stem(word) for word in _WORD.findall(text.lower()) if word not in _IGNORED]


@lru_cache(maxsize=1)
def _generic_terms() -> frozenset[str]:
    return frozenset(
        terms(
            """accept allow allowance amount answer apply available come current currently expect
            flat generally get give go good happy help include including keep know last let limit
            long look make minimum new normally note number offer option period plan price provide
            put rate receive run see set subscription take tell tier time total typically use
            usually value want window work"""
        )
    )


def subject_terms(text: str) -> list[str]:
    """Return the terms that can tell subjects apart: not "price", "plan" or "get"."""
    generic = _generic_terms()
    return [term for term in terms(text) if term not in generic]
