"""The types of a value: its text as it was written, and the meaning by which it is compared."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum


class ValueKind(StrEnum):
    MONEY = "money"
    PERCENT = "percent"
    DURATION = "duration"
    QUANTITY = "quantity"
    COUNT = "count"
    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    VERSION = "version"
    IDENTIFIER = "identifier"
    EMAIL = "email"
    URL = "url"
    PHONE = "phone"
    NAME = "name"


KINDS_WITHOUT_UNIT = (ValueKind.NUMBER, ValueKind.COUNT)


@dataclass(frozen=True, slots=True)
class Unit:
    kind: ValueKind
    name: str
    """The unit's name in the singular, or a currency's code."""
    scales: tuple[tuple[str, Decimal], ...]
    """Its size in each dimension that it converts to exactly: a year is 12 months or 365 days."""


@dataclass(frozen=True, slots=True)
class Amount:
    """A number or a range, of a unit or of counted things, perhaps at a rate."""

    low: Decimal
    high: Decimal
    unit: Unit | None = None
    counted: tuple[str, ...] = ()
    """The stems of "free checked bags", the noun last."""
    per: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Day:
    year: int | None
    month: int | None
    day: int | None
    swappable: bool = False
    """Whether day and month could be the other way round, as in 03/04/2026."""


@dataclass(frozen=True, slots=True)
class Clock:
    minutes: tuple[int, ...]
    """Minutes since midnight: one time, or the two ends of a range."""
    zone: str | None = None
    either_half: bool = False
    """Whether the time could be am or pm, as "2:30" could."""


@dataclass(frozen=True, slots=True)
class Code:
    """A value that is compared letter by letter, in a canonical spelling."""

    key: str
    label: str | None = None
    """The name before a version number, such as "TLS"."""


Meaning = Amount | Day | Clock | Code


@dataclass(frozen=True, slots=True)
class Value:
    kind: ValueKind
    text: str
    """The words without their Markdown."""
    start: int
    end: int
    """`start` and `end` are positions in the text that was searched."""
    meaning: Meaning
    denied: bool = False
    """Negated or superseded, as in "no longer $9.95": mentioned, but not stated."""


Found = tuple[int, int, ValueKind, Meaning]
"""A reader's result: start and end in plain text, kind and meaning."""
