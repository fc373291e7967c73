"""A word index that ranks the facts of a knowledge base for a question. The miner uses it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from ciagent.checks.facts import Value, ValueKind, family, likeness, states
from ciagent.checks.facts.compare import lookup_keys
from ciagent.checks.facts.words import subject_terms, terms
from ciagent.mine.kb.fact import KbFact, tidy

_OTHER_NAME_WEIGHT = 0.3
_GENERIC_WORD_WEIGHT = 0.5
_MAX_CANDIDATES = 200
_PLAN_WORD = re.compile(r"plan|tier|edition|account", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Match:
    fact: KbFact
    score: float
    """The share of the search words that appear near the fact, weighted by their rarity."""


class Names:
    """The plans and products that a knowledge base defines."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_words: dict[tuple[str, ...], str] = {}
        for name in names:
            self._by_words.setdefault(tuple(re.findall(r"\w+", name.lower())), name)
        self._first_words = {words[0] for words in self._by_words if words}

    def within(self, text: str) -> list[str]:
        words = re.findall(r"\w+", text) if self._by_words else []
        lower = [word.lower() for word in words]
        found, covered = [], 0
        for start in (n for n, word in enumerate(lower) if word in self._first_words):
            for end in range(min(start + 5, len(words)), start, -1):
                name = self._by_words.get(tuple(lower[start:end]))
                if name and start >= covered and _is_used_as_name(words, start, end):
                    found.append(name)
                    covered = end
        return list(dict.fromkeys(found))


def _is_used_as_name(words: list[str], start: int, end: int) -> bool:
    """ "the hobby plan" and "on pro" name plans; "business days" and "it is free" do not."""
    following = "".join(words[end : end + 1])
    if not words[start].islower() or end - start > 1 or _PLAN_WORD.match(following):
        return True
    return words[start] != "free" and (following.endswith("er") or not subject_terms(following))


class FactIndex:
    def __init__(self, facts: Sequence[KbFact]) -> None:
        self.facts = facts
        self.names = Names(fact.value.text for fact in facts if fact.value.kind is ValueKind.NAME)
        self._names_in = lru_cache(maxsize=4096)(self.names.within)
        postings: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        groups: dict[tuple[str, object], list[int]] = defaultdict(list)
        for number, fact in enumerate(facts):
            for term, weight in _weighted_terms(fact).items():
                postings[term][0].append(number)
                postings[term][1].append(weight)
            names = self.names_of(fact)
            for group in (
                ("family", family(fact.value)),
                ("kind", fact.value.kind),
                *(("value", key) for key in lookup_keys(fact.value)),
                *(("name", name) for name in names or [""]),
            ):
                groups[group].append(number)
        self._groups = {group: np.array(numbers) for group, numbers in groups.items()}
        self._rarity = {t: math.log(1 + len(facts) / len(p[0])) for t, p in postings.items()}
        self._postings = {
            term: (np.array(numbers), np.array(weights) * self._rarity[term])
            for term, (numbers, weights) in postings.items()
        }
        self._mass = np.full(len(facts), 1e-9)
        for numbers, weights in self._postings.values():
            self._mass[numbers] += weights * (weights >= weights.max() * 0.99)

    def names_of(self, fact: KbFact) -> list[str]:
        """Return the plans or products that are named nearest to the fact."""
        if fact.value.kind is ValueKind.NAME:
            return []
        block = fact.block
        near = f"{block.row}. {block.column}. {fact.clause}"
        for words in (near, fact.sentence, block.lead, *reversed(block.headings)):
            if names := self._names_in(words):
                return names
        return []

    def search(self, words: Mapping[str, float]) -> "Ranking":
        """Rank the facts for the given texts. Each text is mapped to the weight of its words."""
        wanted: dict[str, float] = {}
        for text, weight in words.items():
            specific = set(subject_terms(text))
            for term in terms(text):
                # "window" and "take" say little, and nothing if the documents never use them.
                share = (
                    1 if term in specific else _GENERIC_WORD_WEIGHT if term in self._postings else 0
                )
                wanted[term] = max(weight * share, wanted.get(term, 0))
        shared = np.zeros(len(self.facts))
        total = 1e-9
        unknown = math.log(2 + len(self.facts)) / 2
        for term, weight in wanted.items():
            total += weight * self._rarity.get(term, unknown)
            if term in self._postings:
                numbers, weights = self._postings[term]
                shared[numbers] += weight * weights
        # If two facts match the same words, prefer the one that has fewer other words.
        scores = shared / total * (0.75 + 0.25 * np.minimum(shared / self._mass, 1))
        if names := next(filter(None, map(self.names.within, words)), None):
            factors = np.full(len(self.facts), _OTHER_NAME_WEIGHT)
            factors[self.members("name", ["", *names])] = 1
            scores *= factors
        return Ranking(self, scores, frozenset(t for text in words for t in subject_terms(text)))

    def members(self, group: str, keys: Iterable[object]) -> np.ndarray:
        parts = [
            self._groups[group, key]
            for key in sorted(keys, key=str)
            if (group, key) in self._groups
        ]
        return np.concatenate(parts) if parts else np.zeros(0, dtype=int)


