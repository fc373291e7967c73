"""Finds the values in a text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ciagent.checks.facts.amounts import looks_like_year, read_amounts
from ciagent.checks.facts.codes import (
    identifier_key,
    read_emails,
    read_identifiers,
    read_phones,
    read_urls,
    read_versions,
)
from ciagent.checks.facts.dates import MONTHS, read_dates, read_times
from ciagent.checks.facts.negation import is_denied
from ciagent.checks.facts.numbers import NUMBER_WORDS
from ciagent.checks.facts.plain_text import PlainText, plain_text
from ciagent.checks.facts.value import Amount, Code, Found, Meaning, Value, ValueKind

_DIGIT = re.compile(r"\d")
_LETTERS = re.compile("[a-z]+")
_SPELLED_TIME = frozenset({"noon", "midday", "midnight"})
_SPELLED_ORDINAL = re.compile(r"(?:first|second|third|th)\b")
_ONE_PERIOD = re.compile(r"\ban? (?:\w+ )?(?:minute|hour|day|week|fortnight|month|year|decade)\b")
_SIGN_OF_VALUE = re.compile(r"[\d@_&½¼¾]|\.[A-Za-z]{2}|-[A-Z]|://")
_WORDS_OF_VALUE = (
    NUMBER_WORDS
    | _SPELLED_TIME
    | {month.lower() for month in MONTHS if month != "May"}
    | {"code", "coupon", "sku", "minute", "hour", "day", "week", "fortnight", "month", "year"}
    | {"decade", "first", "third"}
)
# "Pro Max" is not "Pro".
_EDITION = r"(?!\+| (?:Plus|Max|Pro|Mini|Ultra|Lite|Premium|Air|XL)\b)"


def find_values(text: str) -> list[Value]:
    """Every value in `text`, in order and without overlaps. Names need `find_written`."""
    return values_in(plain_text(text))


def may_hold_value(text: str) -> bool:
    """A quick test that most prose fails. It may say yes to text that holds none."""
    if _SIGN_OF_VALUE.search(text):
        return True
    return not _WORDS_OF_VALUE.isdisjoint(_LETTERS.findall(text.lower()))


def values_in(plain: PlainText) -> list[Value]:
    text = plain.text
    lower = text.lower()
    has_digits = bool(_DIGIT.search(text))
    words = set() if has_digits else set(_LETTERS.findall(lower))
    has_numbers = has_digits or not NUMBER_WORDS.isdisjoint(words)
    # The stricter shapes go first, and hide their digits from the readers after them.
    readers = (
        (read_emails, True),
        (read_urls, True),
        (read_dates, has_digits or _SPELLED_ORDINAL.search(lower)),
        (read_times, has_numbers or not _SPELLED_TIME.isdisjoint(words)),
        (read_phones, has_digits),
        (read_versions, has_digits),
        (read_identifiers, True),
        (read_amounts, has_numbers or _ONE_PERIOD.search(lower)),
    )
    found: list[Found] = []
    for read, applies in readers:
        if applies and (new := sorted(read(text), key=lambda entry: entry[0])):
            found += new
            text = _hide(text, new)
    return [_value(plain, *entry) for entry in sorted(found, key=lambda entry: entry[0])]


def find_written(
    plain: PlainText, written: str, kind: ValueKind = ValueKind.NAME
) -> Iterator[Value]:
    """Where a name or an identifier stands whole, whatever its case and separators."""
    for found in _pattern_of(written, kind).finditer(plain.text):
        yield _value(plain, found.start(), found.end(), kind, Code(identifier_key(written)))


@lru_cache(maxsize=4096)
def _pattern_of(written: str, kind: ValueKind) -> re.Pattern[str]:
    parts = re.findall(r"[^\W\d_]+|\d+|[+#]", written) or [written]
    body = r"[\W_]{0,3}".join(map(re.escape, parts))
    if kind is ValueKind.IDENTIFIER:
        body = "[-_]?".join(parts) if written.isalnum() else body  # "save 20%" is not SAVE20
        return re.compile(rf"(?<!\w)(?<![A-Z\d]-)(?i:{body})(?!\w|-[A-Z\d]|\.\d)")
    # Scripts without spaces have no word boundaries to respect.
    return re.compile(rf"(?<![0-9A-Za-zÀ-ӿ])(?i:{body})(?![0-9A-Za-zÀ-ӿ]|[.,]\d){_EDITION}")


def is_year(value: Value) -> bool:
    return isinstance(value.meaning, Amount) and looks_like_year(value.meaning.low, value.text)


def _hide(text: str, found: Iterable[Found]) -> str:
    pieces, position = [], 0
    for start, end, _, _ in found:
        pieces += [text[position:start], "\0" * (end - max(start, position))]
        position = max(end, position)
    return "".join(pieces) + text[position:]


def _value(plain: PlainText, start: int, end: int, kind: ValueKind, meaning: Meaning) -> Value:
    written = " ".join(plain.text[start:end].split())
    is_date = kind is ValueKind.DATE or (len(written) == 4 and written.isdigit())
    denied = is_denied(plain.text, start, end, is_date=is_date)
    return Value(kind, written, *plain.to_original(start, end), meaning, denied)
