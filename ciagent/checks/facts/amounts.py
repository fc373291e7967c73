"""Reads money, percentages, durations, quantities and counts, with their ranges and rates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from ciagent.checks.facts.negation import tells_of_change
from ciagent.checks.facts.numbers import HALF, NUMBER_WORDS, read_number, with_magnitude
from ciagent.checks.facts.units import CURRENCY_PREFIX, UNITS, is_period, read_unit
from ciagent.checks.facts.value import Amount, Found, Unit, ValueKind
from ciagent.checks.facts.words import FUNCTION_WORDS, stem, subject_terms, word_set

_NUMBER_WORD = "|".join(sorted(NUMBER_WORDS, reverse=True))
_START_IN_DIGITS = re.compile(
    rf"(?=[-\d.($€£¥₹₩₿A-Z]|[a-z]{{1,3}} ?[$\d]|minus|negative)"
    rf"(?:(?<![\w.])(?:(?:(?<![^\s(])-|negative )?(?:{CURRENCY_PREFIX}) ?[-(.]?\d"
    r"|(?:(?<![^\s(])-|negative )?\.?\d|minus (?=\d+ ?(?:°|degree))|\([\d.]+\) ?%)|[$€£]\d)"
)
_START = re.compile(rf"{_START_IN_DIGITS.pattern}|(?<![\w.])(?i:an?|{_NUMBER_WORD})\b")
_MINUS = re.compile("-|minus |negative ")
# Accounts put a negative figure in brackets: "$(1,234)" and "(1.7)%".
_BRACKETED = re.compile(r"\((?=[\d,.]+\))")
_PREFIX = re.compile(rf"({CURRENCY_PREFIX}) ?")
_SHORT_MAGNITUDE = re.compile(r"(k|m|mm|mn|b|bn)\b| (bn|mn)\b", re.IGNORECASE)
_SHORT_MAGNITUDES = {"k": 10**3, "m": 10**6, "b": 10**9}
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b|'?s\b")
_BEFORE_UNIT = re.compile(
    rf"[+~]?(?:\)(?= [a-z])| \((?:\d+|(?:(?:{_NUMBER_WORD}|and)[ -]?)+)\))?(?:[ \n]{{1,3}}|-)?"
    r"(?:(?:full|whole|entire|single|more|extra|additional|further) )?",
    re.IGNORECASE,
)
_TO = re.compile(r"[ -](?:to|up to|through)[ -]| ?[-—~] ?", re.IGNORECASE)
_AND = re.compile(r" and ", re.IGNORECASE)
_BETWEEN = re.compile(r"\bbetween (?:about |around )?$", re.IGNORECASE)
_THEN_SMALLER = re.compile(r",? (?:and )?")
_AND_A_HALF = re.compile(r" and a half\b", re.IGNORECASE)
_INCHES = re.compile(r" (\d\d?) ?in\b")
_INCHES_ALONE = re.compile(r'"(?= [a-z]| x )|in\b| in\.(?= [a-z]|$)| in(?=[,)]|$| x )')
# Without a rate, "30c" may be a temperature.
_COIN = re.compile(r"(?<=\d)(?:p\b(?!\.m)|c(?=/| (?:an?|per|each)\b))")
_OTHER_DIMENSIONS = re.compile(r"(?: (?:[x×]|by) \d[\d.]*){1,2} ?")
_COMPACT_DURATION = re.compile(r"(\d{1,3})h ?(\d\d?)(?:m|min)?\b")
_NOUN = re.compile(r"[ -]([^\W\d_]{2,}(?:-[^\W\d_]+)?)\b(?!')")
_PER = re.compile(
    r"(?P<strong> ?/ ?|,? per[ -]|-per-)|,? (?:an?|each|every|for each|for every) |-", re.I
)
_PER_ADVERB = re.compile(r" (hourly|daily|weekly|monthly|quarterly|yearly|annually)\b", re.I)
_PERIOD_BEFORE = re.compile(
    r"\b(hourly|daily|weekly|monthly|quarterly|yearly|annual)(?: \w+){1,2} (?:is|of|costs) $", re.I
)
_PERIODS = {"daily": "day", "annual": "year", "annually": "year"}
_RATE_NOUN = re.compile(r"(?:(?:additional|extra|active) )?([^\W\d_]{2,})\b")
_ONE_ALONE = re.compile(r"(?:^|\b(?:only|just|is|to|most|least|get|of)|:) ?$", re.IGNORECASE)
_IDIOM = re.compile(r"one[ -](?:time|off|way|another|day,)|a second\b|a day or two", re.IGNORECASE)
_RUNS_ON = re.compile(r"(?![a-z]{2,}\b)[A-Za-z\d]")
# "section 10" counts nothing, and the 80 of "1979-80" is a year.
_NUMBERED = re.compile(r"\b(?:section|step|page|chapter|figure|table|option|clause) $", re.I)
_SEASON = re.compile(r"(1\d|20)\d\d-(\d\d)(?![\d-]| ?%)")
_NO_NOUNS = (FUNCTION_WORDS | NUMBER_WORDS) | word_set(
    """total maximum minimum adds allows applies brings comes fixes gets gives includes introduces
    means needs requires ships supports takes works allowed included apiece onwards today"""
)
_SHORTHANDS = {"rps": "request second", "qps": "request second", "rpm": "revolution request minute"}


@dataclass(slots=True)
class _Term:
    """A number with its unit, alone or as one end of a range."""

    number: Decimal
    unit: Unit | None
    end: int
    magnitude: int = 1


def read_amounts_in_digits(text: str) -> Iterator[Found]:
    """Do the work of `read_amounts` faster, for a text that has no number words."""
    return read_amounts(text, _START_IN_DIGITS)


def read_amounts(text: str, starts: re.Pattern[str] = _START) -> Iterator[Found]:
    position = 0
    while anchor := starts.search(text, position):
        found = _read_amount(text, anchor.start())
        position = found[1] if found else anchor.end()
        if found:
            yield found


def looks_like_year(number: Decimal, written: str) -> bool:
    return len(written) == 4 and written.isdigit() and 1000 <= number <= 2100


def _read_amount(text: str, start: int) -> Found | None:
    first = _read_term(text, start)
    if first is None or _IDIOM.match(text, start):
        return None
    written = text[start : first.end]
    is_year = looks_like_year(first.number, written)
    if first.unit is None and written.lower() in ("a", "an", "half", "a half", "half a", "half an"):
        return None
    if first.unit is None and _NUMBERED.search(text, max(0, start - 12), start):
        return start, first.end, ValueKind.NUMBER, Amount(first.number, first.number, None, ("§",))
    if season := _SEASON.match(text, start - 5) if start >= 5 else None:
        year = Decimal(season[1] + season[2])
        return start, season.end(), ValueKind.NUMBER, Amount(year, year)
    amount, end = _read_range(text, start, first, is_year) or (
        Amount(first.number, first.number, first.unit),
        first.end,
    )
    if amount.unit is None:
        amount, end = _with_counted(text, end, amount, plural_only=is_year)
    if written.lower() == "one" and not (amount.counted or amount.unit):
        before = text[max(0, start - 8) : start]
        if not _ONE_ALONE.search(before) or text[end : end + 3] == " of":
            return None
    amount, end = _with_rate(text, start, end, amount)
    kind = (
        amount.unit.kind if amount.unit else ValueKind.COUNT if amount.counted else ValueKind.NUMBER
    )
    return start, end, kind, amount


def _read_term(text: str, start: int) -> _Term | None:
    if compact := _COMPACT_DURATION.match(text, start):
        minutes = Decimal(int(compact[1]) * 60 + int(compact[2]))
        return _Term(minutes, UNITS["minute"], compact.end())
    term = _read_simple_term(text, start)
    if term is None or term.unit is None:
        return term
    if half := _AND_A_HALF.match(text, term.end):
        return replace(term, number=term.number + HALF, end=half.end())
    if term.unit.name in ("$", "eur", "pound") and (cents := _spoken_cents(text, start, term.end)):
        return replace(term, number=term.number + cents[0] / 100, end=cents[1])
    if term.unit.name == "foot" and (inches := _INCHES.match(text, term.end)):
        return _Term(term.number * 12 + int(inches[1]), UNITS["inch"], inches.end())
    # "1 hour 30 minutes" and "nine dollars and fifty cents" are one amount each.
    gap = _THEN_SMALLER.match(text, term.end)
    is_larger_unit = term.unit.name in _LARGER_UNITS
    rest = (
        is_larger_unit
        and gap
        and _START.match(text, gap.end())
        and _read_simple_term(text, gap.end())
    )
    if rest and rest.unit and (term.unit.name, rest.unit.name) in _COMPOUNDS:
        parts = _COMPOUNDS[term.unit.name, rest.unit.name]
        if rest.number < parts and term.unit.kind is ValueKind.MONEY:
            return _Term(term.number + rest.number / parts, term.unit, rest.end)
        if rest.number < parts:
            return _Term(term.number * parts + rest.number, rest.unit, rest.end)
    return term


_COMPOUNDS = {
    ("$", "cent"): 100,
    ("eur", "cent"): 100,
    ("hour", "minute"): 60,
    ("minute", "second"): 60,
    ("year", "month"): 12,
    ("foot", "inch"): 12,
    ("lb", "ounce"): 16,
}
_LARGER_UNITS = {larger for larger, _ in _COMPOUNDS}


def _spoken_cents(text: str, start: int, end: int) -> tuple[Decimal, int] | None:
    """Read the "fifty" of "five pounds fifty"."""
    is_spoken = text[start].isalpha() and text[end - 1].isalpha()
    read = read_number(text, end + 1) if is_spoken and text[end : end + 1] == " " else None
    return read if read and 10 <= read[0] < 100 and text[read[1] : read[1] + 1] in ".,!" else None


def _read_simple_term(text: str, start: int) -> _Term | None:
    negative = _MINUS.match(text, start)
    position = negative.end() if negative else start
    prefix = None if text[position : position + 1].isdigit() else _PREFIX.match(text, position)
    currency = UNITS.get(_currency_key(prefix[1])) if prefix else None
    position = prefix.end() if prefix and currency else position
    inner_sign = _MINUS.match(text, position) or _BRACKETED.match(text, position)
    negative = negative or inner_sign
    read = read_number(text, inner_sign.end() if inner_sign else position)
    if read is None:
        return None
    number, end = read
    written = text[position:end]
    if inner_sign and inner_sign[0] == "(":
        number, end = with_magnitude(text, number, end + 1)
    magnitude = _magnitude_of(written)
    short = _SHORT_MAGNITUDE.match(text, end)
    if short and written[-1].isdigit() and (currency or short[0] in ("k", "K", "M", "B", "bn")):
        magnitude = _SHORT_MAGNITUDES[short[0].strip()[0].lower()]
        number, end = number * magnitude, short.end()
    if not currency and (length := _unit_of_dimensions(text, end)):
        return _Term(number, length, end)
    unit, end = _unit_after(text, end, written, currency)
    number = -number if negative else number
    if unit:
        return _Term(number, unit, end, magnitude)
    if number < 100 and (coin := _COIN.match(text, end)):  # 720p is a resolution
        return _Term(number, UNITS["pence" if coin[0] == "p" else "cent"], coin.end())
    inches = _INCHES_ALONE.match(text, end)
    if inches and not text.count('"', max(0, start - 200), start) % 2:  # not a closing quote
        return _Term(number, UNITS["inch"], inches.end(), magnitude)
    if ending := _ORDINAL_ENDING.match(text, end):
        end = ending.end()
    return None if _RUNS_ON.match(text, end) else _Term(number, None, end, magnitude)


def _unit_of_dimensions(text: str, end: int) -> Unit | None:
    """Return the unit at the end of "235 x 140 cm", which each of the numbers has."""
    others = _OTHER_DIMENSIONS.match(text, end)
    read = read_unit(text, others.end()) if others else None
    return read[0] if read and read[0].scales[0][0] == "m" else None


def _currency_key(prefix: str) -> str:
    key = prefix.lower()
    return key if key in UNITS else key.rstrip(" $")


def _magnitude_of(written: str) -> int:
    return {"thousand": 10**3, "million": 10**6, "billion": 10**9}.get(written.split()[-1], 1)


def _unit_after(
    text: str, end: int, written: str, currency: Unit | None
) -> tuple[Unit | None, int]:
    gap = _BEFORE_UNIT.match(text, end)
    read = read_unit(text, gap.end()) if gap else None
    if gap is None or read is None:
        return currency, end
    unit, unit_end = read
    spelling = text[gap.end() : unit_end]
    if currency:  # "$20 CAD" names the currency
        names_currency = unit.kind is ValueKind.MONEY and spelling.isalpha() and unit.name != "cent"
        return (unit if currency.name == "$" else currency, unit_end) if names_currency else (
            currency, end)  # fmt: skip
    if len(spelling) == 1 and spelling.isalpha() and not _is_letter_unit(spelling, written, gap[0]):
        return None, end
    if written.lower() in ("a", "an") and not (
        spelling.lower() == unit.name and unit.kind is ValueKind.DURATION
    ):
        return None, end
    return unit, unit_end


def _is_letter_unit(letter: str, written: str, gap: str) -> bool:
    """5 g and 12V are amounts; 5G, 3D, the 1990s and "2 x 3" are not."""
    if not written[-1].isdigit() or (letter.isupper() and letter not in "LWV"):
        return False
    return not (letter == "s" and len(written) == 4) and not (letter in "xd" and gap)


def _read_range(text: str, start: int, low: _Term, is_year: bool) -> tuple[Amount, int] | None:
    link = _TO.match(text, low.end)
    if link is None and (link := _AND.match(text, low.end)):
        link = link if _BETWEEN.search(text, max(0, start - 16), start) else None
    high = _read_term(text, link.end()) if link else None
    if link is None or high is None or (is_year and high.unit is None):
        return None
    if "to" in link[0] and tells_of_change(text, start):
        return None
    number, unit = low.number, high.unit or low.unit
    if low.unit and high.unit and low.unit != high.unit:
        sizes, (dimension, size) = dict(high.unit.scales), low.unit.scales[0]
        if dimension not in sizes:
            return None
        if sizes[dimension] > size:  # in the smaller unit, both ends are exact
            high, unit = replace(high, number=high.number * sizes[dimension] / size), low.unit
        else:
            number = number * size / sizes[dimension]
    elif low.unit and not high.unit and (low.unit.kind is not ValueKind.MONEY or "to" in link[0]):
        return None
    if low.magnitude == 1 and number * high.magnitude < high.number:
        number *= high.magnitude
    return (Amount(number, high.number, unit), high.end) if number < high.number else None


def _with_counted(text: str, end: int, amount: Amount, *, plural_only: bool) -> tuple[Amount, int]:
    position = end + (text[end : end + 1] in ("+", "~"))
    words: list[str] = []
    while len(words) < 3 and (noun := _NOUN.match(text, position)):
        word = noun[1].lower()
        if word in _SHORTHANDS:
            *things, period = _SHORTHANDS[word].split()
            return replace(amount, counted=tuple(map(stem, things)), per=(period,)), noun.end()
        if plural_only and not noun[1].islower():  # "the 2026 Summer Games"
            break
        if word in ("more", "other") and not words:
            position = noun.end()
            continue
        if word in _NO_NOUNS or word.endswith("ly"):
            break
        words.append(word)
        position = noun.end()
        if word.endswith("s") and not word.endswith(("ss", "us")):
            break
    is_verb = (
        len(words) == 1 and amount.low != 1 and not (words[0][-1] == "s" or subject_terms(words[0]))
    )  # "under 0.8 go to"
    if not words or is_verb or (plural_only and not (words[-1].endswith("s") and len(words) < 3)):
        return amount, end
    return Amount(amount.low, amount.high, None, tuple(map(stem, words))), position


def _with_rate(text: str, start: int, end: int, amount: Amount) -> tuple[Amount, int]:
    per = list(amount.per)
    while len(per) < 3 and (step := _read_per(text, end, chained=bool(per))):
        if is_period(step[0]) and any(map(is_period, per)):
            break
        per.append(step[0])
        end = step[1]
    if amount.unit and amount.unit.kind is ValueKind.MONEY and not any(map(is_period, per)):
        is_linked = text.endswith(("is ", "of ", "costs "), 0, start)
        before = is_linked and _PERIOD_BEFORE.search(text, max(0, start - 50), start)
        per += [_period(before[1])] if before else []
    return Amount(amount.low, amount.high, amount.unit, amount.counted, tuple(per)), end


def _read_per(text: str, position: int, *, chained: bool) -> tuple[str, int] | None:
    if adverb := _PER_ADVERB.match(text, position):
        return _period(adverb[1]), adverb.end()
    link = _PER.match(text, position)
    if link is None or (link[0] == "-" and not chained):
        return None
    if unit := read_unit(text, link.end()):
        return unit[0].name, unit[1]
    if "per" in link[0].lower() and (batch := _read_simple_term(text, link.end())):
        # "per 1,000 requests" is another rate than "per request".
        size, thing = f"{batch.number.normalize():f}", _RATE_NOUN.match(text, batch.end + 1)
        if batch.unit:
            return f"{size} {batch.unit.name}", batch.end
        return (f"{size} {stem(thing[1].lower())}", thing.end()) if thing else None
    noun = _RATE_NOUN.match(text, link.end())
    if noun is None or noun[1].lower() in FUNCTION_WORDS:
        return None
    root = stem(noun[1].lower())
    return (root, noun.end()) if link["strong"] or root == "person" else None


def _period(adverb: str) -> str:
    return _PERIODS.get(adverb.lower(), adverb.lower().removesuffix("ly"))
