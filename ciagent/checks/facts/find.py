"""Finds the values in a text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter

from ciagent.checks.facts.amounts import looks_like_year, read_amounts, read_amounts_in_digits
from ciagent.checks.facts.codes import (
    identifier_key,
    read_emails,
    read_flags,
    read_identifiers,
    read_labelled_codes,
    read_phones,
    read_urls,
    read_versions,
)
from ciagent.checks.facts.dates import (
    MONTH_WORDS,
    MONTHS,
    TIME_WORDS,
    read_named_dates,
    read_numeric_dates,
    read_times,
)
from ciagent.checks.facts.languages import ENGLISH
from ciagent.checks.facts.negation import is_denied, may_deny
from ciagent.checks.facts.numbers import NUMBER_WORDS
from ciagent.checks.facts.plain_text import PlainText, plain_text
from ciagent.checks.facts.translation import WORD, in_english, language_of_words
from ciagent.checks.facts.value import Amount, Code, Found, Meaning, Value, ValueKind

_START = itemgetter(0)
_DIGIT = re.compile(r"\d")
_SPELLED_TIME = frozenset({"noon", "midday", "midnight"})
_PERIODS = frozenset({"minute", "hour", "day", "week", "fortnight", "month", "year", "decade"})
_ONE_PERIOD = re.compile(rf"\ban? (?:\w+ )?(?:{'|'.join(sorted(_PERIODS))})\b")
_SIGN_OF_VALUE = re.compile(r"[\d@_&½¼¾]|\.[A-Za-z]{2}|-[A-Z]|--[a-z]|://")
_CODE_WORDS = frozenset({"code", "coupon", "sku"})
_WORDS_OF_VALUE = (
    NUMBER_WORDS
    | _SPELLED_TIME
    | _PERIODS
    | _CODE_WORDS
    | {month.lower() for month in MONTHS if month != "May"}
    | {"first", "second", "third"}
)
# A standard may be named after one of its publishers or all: ISO 27001 is ISO/IEC 27001.
_STANDARD = re.compile(r"(?P<bodies>[A-Z]{2,5}(?:/[A-Z]{2,5}){0,2}) (?P<number>\d{3,6})")
# "Pro Max" is not "Pro".
EDITIONS = ("Plus", "Max", "Pro", "Mini", "Ultra", "Lite", "Premium", "Air", "XL")
_EDITION = rf"(?!\+| (?:{'|'.join(EDITIONS)})\b)"


def find_values(text: str, language: str | None = None) -> list[Value]:
    """Return the values of `text` in order, without overlaps. Names need `find_written`."""
    return values_in(plain_text(text), language)


def may_hold_value(text: str) -> bool:
    """Return False for most prose that holds no value. This is much faster than reading it."""
    if _SIGN_OF_VALUE.search(text):
        return True
    words = set(WORD.findall(text.lower()))
    return not _WORDS_OF_VALUE.isdisjoint(words) or language_of_words(text, words) != ENGLISH


def values_in(plain: PlainText, language: str | None = None) -> list[Value]:
    """Return the values of a text. Pass `language` for a short text, which may not show its own."""
    text = plain.text
    words = set(WORD.findall(text.lower()))
    language = language or language_of_words(text, words)
    translated = None if language == ENGLISH else in_english(text, language)
    if translated:
        text = translated.text
        words = set(WORD.findall(text.lower()))
    found = _read_all(text, words)
    check_denial = bool(found) and may_deny(text, words)
    values = []
    for start, end, kind, meaning in found:
        denied = check_denial and _is_denied(text, start, end, kind)
        if translated:
            start, end = translated.original_position(start), translated.original_position(end)
        if start < end:
            values.append(_value(plain, start, end, kind, meaning, denied=denied))
    return values


def _read_all(text: str, words: set[str]) -> list[Found]:
    has_digits = bool(_DIGIT.search(text))
    has_number_words = not NUMBER_WORDS.isdisjoint(words) or bool(
        not _PERIODS.isdisjoint(words) and _ONE_PERIOD.search(text.lower())
    )
    # The stricter shapes go first, and hide their digits from the readers after them.
    readers = (
        (read_emails, "@" in text),
        (read_urls, "." in text[:-2] or "://" in text),
        (read_flags, "--" in text),
        (read_numeric_dates, has_digits),
        (read_named_dates, not MONTH_WORDS.isdisjoint(words)),
        (read_times, ":" in text or not TIME_WORDS.isdisjoint(words)),
        (read_phones, has_digits),
        (read_versions, has_digits),
        (read_labelled_codes, not _CODE_WORDS.isdisjoint(words)),
        (read_identifiers, has_digits or "-" in text or "_" in text),
        (read_amounts if has_number_words else read_amounts_in_digits, True),
    )
    found: list[Found] = []
    new: list[Found] = []
    for read, applies in readers:
        if applies:
            text = _hide(text, new) if new else text
            new = list(read(text))
            found += new
    return sorted(found, key=_START)


def find_written(
    plain: PlainText, written: str, kind: ValueKind = ValueKind.NAME
) -> Iterator[Value]:
    """Yield each whole occurrence of a name or identifier, ignoring case and separators."""
    for found in _pattern_of(written, kind).finditer(plain.text):
        denied = _is_denied(plain.text, *found.span(), kind)
        yield _value(plain, *found.span(), kind, Code(identifier_key(written)), denied=denied)


@lru_cache(maxsize=4096)
def _pattern_of(written: str, kind: ValueKind) -> re.Pattern[str]:
    parts = re.findall(r"[^\W\d_]+|\d+|[+#]", written) or [written]
    body = r"[\W_]{0,3}".join(map(re.escape, parts))
    if standard := _STANDARD.fullmatch(written):
        names = "|".join(standard["bodies"].split("/"))
        body = rf"(?:{names})(?:/[A-Z]{{2,5}}){{0,2}}[\W_]{{0,3}}{standard['number']}"
    elif written.startswith("--"):
        return re.compile(rf"(?<![\w-])(?:--|(?=\w+-\w)){re.escape(written[2:])}(?![\w-])")
    if kind is ValueKind.IDENTIFIER:
        body = "[-_]?".join(parts) if written.isalnum() else body  # "save 20%" is not SAVE20
        return re.compile(rf"(?<!\w)(?<![A-Z\d]-)(?i:{body})(?!\w|-[A-Z\d]|\.\d)")
    # Scripts without spaces have no word boundaries to respect.
    return re.compile(rf"(?<![0-9A-Za-zÀ-ӿ])(?i:{body})(?![0-9A-Za-zÀ-ӿ]|[.,]\d){_EDITION}")


def is_year(value: Value) -> bool:
    return isinstance(value.meaning, Amount) and looks_like_year(value.meaning.low, value.text)


def _hide(text: str, found: Iterable[Found]) -> str:
    pieces, position = [], 0
    for start, end, _, _ in sorted(found, key=_START):
        pieces += [text[position:start], "\0" * (end - max(start, position))]
        position = max(end, position)
    return "".join(pieces) + text[position:]


def _is_denied(text: str, start: int, end: int, kind: ValueKind) -> bool:
    is_date = kind is ValueKind.DATE or (end - start == 4 and text[start:end].isdigit())
    return is_denied(text, start, end, is_date=is_date)


def _value(
    plain: PlainText, start: int, end: int, kind: ValueKind, meaning: Meaning, *, denied: bool
) -> Value:
    written = " ".join(plain.text[start:end].split())
    return Value(kind, written, *plain.to_original(start, end), meaning, denied)