class Ranking:
    """The result of a search. Each method returns the most relevant facts, best first."""

    def __init__(self, index: FactIndex, scores: np.ndarray, subject: frozenset[str]) -> None:
        self.index = index
        self._scores = scores
        self._subject = subject

    def tells_apart(self, meant: KbFact, other: KbFact) -> bool:
        """Whether two parallel statements differ in a word that was searched for, as "Express
        shipping is $15" and "Standard shipping is $5" do for "express"."""
        first, second = (
            set(subject_terms(f"{fact.label} {fact.clause}")) for fact in (meant, other)
        )
        own, others = first - second, second - first
        is_parallel = meant.path == other.path and meant.block.headings == other.block.headings
        is_parallel &= 0 < len(own) <= 2 and 0 < len(others) <= 2
        return is_parallel and own <= self._subject and not others & self._subject

    def of_family(self, value: Value) -> list[Match]:
        return self._best("family", [family(value)], lambda match: match.score > 0, 40)

    def of_kind(self, kind: ValueKind) -> list[Match]:
        return self._best("kind", [kind], lambda match: match.score > 0, 20)

    def stating(self, value: Value) -> list[Match]:
        """Return the facts that give `value`, even those about something else."""
        return self._best("value", lookup_keys(value), lambda m: agrees(m.fact.value, value), 10)

    def differing(self, value: Value) -> list[Match]:
        """Return the related facts that give another value of the same kind."""

        def differs(match: Match) -> bool:
            other = match.fact.value
            return match.score > 0 and likeness(other, value) > 0 and not agrees(other, value)

        return self._best("family", [family(value)], differs, 10)

    def _best(
        self, group: str, keys: Iterable[object], keep: Callable[[Match], bool], limit: int
    ) -> list[Match]:
        numbers = self.index.members(group, keys)
        scores = self._scores[numbers]
        if len(numbers) > _MAX_CANDIDATES:
            leading = scores >= np.partition(scores, -_MAX_CANDIDATES)[-_MAX_CANDIDATES]
            numbers, scores = numbers[leading], scores[leading]
        order = dict.fromkeys(
            numbers[np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]].tolist()
        )
        matches = (Match(self.index.facts[n], float(self._scores[n])) for n in order)
        return list(islice(filter(keep, matches), limit))


def agrees(known: Value, value: Value) -> bool:
    """Return whether `known` states `value`. A table's bare "20" also agrees with "$20"."""
    return states(known, value) or (known.kind is ValueKind.NUMBER and states(value, known))


@lru_cache(maxsize=4096)
def _terms_of(text: str) -> tuple[str, ...]:
    return tuple(terms(text))


def _weighted_terms(fact: KbFact) -> dict[str, float]:
    block = fact.block
    is_row_label = not block.row
    fields = (  # from the farthest words to the nearest, which overwrite them
        (0.4, fact.path.rpartition(".")[0]),
        (0.4, block.text[:1000]),
        (0.5, " ".join(block.headings[:-1])),
        (0.9 if is_row_label else 0.4, block.row_text),
        (0.7, f"{''.join(block.headings[-1:])} {block.lead}"),
        (0.7, fact.sentence),
        (1.0, tidy(f"{block.row} {block.column}")),
        (1.0, f"{fact.clause} {fact.value.text}"),
    )
    weights: dict[str, float] = {}
    for weight, text in sorted(fields, key=lambda field: field[0]):
        weights |= dict.fromkeys(_terms_of(text), weight)
    return weights
