"""Reads the days of the week that a text names, such as "Monday to Friday" or "weekends"."""

import re
from functools import cache, lru_cache

_LANGUAGES = ("en", "es", "de", "fr", "pt")
_WEEK = frozenset(range(7))
_GROUPS = {
    "weekday": frozenset(range(5)),
    "weekend": frozenset({5, 6}),
    **dict.fromkeys(
        ("daily", "every day", "everyday", "seven days a week", "7 days a week"), _WEEK
    ),
}
_THROUGH = r" ?- ?| (?:to|through|thru|until|till|a|al|bis|au|à|até) "
_AND = r",? (?:and|or|&|y|und|et|e) |, |/"
_MAY_HOLD_TIME = re.compile(r"\d(?::| ?[ap]\.?m| ?h\b|h\d| Uhr)|noon|midnight", re.IGNORECASE)


def weekday_lists(text: str) -> list[tuple[int, int]]:
    """Return the position of each list of days in a text that also gives a time of day."""
    if not _MAY_HOLD_TIME.search(text):
        return []
    return [found.span() for found in _list_pattern().finditer(text)]


@lru_cache(maxsize=4096)
def weekdays_in(text: str) -> frozenset[int]:
    """Return the days that a text names, with Monday as 0."""
    days: set[int] = set()
    previous: re.Match[str] | None = None
    for found in _day_pattern().finditer(text):
        named = _days_by_name()[found[1].lower()]
        if previous and re.fullmatch(_THROUGH, text[previous.end() : found.start()]):
            first = min(_days_by_name()[previous[1].lower()])
            days.update((first + step) % 7 for step in range((max(named) - first) % 7))
        days |= named
        previous = found
    return frozenset(days)


@cache
def _days_by_name() -> dict[str, frozenset[int]]:
    from babel.dates import get_day_names

    days = dict(_GROUPS)
    for language in _LANGUAGES:
        for number, name in get_day_names("wide", locale=language).items():
            days[name.lower()] = days[name.lower().partition("-")[0]] = frozenset({number})
    for number, name in get_day_names("abbreviated", locale="en").items():
        days[name.lower()] = frozenset({number})
    return days


@cache
def _day_pattern() -> re.Pattern[str]:
    names = "|".join(sorted(_days_by_name(), key=len, reverse=True))
    return re.compile(rf"\b({names})s?\b", re.IGNORECASE)


@cache
def _list_pattern() -> re.Pattern[str]:
    day = _day_pattern().pattern
    return re.compile(rf"{day}(?:(?:{_THROUGH}|{_AND}){day})+", re.IGNORECASE)
