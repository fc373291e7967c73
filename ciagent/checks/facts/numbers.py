"""Numbers in digits and in English words."""

import re
from decimal import Decimal

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: n for n, word in enumerate(_SMALL)} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS)
}
MAGNITUDES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "trillion": 10**12,
}
NUMBER_WORDS = frozenset(_WORD_VALUES) | frozenset(MAGNITUDES) | {"half"}
ORDINALS = {
    word: n
    for n, word in enumerate(
        (
            *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"),
            *("ninth", "tenth", "eleventh", "twelfth"),
            *(f"{teen}th" for teen in _SMALL[13:]),
            "twentieth",
        ),
        1,
    )
}
ORDINALS |= {f"twenty-{word}": 20 + n for word, n in ORDINALS.items() if n < 10}
ORDINALS |= {"thirtieth": 30, "thirty-first": 31}

_DIGITS = re.compile(
    r"""(?:
      (?:(?P<whole>\d{1,3})\ {1,2})?(?P<over>[1-7])/(?P<under>[2348])(?![\d/])
    | (?P<spaced>(?:\A|(?<=[$€£])|(?=[\d ,.]{5,20}(?:€|EUR)))
        [1-9]\d{0,2}(?:\ \d{3}){1,5}(?:[.,]\d\d?)?(?=\Z|\ ?[^\sa-z\d]))
    | (?P<english>\d{1,3}(?:(?:,\d{3}){1,9}|(?:,\d\d){1,5},\d{3}|(?:\ \d{3}){0,3}\ 000)(?:\.\d+)?)
    | (?P<continental>[1-9]\d{0,2}
        (?:(?:\.\d{3}){1,5},\d\d?|(?:\.\d{3}){2,5}|\.\d{3}(?=\ ?(?:€|EUR)))
        |\d{1,9},\d\d?(?![,\d])|0,\d{3,9})
    | (?P<simple>\d{0,30}\.\d{1,30}|\d{1,30})(?:(?<=\d)[eE][+-]\d\d?)?
    )(?!\d|\.\d)""",
    re.VERBOSE,
)
_NEXT_WORD = re.compile(r"[ -]?([A-Za-z]+)")
_MAGNITUDE = re.compile(rf"[ -]({'|'.join(MAGNITUDES)})\b", re.IGNORECASE)
_AND_A_HALF = re.compile(r"[ -]and[ -]a[ -]half\b", re.IGNORECASE)
_HALF = re.compile(r"(?:an? )?half(?:[ -]an?\b)?", re.IGNORECASE)
_QUARTERS = re.compile(r"(?:a|(?P<three>three))[ -]quarters? of an?\b", re.IGNORECASE)
_DECIMALS = re.compile(rf" point((?: (?:{'|'.join(_SMALL[:10])})\b)+)", re.IGNORECASE)
HALF = Decimal("0.5")


def read_number(text: str, start: int) -> tuple[Decimal, int] | None:
    """Return the number at `start` and its end position. "a" and "an" count as one."""
    read = _read_digits(text, start) or _read_words(text, start)
    if read is None:
        return None
    number, end = read
    if half := _AND_A_HALF.match(text, end):
        number, end = number + HALF, half.end()
    return with_magnitude(text, number, end)


def with_magnitude(text: str, number: Decimal, end: int) -> tuple[Decimal, int]:
    """Apply a word such as "million" that follows a number. Return the result and its end."""
    if magnitude := _MAGNITUDE.match(text, end):
        return number * MAGNITUDES[magnitude[1].lower()], magnitude.end()
    return number, end


def _read_digits(text: str, start: int) -> tuple[Decimal, int] | None:
    found = _DIGITS.match(text, start)
    if not found:
        return None
    if found["over"]:
        number = int(found["whole"] or 0) + Decimal(found["over"]) / Decimal(found["under"])
    elif found["spaced"]:
        number = Decimal(found[0].replace(" ", "").replace(",", "."))
    elif found["continental"]:
        number = Decimal(found[0].replace(".", "").replace(",", "."))
    else:
        number = Decimal(found[0].replace(",", "").replace(" ", ""))
    return number, found.end()


def _read_words(text: str, start: int) -> tuple[Decimal, int] | None:
    if half := _HALF.match(text, start):
        return HALF, half.end()
    if quarters := _QUARTERS.match(text, start):
        return Decimal("0.75" if quarters["three"] else "0.25"), quarters.end()
    total = group = 0
    end = position = start
    room = 100  # the next word must be smaller: "twenty five" is one number, "five five" two
    while found := _NEXT_WORD.match(text, position):
        word, position = found[1].lower(), found.end()
        if word in ("a", "an") and end == start:
            group, room = 1, 0
        elif word in _WORD_VALUES and _WORD_VALUES[word] < room:
            group += _WORD_VALUES[word]
            room = 10 if _WORD_VALUES[word] >= 20 else 0
        elif word in MAGNITUDES and 0 < group < 1000:
            group, room = group * MAGNITUDES[word], 100
            if MAGNITUDES[word] > 100:
                total, group = total + group, 0
        elif word == "and" and room == 100 and end > start:
            continue
        else:
            break
        end = position
    if end == start:
        return None
    if decimals := _DECIMALS.match(text, end):
        digits = "".join(str(_WORD_VALUES[word]) for word in decimals[1].lower().split())
        return Decimal(f"{total + group}.{digits}"), decimals.end()
    return Decimal(total + group), end


def in_words(number: int) -> str:
    """Spell out a whole number from 0 to 99."""
    if number < 20:
        return _SMALL[number]
    return _TENS[number // 10 - 2] + (f"-{_SMALL[number % 10]}" if number % 10 else "")
