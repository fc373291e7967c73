"""A scale that is stated once for many figures, as in the heading "USD in millions"."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from ciagent.checks.facts.find import is_year
from ciagent.checks.facts.languages import ENGLISH
from ciagent.checks.facts.numbers import MAGNITUDES
from ciagent.checks.facts.translation import in_english, language_of
from ciagent.checks.facts.units import CURRENCY_PREFIX
from ciagent.checks.facts.value import Amount, Value, ValueKind

_NAMES = "thousand|million|billion|trillion|lakh|crore"
_ABBREVIATIONS = {"k": "thousand", "m": "million", "b": "billion", "0": "thousand"}
_SCALE = re.compile(
    rf"(?:\b(?:[Ii]n|IN|then) (?:(?:{CURRENCY_PREFIX}) ?)?|\(|(?:{CURRENCY_PREFIX}),? ?)"
    rf"(?P<name>(?i:{_NAMES}))[sS]?\b"
    rf"|(?:(?:{CURRENCY_PREFIX}) ?|\((?='?000))(?P<short>(?i:k|m[mn]?|bn?)|'?000'?s?)(?![\w$.,])"
)
_OWN_SCALE = re.compile(
    rf"(?i:{_NAMES}|\bmil(?:\b|l[io]|h)|\bbil[hl]|\bmio\b|\bmrd\b|\d ?(?:k|m[mn]?|bn?)\b)"
)


@lru_cache(maxsize=1024)  # every cell of a table has the same headings
def scale_of(text: str) -> Decimal | None:
    """Return the scale that a heading, column name or question sets for figures, if it sets one."""
    if (language := language_of(text)) != ENGLISH:
        text = in_english(text, language).text
    found = _SCALE.search(text)
    if found is None:
        return None
    name = found["name"] or _ABBREVIATIONS[found["short"].lstrip("'")[0].lower()]
    return Decimal(MAGNITUDES[name.lower()])


def scaled(value: Value, scale: Decimal | None) -> Value:
    """Return `value` multiplied by `scale`, with the scale's name added to its text.

    Percentages, years, measurements, rates and figures with a scale of their own are unchanged.
    """
    amount = value.meaning
    is_scalable = value.kind in (ValueKind.MONEY, ValueKind.NUMBER, ValueKind.COUNT)
    if not (scale and is_scalable and isinstance(amount, Amount)) or amount.per:
        return value
    last_digit = re.search(r"\d\)?(?=\D*$)", value.text)
    if last_digit is None or is_year(value) or _OWN_SCALE.search(value.text):
        return value
    name = next(name for name, size in MAGNITUDES.items() if size == scale)
    return replace(
        value,
        text=f"{value.text[: last_digit.end()]} {name}{value.text[last_digit.end() :]}",
        meaning=replace(amount, low=amount.low * scale, high=amount.high * scale),
    )
