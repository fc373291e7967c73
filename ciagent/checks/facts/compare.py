"""Compares two values: whether they are equal, and whether they measure the same thing."""

from decimal import Decimal

from ciagent.checks.facts.codes import version_key
from ciagent.checks.facts.find import is_year
from ciagent.checks.facts.units import UNITS, is_period
from ciagent.checks.facts.value import (
    KINDS_WITHOUT_UNIT,
    Amount,
    Clock,
    Code,
    Day,
    Unit,
    Value,
    ValueKind,
)
from ciagent.checks.facts.words import stem

_DOLLARS = frozenset({"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"})
_FAMILIES = {
    **dict.fromkeys(("month", "business_day", "business_hour"), "s"),
    "fahrenheit": "celsius",
    "degree": "celsius",
}
_NONE = Decimal(0)


def states(said: Value, fact: Value, margin: Decimal = _NONE) -> bool:
    """Return whether `said` gives the value of `fact`, within `margin` in the fact's unit.

    It may be more exact ("3 March 2026" gives "March 2026"), and may leave out a rate or the
    thing counted ("6" gives "6 replicas"), but may not name another.
    """
    match said.meaning, fact.meaning:
        case Amount() as given, Amount() as wanted:
            return _same_amount(given, wanted, margin) and not _rates_clash(given.per, wanted.per)
        case Day() as given, Day() as wanted:
            return _same_day(given, wanted)
        case Clock() as given, Clock() as wanted:
            return _same_time(given, wanted)
        case Code() as given, Code() as wanted:
            return _same_code(said.kind, given, fact.kind, wanted)
        case Day(year=year), Amount(low=number):
            return is_year(fact) and year == number
        case Amount(), Code(key=key) if (
            said.kind in KINDS_WITHOUT_UNIT and fact.kind is ValueKind.VERSION
        ):
            is_plural = said.kind is ValueKind.COUNT and said.text.endswith("s")  # "5.2 stars"
            return version_key(said.text.split()[0]) == key and not is_plural
        case Amount(), Code() as wanted if (
            said.kind in KINDS_WITHOUT_UNIT and fact.kind is ValueKind.PHONE
        ):
            return _same_phone(said.text.split()[0], wanted.key)
        case Code(key=key), Amount() if (
            said.kind is ValueKind.VERSION and fact.kind in KINDS_WITHOUT_UNIT
        ):
            return version_key(fact.text.split()[0]) == key
    return False


def family(value: Value) -> str:
    """Return what a value measures, such as money or length. Only one family can disagree."""
    meaning = value.meaning
    if isinstance(meaning, Amount) and value.kind in (ValueKind.DURATION, ValueKind.QUANTITY):
        assert meaning.unit is not None
        dimension = meaning.unit.scales[0][0]
        return _FAMILIES.get(dimension, dimension)
    if is_year(value):
        return ValueKind.DATE
    return ValueKind.NUMBER if value.kind is ValueKind.COUNT else value.kind


def likeness(said: Value, fact: Value) -> int:
    """Return 0 if the two cannot answer the same question, 1 if they may, 2 if they are alike."""
    if family(said) != family(fact):
        return 0
    match said.meaning, fact.meaning:
        case Amount() as given, Amount() as wanted:
            if given.counted and wanted.counted and not _same_noun(given, wanted):
                return 0
            alike = set(wanted.per) <= set(given.per) and (
                set(wanted.counted) <= set(given.counted)
                or bool(set(wanted.counted[:-1]) & set(given.counted))
            )
            return 2 if alike else 1
        case Code() as given, Code() as wanted if _labels_clash(given, wanted):
            return 0
    return 2


def _same_amount(given: Amount, wanted: Amount, margin: Decimal) -> bool:
    if given.unit and wanted.unit:
        return _converts(given, given.unit, wanted, wanted.unit, margin)
    unit, counted = (given.unit, wanted.counted) if given.unit else (wanted.unit, given.counted)
    is_unit_counted = unit and counted and counted[-1] == stem(unit.name)  # "25 vacation days"
    if (wanted.unit or (given.unit and wanted.counted)) and not is_unit_counted:
        return False
    if given.counted and wanted.counted and not _same_noun(given, wanted):
        return False
    return abs(given.low - wanted.low) <= margin and abs(given.high - wanted.high) <= margin


