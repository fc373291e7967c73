"""A text that may back a value, read generously: tool output has "20" where an answer has "$20"."""

import re
from decimal import Decimal
from functools import cached_property

from ciagent.checks.facts import Statement, Value, ValueKind, states
from ciagent.checks.facts.codes import identifier_key
from ciagent.checks.facts.value import Amount, Code, Day

_NUMERAL = re.compile(r"\d{1,30}(?:,\d{3}){0,9}(?:\.\d{1,30})?")


class SupportingText:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def values(self) -> list[Value]:
        return Statement(self._text).values

    @cached_property
    def _numerals(self) -> set[Decimal]:
        return {Decimal(found.replace(",", "")) for found in _NUMERAL.findall(self._text)}

    def backs(self, value: Value) -> bool:
        if not self._text:
            return False
        meaning = value.meaning
        if isinstance(meaning, Code):
            wanted = identifier_key(meaning.key).lstrip("+")
            if wanted in identifier_key(self._text) and value.kind is not ValueKind.VERSION:
                return True
        if any(states(known, value) or _is_vaguer(known, value) for known in self.values):
            return True
        if isinstance(meaning, Amount):
            return all(self._holds(abs(end), value) for end in (meaning.low, meaning.high))
        return value.kind is ValueKind.VERSION and value.text.split()[-1].lstrip("vV") in self._text

    def _holds(self, number: Decimal, value: Value) -> bool:
        """Whether the number is there without a unit of another kind: "$30" is not "30 days"."""
        amounts = [
            known
            for known in self.values
            if isinstance(known.meaning, Amount)
            and number in (known.meaning.low, known.meaning.high)
        ]
        loose = (ValueKind.NUMBER, ValueKind.COUNT)
        if amounts:
            return value.kind in loose or any(k.kind in (*loose, value.kind) for k in amounts)
        scaled = {ValueKind.MONEY: number * 100, ValueKind.PERCENT: number / 100}.get(
            value.kind, number
        )
        return number in self._numerals or (scaled in self._numerals and self._text[:1] in "[{")


def _is_vaguer(known: Value, value: Value) -> bool:
    """A source that says "3 March" in a passage on 2026 backs "3 March 2026"."""
    return isinstance(known.meaning, Day) and known.meaning.day is not None and states(value, known)
