"""Finds the mined checks that the knowledge base no longer supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

from ciagent.checks.facts import Value, ValueKind, family, find_values, likeness, parse_fact
from ciagent.checks.facts.numbers import NUMBER_WORDS
from ciagent.checks.facts.words import subject_terms, terms, words_of
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import FactCheck, Query
from ciagent.mine.claims.terms import terms_of
from ciagent.mine.kb import KbFact, KnowledgeBase
from ciagent.mine.kb.index import Match, Ranking, agrees
from ciagent.mine.proof import KbLookup, has_figure
from ciagent.mine.propose import redacted_quote

_MIN_PASSAGE_SIMILARITY = 0.8
_MIN_REWORDING_SCORE = 0.2
_MIN_SUPPORT_SCORE = 0.08
_MIN_RIVAL_SCORE = 0.3


class Freshness(StrEnum):
    CURRENT = "current"
    MOVED = "moved"
    CHANGED = "changed"
    REMOVED = "removed"
    UNKNOWN = "unknown"
    """Its document could not be read."""


@dataclass(frozen=True, slots=True)
class CheckedFact:
    query: Query
    check: FactCheck
    status: Freshness
    now: KbFact | None

    @property
    def is_stale(self) -> bool:
        return self.status in (Freshness.CHANGED, Freshness.REMOVED)

    def to_json(self) -> dict[str, Any]:
        return {
            "query": self.query.query,
            "status": self.status.value,
            "old_value": self.check.value,
            "old_source": self.check.source,
            "new_value": self.now.value.text if self.now else None,
            "new_source": self.now.source if self.now else None,
        }


@dataclass(frozen=True)
class Staleness:
    kb: KnowledgeBase
    checks: list[CheckedFact]
    without_source: int
    """Facts that name no `source`, and so were not checked."""

    @property
    def stale(self) -> list[CheckedFact]:
        return [checked for checked in self.checks if checked.is_stale]

    @property
    def unknown(self) -> list[CheckedFact]:
        return [checked for checked in self.checks if checked.status is Freshness.UNKNOWN]

    def to_json(self) -> dict[str, Any]:
        return {
            "kb": self.kb.summary(),
            "summary": {
                "checked": len(self.checks),
                "stale": len(self.stale),
                "unknown": len(self.unknown),
                "without_source": self.without_source,
            },
            "checks": [checked.to_json() for checked in self.checks],
        }


def find_stale(spec_file: SpecFile, kb: KnowledgeBase) -> Staleness:
    """Look up every fact that has a `source`. Raises CiagentError if none has."""
    facts = [
        (query, check)
        for query in spec_file.spec.queries
        for check in (query.correctness.facts if query.correctness else ())
    ]
    lookup = KbLookup(kb)
    checks = [_look_up(query, check, lookup) for query, check in facts if check.source]
    if not checks:
        raise CiagentError(
            "no fact has a `source`, so there is nothing to check",
            file=spec_file.path,
            hint="Run `ciagent mine-checks` first.",
        )
    return Staleness(kb, checks, len(facts) - len(checks))


def _look_up(query: Query, check: FactCheck, lookup: KbLookup) -> CheckedFact:
    search = _Search(query, check, lookup)
    if any(file.unreadable and file.path == search.path for file in lookup.kb.skipped):
        return CheckedFact(query, check, Freshness.UNKNOWN, None)
    if unchanged := search.unchanged():
        return CheckedFact(query, check, Freshness.CURRENT, unchanged)
    now = search.by_quote() or search.by_subject()
    if now is None:
        status = Freshness.REMOVED
    elif not agrees(now.value, search.value):
        status = Freshness.CHANGED
    else:
        status = Freshness.CURRENT if search.is_in_place(now) else Freshness.MOVED
    return CheckedFact(query, check, status, now)


class _Search:
    """Searches today's knowledge base for the fact that a check was mined from."""

    def __init__(self, query: Query, check: FactCheck, lookup: KbLookup) -> None:
        kb = lookup.kb
        self._query, self._check, self._kb = query, check, kb
        self._quote = check.quote or ""
        self._passage = _passage(self._quote)
        self._asked = f"{check.about or ''} {query.query}"
        self._lookup = lookup
        self.value = parse_fact(check.value)[0]
        path, _, line = (check.source or "").rpartition(":")
        self._line = int(line) if path and line.isdecimal() else None
        path = path if self._line is not None else check.source or ""
        path = path.replace("\\", "/").removeprefix("./")
        # People also write a source from the spec's folder, as in kb/returns.md.
        self.path = path if path in kb.documents else path.removeprefix(f"{kb.root.name}/")

    def is_in_place(self, fact: KbFact) -> bool:
        return fact.path == self.path and self._line in (None, fact.line)

    def unchanged(self) -> KbFact | None:
        """Return the fact if the same words still give its value on the same line."""
        on_line = self._lookup.by_source[f"{self.path}:{self._line}"]
        same = (f for f in on_line if self._agrees(f) or has_figure(f.value, self.value))
        quoted = [Match(fact, 1) for fact in same if redacted_quote(fact) == self._quote]
        return next((match.fact for match in self._own(quoted)), None)

    def by_quote(self) -> KbFact | None:
        """Find the fact by its quote, which may have moved to another line or document."""
        ranking = self._kb.index.search({self._quote: 1, self.path: 0.5, self._asked: 0.3})
        matches = self._own([*ranking.of_family(self.value), *ranking.stating(self.value)])
        quoted = _wording(self._quote)
        alike = {
            match.fact: share
            for match in matches
            if self._has_same_subject(match.fact)
            and (share := _similarity(quoted, _wording(redacted_quote(match.fact))))
            >= _MIN_PASSAGE_SIMILARITY
        }
        if self.path in self._kb.documents:  # a look-alike elsewhere is another product's
            alike = {f: s for f, s in alike.items() if f.path == self.path or self._agrees(f)}
        if not alike:
            return None
        best = max(
            alike,
            key=lambda f: (
                alike[f] == 1,
                f.path == self.path,
                alike[f],
                self.is_in_place(f),
                self._agrees(f),
            ),
        )
        return self._successor(
            [f for f in alike if f.block is best.block and f.quote == best.quote]
        )

    def by_subject(self) -> KbFact | None:
        """Find the fact by its subject, if its passage was reworded or never quoted."""
        words = {self._check.about or "": 1, self._query.query: 1, self._passage: 0.8}
        ranking = self._kb.index.search(words)
        stating = [
            m for m in self._own(ranking.stating(self.value)) if self._has_same_names(m.fact)
        ]
        support, rival = _support_and_rival(ranking, self.value)
        unmoved = next((m for m in stating if self.is_in_place(m.fact) and m.score > 0), None)
        if unmoved and not (rival and ranking.tells_apart(rival.fact, unmoved.fact)):
            return unmoved.fact
        differing = [
            m for m in self._own(ranking.differing(self.value)) if self._has_same_names(m.fact)
        ]
        for match in differing[:3]:
            if self.is_in_place(match.fact) and match.score > (support.score if support else 0):
                return match.fact
        if not rival and (reworded := next(filter(self._is_rewording, stating), None)):
            return reworded.fact
        if self.value.kind is ValueKind.NAME and not self._kb.index.names.within(self.value.text):
            return self._kb.find_phrase(self.value.text)
        return rival.fact if rival and rival in differing else None

    def _own(self, matches: list[Match]) -> list[Match]:
        """Leave out the facts of other products, which may now have the value that was mined."""
        subject = self._check.about or self._query.query
        label = terms_of(self._passage.partition(": ")[0].rpartition(" · ")[0])
        return [
            match
            for match in self._lookup.without_rivals(matches, subject)
            if not match.fact.block.row
            or label <= terms_of(f"{match.fact.label} {match.fact.block.row_text}")
        ]

    def _is_rewording(self, match: Match) -> bool:
        """ "Pro includes $20 of credit" does not stand in for "Pro is $20 a month"."""
        known = set(terms(f"{self._quote} {self._query.query} {self._query.reference or ''}"))
        said = set(subject_terms(f"{match.fact.label} {match.fact.clause}"))
        is_close = (
            match.score >= 2 * _MIN_REWORDING_SCORE and likeness(match.fact.value, self.value) == 2
        )
        return is_close or (
            match.score >= _MIN_REWORDING_SCORE and 2 * len(said & known) >= len(said)
        )

    def _agrees(self, fact: KbFact) -> bool:
        return agrees(fact.value, self.value)

    def _has_same_names(self, fact: KbFact) -> bool:
        named = set(self._kb.index.names.within(self._check.about or ""))
        names = set(self._kb.index.names_of(fact))
        return not (named and names) or bool(named & names)

    def _has_same_subject(self, fact: KbFact) -> bool:
        """ "Express shipping costs" is nearly "Standard shipping costs", but is another fact."""
        if self.value.kind is ValueKind.NAME:
            return self._agrees(fact) or self.is_in_place(fact)
        was, now = (
            set(subject_terms(self._passage)),
            set(subject_terms(_passage(redacted_quote(fact)))),
        )
        spelling = {*subject_terms(self._check.value), *subject_terms(fact.value.text)}
        was, now = was - spelling - NUMBER_WORDS, now - spelling - NUMBER_WORDS
        return was <= now or now <= was

    def _successor(self, facts: list[KbFact]) -> KbFact:
        """Return the value of a sentence that is now where the check's value used to be."""
        facts.sort(key=lambda fact: fact.value.start)
        sentence = self._passage.removeprefix(f"{facts[0].label}: ")
        was = [v for v in find_values(sentence) if family(v) == family(self.value) and not v.denied]
        if len(was) != len(facts):
            return next(filter(self._agrees, facts), facts[0])
        successors = [fact for old, fact in zip(was, facts, strict=True) if agrees(old, self.value)]
        asked = set(terms(f"{self._query.query} {self._check.about or ''}"))
        return max(successors or facts, key=lambda fact: _similarity_of_terms(asked, fact.clause))


