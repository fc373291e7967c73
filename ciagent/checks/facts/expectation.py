"""How a fact's tolerance, question and source widen or narrow the values that count as it."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from ciagent.checks.facts.compare import states
from ciagent.checks.facts.magnitude import scale_of, scaled
from ciagent.checks.facts.translation import in_english, language_of
from ciagent.checks.facts.units import UNITS, is_period
from ciagent.checks.facts.value import Amount, Value, ValueKind

_RATE = re.compile(
    r"(?:\b(?:per|an?|each|every|one|1)[ -](?:\w+ )?|/ ?)(?=(?P<unit>[a-z]+))"
    r"|\b(?P<adverb>hour|dai|week|month|year|annual)(?:ly|(?<=annual))"
)
_ADVERBS = {"dai": "day", "annual": "year"}


@dataclass(frozen=True, slots=True)
class Expectation:
    tolerance: float | str | None = None
    """A share of the value such as "0.5%", or an amount in the value's own unit."""
    scale: Decimal | None = None
    """The scale that the question asks for, as in "in USD millions"."""
    periods: frozenset[str] | None = None
    """The periods that an answer may add to a price, as in "per day". None allows any."""
    asks_how_many: bool = False
    """If the question names the thing counted, an answer may use another word for it."""

    def is_met(self, said: Value, fact: Value) -> bool:
        given, wanted = said.meaning, fact.meaning
        if not (isinstance(given, Amount) and isinstance(wanted, Amount)):
            return states(said, fact)
        if self._adds_period(given, wanted) and fact.kind is ValueKind.MONEY:
            return False
        margin = self._margin(wanted)
        if self.scale is None:
            return states(said, fact, margin)
        if fact.kind is ValueKind.MONEY and said.kind is ValueKind.NUMBER:
            # The question has named the currency together with the scale.
            said = replace(said, kind=fact.kind, meaning=replace(given, unit=wanted.unit))
        in_full = scaled(fact, self.scale)
        return (
            states(said, fact, margin)
            or states(scaled(said, self.scale), fact, margin)
            or (in_full is not fact and states(said, in_full, margin * self.scale))
        )

    def _adds_period(self, given: Amount, wanted: Amount) -> bool:
        if self.periods is None or any(map(is_period, wanted.per)):
            return False
        return any(is_period(per) and per not in self.periods for per in given.per)

    def _margin(self, wanted: Amount) -> Decimal:
        if isinstance(self.tolerance, str):
            return abs(wanted.high) * Decimal(self.tolerance.rstrip(" %")) / 100
        return Decimal(str(self.tolerance or 0))


EXACT = Expectation()


@lru_cache(maxsize=4096)
def expectation_of(question: str, quote: str | None, tolerance: float | str | None) -> Expectation:
    """Return what a question and a quote imply. Without a quote, any rate may be right."""
    periods = None if quote is None else periods_in(f"{question}\n{quote}")
    return Expectation(tolerance, scale_of(question), periods, "how many" in question.lower())


def periods_in(text: str) -> frozenset[str]:
    """Return the periods that a text mentions as a rate: "month" for "monthly" or "per month"."""
    if (language := language_of(text)) != "en":
        text = in_english(text, language).text
    words = (
        found["unit"] or _ADVERBS.get(found["adverb"], found["adverb"])
        for found in _RATE.finditer(text.lower().replace("_", " "))
    )
    return frozenset(UNITS[word].name for word in words if is_period(word))
