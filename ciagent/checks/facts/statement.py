"""Decides whether an answer states a fact."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache

from ciagent.checks.facts.clauses import Clauses, Surroundings
from ciagent.checks.facts.codes import identifier_key
from ciagent.checks.facts.compare import family, likeness, states
from ciagent.checks.facts.expectation import EXACT, Expectation
from ciagent.checks.facts.find import find_written, is_year, values_in
from ciagent.checks.facts.languages import ENGLISH
from ciagent.checks.facts.plain_text import plain_text
from ciagent.checks.facts.subject import closeness, has_subject, names_another
from ciagent.checks.facts.translation import language_of
from ciagent.checks.facts.value import Amount, Clock, Code, Day, Value, ValueKind
from ciagent.checks.facts.words import subject_terms

_LEADING_WORDS = re.compile(r"^(?:(?:the|an?|in|on|at|with) )+(?=[A-Z])")
_MAX_RIVALS = 200
_NAME_BEFORE = re.compile(r"(?:\w [A-Z]\w* |#)$")
_ORDINALS = ("1st", "2nd", "3rd", "th")
_ASIDE = re.compile(r"[* ]{1,4}\((?:[a-z]+ )?~?")
_FALL = re.compile(
    r"\b(?:loss|lost|de(?:creas|clin|ficit)|drop|fell|down|minus|below|outflow)", re.I
)
_FREE = re.compile(r"\b(?:(?:is|are|'s|for) free|free of charge|no (?:charge|cost|fee))\b", re.I)


class Stance(StrEnum):
    STATED = "stated"
    CONTRADICTED = "contradicted"
    MISSING = "missing"


@dataclass(frozen=True, slots=True)
class FactMatch:
    stance: Stance
    value: Value | None = None
    """The answer's value that decided the stance. With `MISSING`, it has another subject."""


@lru_cache(maxsize=4096)
def parse_fact(written: str, language: str | None = None) -> tuple[Value, ...]:
    """Return the values that a fact requires. Other text, such as "Pro" or "iOS 17", is a name."""
    plain = plain_text(written.strip())
    values = values_in(plain, language)
    first = values[0] if values else None
    if first and first.kind in (ValueKind.NUMBER, ValueKind.COUNT) and not is_year(first):
        label = plain.original[: first.start].split()[-1:]
        if label and not label[0].islower() and subject_terms(label[0]):
            values = []
    if not values:
        name = _LEADING_WORDS.sub("", plain.text.strip()) or written
        return (Value(ValueKind.NAME, name, 0, len(written), Code(identifier_key(name))),)
    return tuple(replace(value, denied=False) for value in values)


