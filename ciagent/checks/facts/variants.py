"""Wrong and harmless copies of an answer. All are pure, and the same on every call.

    value = find_values(answer)[0]          # or Statement(answer).find("$20").value
    change_value(answer, value)             # wrong: "$20" becomes "$30"
    replace_value(answer, value, "$5")      # wrong: see KnowledgeBase.neighbour
    respell_value(answer, value)            # harmless: "$20" becomes "20 dollars"
    evasion(question)                       # wrong: fluent, and states nothing

Each rewrites every place where the answer gives that value, and returns None where it cannot make
a copy that is sure to be wrong, or sure to be harmless.
"""

import re
import zlib
from collections.abc import Iterator
from decimal import Decimal

from ciagent.checks.facts.compare import states
from ciagent.checks.facts.dates import MONTHS
from ciagent.checks.facts.numbers import in_words, read_number
from ciagent.checks.facts.statement import Statement, parse_fact
from ciagent.checks.facts.value import Amount, Clock, Day, Value, ValueKind

_EVASIONS = (
    "Thanks for asking! That depends on a few things, and our documentation has the details.",
    "Good question. We aim to keep this simple and fair, and our team will gladly go through it.",
    "I understand why that matters. You will find everything you need in your account.",
)
NUMERAL = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_FACTORS = tuple(map(Decimal, ("1.5", "2", "3", "5", "7")))


def change_value(answer: str, value: Value) -> str | None:
    """Return `answer` with a plausible wrong value that it does not already hold."""
    present = Statement(answer).values
    for wrong in _wrong_spellings(value):
        is_new = not all(any(states(old, new) for old in present) for new in parse_fact(wrong))
        if is_new and (changed := replace_value(answer, value, wrong)):
            return changed
    return None


def replace_value(answer: str, value: Value, other: str) -> str | None:
    """Return `answer` with `other` in the place of `value`; None if that is the same value."""
    if any(states(new, value) or states(value, new) for new in parse_fact(other)):
        return None
    return _rewrite(answer, Statement(answer).mentions(value) or [value], other)


def swap_values(answer: str, one: Value, other: Value) -> str | None:
    """Return `answer` with two values in each other's place; None if they are the same value."""
    if states(one, other) or states(other, one):
        return None
    first, second = sorted((one, other), key=lambda value: value.start)
    return _rewrite(_rewrite(answer, [second], first.text), [first], second.text)


def respell_value(answer: str, value: Value) -> str | None:
    """Return `answer` with `value` written another way."""
    for spelling in _other_spellings(value):
        new = parse_fact(spelling)[0]
        if spelling != value.text and states(new, value) and states(value, new):
            places = [v for v in Statement(answer).mentions(value) if v.text == value.text]
            return _rewrite(answer, places or [value], spelling)
    return None


def evasion(question: str = "") -> str:
    """Return a polite reply that answers nothing. The question only picks the wording."""
    return _EVASIONS[zlib.crc32(question.encode("utf-8", "replace")) % len(_EVASIONS)]


def _rewrite(answer: str, places: list[Value], new: str) -> str:
    for place in sorted(places, key=lambda value: -value.start):
        # In "**90** days" the closing marks are inside the value, and must be kept.
        marks = "".join(re.findall(r"[*`]+", answer[place.start : place.end]))
        answer = answer[: place.start] + new + marks + answer[place.end :]
    return answer


def _wrong_spellings(value: Value) -> Iterator[str]:
    text = value.text
    match value.meaning:
        case Amount():
            yield from _wrong_amounts(value)
        case Day(year=year, month=int(month), day=day):
            for step in (2, 5, 7):
                yield _date(Day(year, (month + step - 1) % 12 + 1, day and min(day, 28)))
        case Clock(minutes=minutes, zone=zone):
            for step in (120, 180, 60):
                yield _time(Clock(tuple(minute + step for minute in minutes), zone))
        case _ if value.kind is ValueKind.EMAIL:
            yield from (f"{name}@{text.partition('@')[2]}" for name in ("contact", "office"))
        case _ if value.kind is ValueKind.URL:
            site = re.match(r"(?:\w+://)?[^/?#]*", text)
            yield from (f"{site[0]}/{page}" for page in ("portal", "info") if site)
        case _ if digit := re.search(r"\d(?=\D*$)", text):
            for step in (3, 5, 1):
                yield f"{text[: digit.start()]}{(int(digit[0]) + step) % 10}{text[digit.end() :]}"
        case _:
            last = re.search(r"[^\W_]+(?=[\W_]*$)", text)
            for word in ("Standard", "Select") if last else ():
                assert last is not None
                yield text[: last.start()] + (word.upper() if text.isupper() else word)


