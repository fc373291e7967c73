"""Reads dates and times of day."""

import re
from collections.abc import Iterator

from ciagent.checks.facts.negation import tells_of_change
from ciagent.checks.facts.numbers import ORDINALS, in_words
from ciagent.checks.facts.units import read_unit
from ciagent.checks.facts.value import Clock, Day, Found, ValueKind
from ciagent.checks.facts.words import word_set

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_MONTH_NAMES = "|".join([*MONTHS, "Sept", *(name[:3] for name in MONTHS)])
_MONTH = rf"(?P<month>{_MONTH_NAMES})\b\.?"
_DAY_NUMBER = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_DAY = rf"(?P<day>{_DAY_NUMBER}|{'|'.join(sorted(ORDINALS, key=len, reverse=True))})"
_LAST_DAY = rf"(?:(?: ?- ?| to | and | through )(?P<last>{_DAY_NUMBER})\b(?! ?[ap]\.?m|:))?"
# After a month, a fifth digit can only be a footnote number that lost its superscript.
_YEAR_NUMBER = r"(?P<year>[12]\d{3})(?:(?!\d)|(?P<footnote>\d\d?)(?=\.))"
_SHORT_YEAR = r"(?:,? '|-(?<=[a-z]-))(?P<short_year>\d\d)\b(?! [A-Z])"
_YEAR = rf"(?:(?: ?, ?| of |[ /-]){_YEAR_NUMBER}|{_SHORT_YEAR})?"
MONTH_WORDS = frozenset(_MONTH_NAMES.lower().split("|"))
_NAMED_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![\w.,:$]){_DAY}{_LAST_DAY}(?: day)?(?: of |\.? |[-/]){_MONTH}(?! \d\d?\b){_YEAR}",
        rf"\b{_MONTH} {{1,2}}(?:the )?{_DAY}\b(?![:%]|[.,]\d{{1,3}}\b){_LAST_DAY}{_YEAR}",
        rf"\b{_MONTH}(?:(?:,| of)? |-){_YEAR_NUMBER}",
    )
]
_MAY_HOLD_NUMERIC_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d/20\d\d|20\d\d-\d")
_NUMERIC_MONTH = re.compile(
    r"(?<![\w./-])(?:(?:0[1-9]|1[0-2])/20\d\d|20\d\d-(?:0[1-9]|1[0-2]))(?![\w%]|[./-]\d)"
)
_NUMERIC_DATE = re.compile(r"(?<![\w./-])(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)(?![./-]?\d)")

_HOUR_WORDS = {in_words(hour): hour for hour in range(1, 13)}
_MERIDIEM = r" ?[ap](?:\. ?m\.?|m)(?![a-z])| in the (?:morning|afternoon|evening)| at night"
_ZONES = (
    r"UTC|GMT|[ECMP][SD]?T|CES?T|BST|IST|JST|AE[SD]T|(?:Eastern|Central|Mountain|Pacific)(?: Time)?"
)
_POINT = re.compile(
    rf"""(?:(?:12(?::00)?\ )?(?P<word>noon|midday|midnight)\b
      | (?:(?P<offset>half[ ]past|quarter[ ](?:past|to))[ ])?
        (?P<hour>2[0-4]|[01]?\d|{"|".join(_HOUR_WORDS)})
        (?:(?::|\.(?=\d\d\ ?[ap]\.?m))(?P<minute>[0-5]\d|0)(?::[0-5]\d(?:\.\d{{1,9}})?)?
          |[ -](?P<spoken>fifteen|thirty|forty-five))?(?!\d)
        (?P<oclock>\ o'clock)?(?P<half>{_MERIDIEM.replace(" ", "[ ]")})?)
    (?:Z\b|[+]\d\d:\d\d|\ \(?(?P<zone>(?-i:{_ZONES.replace(" ", "[ ]")}))\b\)?)?""",
    re.IGNORECASE | re.VERBOSE,
)
TIME_WORDS = word_set(
    "am pm m h noon midday midnight half quarter morning afternoon evening night clock"
)
"""A time of day has one of these words, or a colon."""
_HAS_TIME = re.compile(
    r"\d:\d|\dh|[\d ][ap](?:\. ?)?m\b|noon|midday|midnight|"
    r"half past|quarter (?:past|to)|(?:morning|evening)\b|o'clock|\d (?:in the|at) "
)
_POINT_START = re.compile(
    rf"(?:(?<![\w:.,$])|(?<=\0T))(?:\d|noon|mid|half|quarter|(?:{'|'.join(_HOUR_WORDS)})\b)",
    re.IGNORECASE,
)
_HOUR_RANGE = re.compile(r"(0?[5-9]|1\d)h([0-5]\d)?(?: ?- ?| to )(1[1-9]|2[0-3])h([0-5]\d)?\b")
_UNTIL = re.compile(r" ?[-—] ?| (?:to|until|till|through) ", re.IGNORECASE)
_AND = re.compile(" and ")
_OFFSETS = {"half past": 30, "quarter past": 15, "quarter to": -15}
_OFFSETS |= {"fifteen": 15, "thirty": 30, "forty-five": 45}
_HALF_DAY = 12 * 60


def read_numeric_dates(text: str) -> Iterator[Found]:
    if not _MAY_HOLD_NUMERIC_DATE.search(text):
        return
    for found in _NUMERIC_DATE.finditer(text):
        if day := _numeric_day(*found.groups()):
            yield found.start(), found.end(), ValueKind.DATE, day
    for found in _NUMERIC_MONTH.finditer(text):
        year, month = sorted(map(int, re.split("[-/]", found[0])), reverse=True)
        if "/" in found[0] or month <= year % 100:  # "2011-12" is a season
            yield found.start(), found.end(), ValueKind.DATE, Day(year, month, None)