def _same_noun(given: Amount, wanted: Amount) -> bool:
    if given.counted[-1] in wanted.counted or wanted.counted[-1] in given.counted:
        return True
    # A unit that is not in our table may be abbreviated or spelled out: "dB" and "decibels".
    short, long = sorted(("".join(given.counted), "".join(wanted.counted)), key=len)
    letters = iter(long)
    return len(short) == 2 and short[0] == long[0] and all(letter in letters for letter in short)


def _converts(
    given: Amount, given_unit: Unit, wanted: Amount, wanted_unit: Unit, margin: Decimal
) -> bool:
    sizes = dict(given_unit.scales)
    if given_unit.name in ("$", "cent"):  # a bare dollar is whichever dollar the fact means
        sizes |= dict.fromkeys(_DOLLARS, sizes["USD"])
    for dimension, size in wanted_unit.scales:
        own = sizes.get(dimension)
        if (
            own
            and abs(given.low * own - wanted.low * size) <= margin * size
            and abs(given.high * own - wanted.high * size) <= margin * size
        ):
            return True
    if {given_unit.name, wanted_unit.name} == {"°c", "°f"}:
        celsius, other = (given, wanted) if given_unit.name == "°c" else (wanted, given)
        ends = [end * Decimal("1.8") + 32 for end in (celsius.low, celsius.high)]
        return ends == [other.low, other.high]
    return False


def _rates_clash(given: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    only_given, only_wanted = set(given) - set(wanted), set(wanted) - set(given)
    if any(map(is_period, only_given)) and any(map(is_period, only_wanted)):
        return True
    things = [{per for per in side if not is_period(per)} for side in (only_given, only_wanted)]
    # "per order" and "per shipment" may be one thing; "per GB" and "per user" are nothing else.
    return all(things) and any(
        per in UNITS or per == "person" or per[0].isdigit() for per in things[0] | things[1]
    )


def _same_day(given: Day, wanted: Day) -> bool:
    readings = [(given.month, given.day)]
    if given.swappable != wanted.swappable:
        readings.append((given.day, given.month))
    if wanted.day is None and not given.swappable:
        readings = readings[:1]
    return wanted.year in (None, given.year) and any(
        wanted.month == month and wanted.day in (None, day) for month, day in readings
    )


def _same_time(given: Clock, wanted: Clock) -> bool:
    if given.zone and wanted.zone and given.zone != wanted.zone:
        return False
    if len(wanted.minutes) > 1:
        return given.minutes == wanted.minutes
    cycle = 720 if given.either_half or wanted.either_half else 1440
    return any((minute - wanted.minutes[0]) % cycle == 0 for minute in given.minutes)


def _same_code(given_kind: ValueKind, given: Code, wanted_kind: ValueKind, wanted: Code) -> bool:
    if given_kind is not wanted_kind:
        return False
    if wanted_kind is ValueKind.PHONE:
        return _same_phone(given.key, wanted.key)
    if wanted_kind is ValueKind.URL and "?" not in wanted.key:
        return given.key.partition("?")[0].rstrip("/") == wanted.key
    return given.key == wanted.key and not _labels_clash(given, wanted)


def _labels_clash(given: Code, wanted: Code) -> bool:
    # Any capitalised word may stand before a version, but an acronym names what it versions.
    first, second = given.label or "", wanted.label or ""
    return first.isupper() and second.isupper() and first != second


def _same_phone(first: str, second: str) -> bool:
    if first.startswith("+") and second.startswith("+"):
        return first == second
    short, long = sorted((first.lstrip("+0"), second.lstrip("+0")), key=len)
    return short == long or (
        len(short) >= 8 and long.endswith(short) and len(long) - len(short) <= 3
    )


def lookup_keys(value: Value) -> set[object]:
    """Return keys for an index. Equal values share a key, and so do a few unequal ones."""
    match value.meaning:
        case Amount(low=low, unit=unit):
            keys: set[object] = {low, *(low * size for _, size in (unit.scales if unit else ()))}
            return keys | ({low * Decimal("1.8") + 32} if unit and unit.name == "°c" else set())
        case Day(year=year, month=month, day=day, swappable=swappable):
            keys = {year, ("month", month), ("month", day if swappable else month)}
            return keys - {None}
        case Clock(minutes=minutes):
            return {("time", minute % 720) for minute in minutes}
        case Code(key=key):
            return {
                key[-7:] if value.kind is ValueKind.PHONE else key.partition("?")[0].rstrip("/")
            }