def _support_and_rival(ranking: Ranking, value: Value) -> tuple[Match | None, Match | None]:
    """Return the best fact that gives `value`, and a clearly better one that gives another."""

    def fit(match: Match) -> float:
        return match.score * (1 if likeness(match.fact.value, value) == 2 else 0.8)

    supporting = [match for match in ranking.stating(value) if match.score >= _MIN_SUPPORT_SCORE]
    support = max(supporting, key=fit, default=None)
    rival = max(ranking.differing(value), key=fit, default=None)
    if rival and rival.score < _MIN_RIVAL_SCORE:
        rival = None
    if rival and support and 2 * fit(support) >= fit(rival):
        is_mix_up = rival.score > support.score and ranking.tells_apart(rival.fact, support.fact)
        rival = rival if is_mix_up else None
    return support, rival


def _similarity_of_terms(asked: set[str], words: str) -> float:
    present = set(terms(words))
    return len(asked & present) / (len(asked | present) or 1)


def _passage(quote: str) -> str:
    return quote.rpartition(" › ")[2]


def _wording(text: str) -> list[str]:
    return [word for word in words_of(text.lower()) if word not in NUMBER_WORDS]


def _similarity(first: Sequence[str], second: Sequence[str]) -> float:
    return SequenceMatcher(None, first, second, autojunk=False).ratio()