def read_named_dates(text: str) -> Iterator[Found]:
    for pattern in _NAMED_DATES:
        for found in pattern.finditer(text):
            days = list(_named_days(found, text))
            yield from days
            if days:
                text = text[: found.start()] + "\0" * len(found[0]) + text[found.end() :]


def _numeric_day(first: str, separator: str, second: str, third: str) -> Day | None:
    if len(first) == 4:
        year, month, day, swappable = int(first), int(second), int(third), False
    elif len(third) == 4 or (separator == "/" and len(third) == 2):
        year = int(third) + (2000 if len(third) == 2 else 0)
        month, day = int(first), int(second)
        if month > 12 or (separator == "." and day <= 12):
            month, day = day, month
        swappable = day <= 12 and day != month and separator != "."
    else:
        return None
    return Day(year, month, day, swappable) if 1 <= month <= 12 and 1 <= day <= 31 else None


def _named_days(found: re.Match[str], text: str) -> Iterator[Found]:
    parts = found.groupdict()
    year = int(parts["year"]) if parts["year"] else None
    if parts.get("short_year"):
        year = int(parts["short_year"]) + (2000 if parts["short_year"] < "69" else 1900)
    if year is None and parts["month"] in ("may", "march", "mar"):
        return
    end = found.end() - found[0].endswith(".")
    unit = read_unit(text, end + 1) if text[end : end + 1] == " " else None
    if year is None and unit and found[0][-1].isdigit():  # "In March 30 days are free"
        return
    month = _MONTH_NUMBERS[parts["month"][:3].lower()]
    day = Day(year, month, _day_number(parts.get("day")))
    if parts.get("last"):
        yield found.start(), found.end("day"), ValueKind.DATE, day
        yield found.start("last"), end, ValueKind.DATE, Day(year, month, _day_number(parts["last"]))
    else:
        yield found.start(), end, ValueKind.DATE, day


def _day_number(written: str | None) -> int | None:
    if written is None:
        return None
    return ORDINALS.get(written.lower()) or int(written.lower().rstrip("stndrh"))


def read_times(text: str) -> Iterator[Found]:
    if not _HAS_TIME.search(text.lower()):
        return
    position = 0
    while anchor := _POINT_START.search(text, position):
        first = _POINT.match(text, anchor.start())
        found = _hour_range(text, anchor.start()) or (
            first and (_time_range(text, first) or _single_time(first))
        )
        position = found[1] if found else anchor.end()
        if found:
            yield found


def _is_time(point: re.Match[str]) -> bool:
    return any(point[part] for part in ("word", "minute", "oclock", "half", "offset"))


def _single_time(point: re.Match[str]) -> Found | None:
    if not _is_time(point) or point["minute"] == "0":  # "3:0" alone is a score
        return None
    clock = Clock((_minutes(point),), _zone(point), _is_am_or_pm(point))
    return point.start(), point.end(), ValueKind.TIME, clock


def _hour_range(text: str, start: int) -> Found | None:
    """Read "9h-18h" as opening hours. "1h-2h" and "12h-24h" are durations."""
    found = _HOUR_RANGE.match(text, start)
    if found is None:
        return None
    opens, closes = (int(found[n]) * 60 + int(found[n + 1] or 0) for n in (1, 3))
    return (start, found.end(), ValueKind.TIME, Clock((opens, closes))) if opens < closes else None


def _time_range(text: str, first: re.Match[str]) -> Found | None:
    link = _UNTIL.match(text, first.end())
    if link is None and text[max(0, first.start() - 8) : first.start()].lower() == "between ":
        link = _AND.match(text, first.end())
    last = _POINT.match(text, link.end()) if link else None
    if last is None or not _is_time(last) or tells_of_change(text, first.start()):
        return None
    opens, closes = _minutes(first), _minutes(last)
    if _is_am_or_pm(first) and last["half"] and opens % _HALF_DAY + _HALF_DAY < closes:
        opens = opens % _HALF_DAY + _HALF_DAY  # "1-5pm"
    # "18:0-2:0" is written by a program, which uses the 24-hour clock.
    is_short = _is_am_or_pm(last) and closes < opens < closes + _HALF_DAY
    if is_short and "0" not in (first["minute"], last["minute"]):
        closes += _HALF_DAY  # "9:00-5:00"
    clock = Clock((opens, closes), _zone(last) or _zone(first))
    return first.start(), last.end(), ValueKind.TIME, clock


def _is_am_or_pm(point: re.Match[str]) -> bool:
    """Return whether a time could be am or pm."""
    if point["word"] or point["half"]:
        return False
    return not point["hour"].startswith("0") and _hour(point) <= 12


def _hour(point: re.Match[str]) -> int:
    return _HOUR_WORDS.get(point["hour"].lower()) or int(point["hour"])


def _minutes(point: re.Match[str]) -> int:
    if point["word"]:
        return 0 if point["word"].lower() == "midnight" else _HALF_DAY
    hour = _hour(point) % 24
    half = (point["half"] or "").strip().lower()
    if half and hour <= 12:
        is_morning = half.startswith(("am", "a.")) or half.endswith("morning")
        hour = hour % 12 + (0 if is_morning else 12)
    offset = _OFFSETS.get((point["offset"] or point["spoken"] or "").lower(), 0)
    return (hour * 60 + int(point["minute"] or 0) + offset) % (2 * _HALF_DAY)


def _zone(point: re.Match[str]) -> str | None:
    zone = point["zone"]
    if zone and re.fullmatch(r"[ECMP](?:[SD]?T|[a-z].*)", zone):
        return zone[0] + "T"  # people write EST all year round
    return {"GMT": "UTC", "CEST": "CET"}.get(zone, zone)