class Statement:
    """A text, read once so that many facts can be looked up in it."""

    def __init__(self, text: str) -> None:
        self.plain = plain_text(text)
        self.language = language_of(self.plain.text)
        self.values = values_in(self.plain, self.language)

    @cached_property
    def clauses(self) -> Clauses:
        return Clauses(self.plain, self.values)

    def find(
        self,
        fact: str,
        about: str | None = None,
        *,
        other_facts: Sequence[str] = (),
        other_subjects: Sequence[str] = (),
        expectation: Expectation = EXACT,
    ) -> FactMatch:
        """Return what the text says of `fact`, given what else is expected of it."""
        wanted = parse_fact(fact)
        if self.language != ENGLISH and not self.mentions(wanted[0], expectation):
            wanted = parse_fact(fact, self.language)  # "1.500 km" does not show its language
        expected = [*wanted, *(value for other in other_facts for value in parse_fact(other))]
        findings = [
            self._find(value, about, expected, other_subjects, expectation) for value in wanted
        ]
        return next((f for f in findings if f.stance is not Stance.STATED), findings[0])

    def _find(
        self,
        fact: Value,
        about: str | None,
        expected: Sequence[Value],
        subjects: Sequence[str],
        expectation: Expectation,
    ) -> FactMatch:
        mentions = self.mentions(fact, expectation)
        starts = {value.start for value in mentions}
        given = [value for value in mentions if not value.denied]
        rivals = [
            value
            for value in self.values
            if value.start not in starts and not value.denied and likeness(value, fact)
        ]
        if given:
            # "1 gift card and 3 credit cards" does not give "3 gift cards".
            best = max(likeness(value, fact) for value in given)
            rivals = [value for value in rivals if likeness(value, fact) >= best]
            closer = [value for value in rivals if likeness(value, fact) > best]
            if closer and all(_counts_something(value) for value in (fact, *given)):
                return FactMatch(Stance.CONTRADICTED, closer[0])
        rivals.sort(key=lambda value: -likeness(value, fact))
        if about:
            finding = self._find_about(about, given, rivals, expected, subjects)
        elif given:
            finding = FactMatch(Stance.STATED, given[0])
        else:
            finding = _first_unexpected(rivals, expected)
        if finding.stance is Stance.MISSING and mentions and not given:
            return FactMatch(Stance.CONTRADICTED, mentions[0])
        return finding

    def mentions(self, fact: Value, expectation: Expectation = EXACT) -> list[Value]:
        """Return every occurrence of the value of `fact`, including the negated ones."""
        if fact.kind in (ValueKind.NAME, ValueKind.IDENTIFIER):
            written = list(find_written(self.plain, fact.text, fact.kind))
            if written:
                return written
        equal = [value for value in self.values if expectation.is_met(value, fact)]
        return equal or self._indirect_mentions(fact, expectation)

    def _indirect_mentions(self, fact: Value, expectation: Expectation) -> list[Value]:
        match fact.meaning:
            case Clock(minutes=(opens, closes)) as clock:  # "opens at 9am and closes at 5pm"
                times = [v for v in self.values if isinstance(v.meaning, Clock)]
                ends = [
                    replace(fact, meaning=replace(clock, minutes=(m,))) for m in (opens, closes)
                ]
                if len(times) == 2 and all(map(states, times, ends)):
                    return times
                hours = [
                    f"{minute // 60 % 12 or 12}" for minute in (opens, closes) if not minute % 60
                ]
                if len(hours) == 2 and opens < 720 <= closes:  # "open 9 to 5"
                    return self._written_alone(rf"{hours[0]}(?: to | ?- ?){hours[1]}")
            case Day(year=None, month=month, day=int(day)):
                return self._written_alone(rf"0?{month}/0?{day}")
            case Day(year=int(year), month=month, day=int(day)):  # "In 2026, on March 3"
                if any(is_year(value) and value.text == str(year) for value in self.values):
                    return [v for v in self.values if v.meaning == Day(None, month, day)]
            case Amount(high=high) if high == 0 and fact.kind is ValueKind.MONEY:
                phrases = {found[0] for found in _FREE.finditer(self.plain.text)}
                return [v for phrase in sorted(phrases) for v in find_written(self.plain, phrase)]
            case Amount(low=low, high=high) as amount if high < 0:  # "a loss of $5" is -$5
                size = replace(fact, meaning=replace(amount, low=-high, high=-low))
                text = self.plain.original
                return [
                    value
                    for value in self.mentions(size, expectation)
                    if _FALL.search(text, max(0, value.start - 60), value.end + 20)
                ]
            case Amount(low=low, high=high, counted=[_, *_]) if expectation.asks_how_many:
                counts = [value for value in self.values if value.kind is ValueKind.COUNT]
                if not any(likeness(value, fact) for value in counts):
                    number = replace(fact, meaning=Amount(low, high))
                    return [value for value in counts if states(value, number)]
            case Amount(low=low, high=high):  # "How old?" "16." or "One is 70°C, the other 50."
                bare = [value for value in self.values if value.meaning == Amount(low, high)]
                return [v for v in bare[:_MAX_RIVALS] if self._implies_unit(v, fact)]
        return []

    def _implies_unit(self, number: Value, fact: Value) -> bool:
        """Return whether a bare number leaves out the fact's unit, and is not part of a name."""
        if _NAME_BEFORE.search(self.plain.original, max(0, number.start - 30), number.start):
            return False
        alike = [value for value in self.values if family(value) == family(fact)]
        match [value.meaning for value in alike if value.start < number.start], number.meaning:
            case [*_, Amount() as last], Amount(low=low, high=high):
                return states(replace(fact, meaning=replace(last, low=low, high=high)), fact)
        return not alike and not number.text.endswith(_ORDINALS)

    def _is_aside(self, value: Value, main: Value) -> bool:
        """Return whether a value only restates another: "120 days (roughly four months)"."""
        return main.end < value.start and bool(
            _ASIDE.fullmatch(self.plain.original, main.end, value.start)
        )

    def _written_alone(self, pattern: str) -> list[Value]:
        """Find a short form, such as "3/14", which is read only when it is the expected value."""
        alone = rf"(?<![\w/.$-]){pattern}(?![\w/%:]|\.\d| (?!on|and|every|at)\w)"
        found = re.search(alone, self.plain.text)
        return list(find_written(self.plain, found[0])) if found else []

    def _find_about(
        self,
        about: str,
        given: list[Value],
        rivals: list[Value],
        expected: Sequence[Value],
        subjects: Sequence[str],
    ) -> FactMatch:
        rivals = [v for v in rivals if not any(self._is_aside(v, value) for value in given[:5])]
        if len(rivals) > _MAX_RIVALS:  # a long price list: only the nearest can compete
            anchor = (given or rivals)[0].start
            rivals = sorted(rivals, key=lambda value: abs(value.start - anchor))[:_MAX_RIVALS]
        everything = sorted([*given, *rivals], key=lambda value: value.start)
        settings: dict[Value, Surroundings] = dict(
            zip(everything, self.clauses.settings(everything), strict=True)
        )
        score = {value: closeness(about, setting) for value, setting in settings.items()}
        foreign = {
            value
            for value, setting in settings.items()
            if names_another(about, setting, subjects, priced=value.kind is ValueKind.MONEY)
        }
        own = [value for value in given if value not in foreign]
        rivals = [value for value in rivals if value not in foreign]
        rival = max(rivals, key=score.__getitem__, default=None)
        for value in own:
            if rival is None or score[value] >= score[rival]:
                return FactMatch(Stance.STATED, value)
            if value.start < rival.start and not has_subject(settings[value]):
                return FactMatch(Stance.STATED, value)
        if rival and score[rival] > 0:
            return FactMatch(Stance.CONTRADICTED, rival)
        return FactMatch(Stance.MISSING, given[0]) if given else _first_unexpected(rivals, expected)


def _counts_something(value: Value) -> bool:
    return isinstance(value.meaning, Amount) and len(value.meaning.counted) > 1


def _first_unexpected(rivals: list[Value], expected: Sequence[Value]) -> FactMatch:
    for value in rivals:
        if not any(states(value, other) for other in expected):
            return FactMatch(Stance.CONTRADICTED, value)
    return FactMatch(Stance.MISSING)