def _wrong_amounts(value: Value) -> Iterator[str]:
    text = _in_digits(value.text)
    assert isinstance(value.meaning, Amount)
    numerals = 1 if value.meaning.low == value.meaning.high else 2
    for step, factor in enumerate(_FACTORS, 1):

        def change(found: re.Match[str], step: int = step, factor: Decimal = factor) -> str:
            number = Decimal(found[0].replace(",", ""))
            if value.kind is ValueKind.NUMBER and re.fullmatch(r"1\d{3}|20\d\d", found[0]):
                return str(number - 2 * step)
            if value.kind is ValueKind.PERCENT and number * factor > 100:
                return str(number - 5 * step)
            places = len(found[0].partition(".")[2])
            new = number * factor if number else Decimal(5 * step)
            return f"{new:{',' if ',' in found[0] else ''}.{places}f}"

        wrong = NUMERAL.sub(change, text, numerals)
        if re.match(r"1 [a-z ]+[^s]$", text) and value.meaning.per == ():
            wrong += "s"
        yield wrong


def _in_digits(text: str) -> str:
    """Return `text` with its leading number words, and those after "to" or "and", as digits."""
    for start in reversed([0, *(m.end() for m in re.finditer(r" to |-to-", text))]):
        read = None if text[start].isdigit() else read_number(text, start)
        if read:
            text = f"{text[:start]}{read[0]:f}{text[read[1] :]}"
    return text


def _other_spellings(value: Value) -> Iterator[str]:
    text = value.text
    match value.meaning:
        case Amount():
            yield re.sub(r"^\$([\d,.]+)(?= |$)", r"\1 dollars", text)
            yield re.sub(r"^€([\d,.]+)(?= |$)", r"\1 euros", text)
            yield re.sub(r" ?%", " percent", text)
            yield re.sub(r"(?<=\d) ?[-–] ?(?=\$?\d)", " to ", text)
            yield re.sub(r"^\d\d?(?=[ -][a-z]{3}|$)", lambda found: in_words(int(found[0])), text)
            yield re.sub(r" ?/ ?", " per ", text)
            yield re.sub(r"(?<=\d),(?=\d{3})", "", text)
            yield re.sub(r"(?<=\d) (?=[A-Z]{2})", "", text)
            yield re.sub(r"(?<=\d)(?=[A-Za-z]{2})", " ", text)
            yield _in_digits(text) if not re.match(r"an? ", text, re.IGNORECASE) else text
        case Day(year=year, month=int(month), day=int(day), swappable=False) as date:
            yield _date(date)
            yield f"{day} {MONTHS[month - 1]} {year or ''}".strip()
        case Clock(either_half=False) as clock:
            yield _time(clock)
            yield text.replace(":00", "")
        case _ if value.kind is ValueKind.URL:
            yield text.partition("://")[2] or f"https://{text}"
        case _ if value.kind is ValueKind.PHONE:
            yield text.replace("-", " ") if "-" in text else text.replace(" ", "-")
        case _ if value.kind is ValueKind.VERSION:
            yield re.sub(r"^[vV](?=\d)", "version ", text)
        case _ if value.kind is ValueKind.EMAIL:
            yield text.capitalize()


def _date(date: Day) -> str:
    month = MONTHS[(date.month or 1) - 1]
    if date.day is None:
        return f"{month} {date.year}"
    return f"{month} {date.day}, {date.year}" if date.year else f"{month} {date.day}"


def _time(clock: Clock) -> str:
    times = [
        f"{(minute // 60 - 1) % 12 + 1}:{minute % 60:02} {'AM' if minute % 1440 < 720 else 'PM'}"
        for minute in clock.minutes
    ]
    return " to ".join(times) + (f" {clock.zone}" if clock.zone else "")
