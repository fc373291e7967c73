"""Finds substrings, ignoring case and never matching inside a longer number."""

import re
import unicodedata
from functools import lru_cache

# A full stop after a word ends a sentence; anywhere else it is a decimal point.
_STARTS_A_NUMBER = r"(?<!\d)(?<!(?<![^\W\d])\.)"
# These map how the wanted text starts or ends to what the answer must have at that place.
_STARTS = {
    # "500" is inside "1,500", while "2" in "1,2,3" stands alone.
    re.compile(r"\d\d"): re.compile(_STARTS_A_NUMBER + r"(?<!\d,)"),
    re.compile(r"\d"): re.compile(_STARTS_A_NUMBER),
    re.compile(r"[.,]\d"): re.compile(r"(?<!\d)"),
}
_ENDS = {
    re.compile(r"\d$"): re.compile(r"(?!\d|,\d{3}(?!\d)|,\d\d?(?![\d,]) ?€|\.\d*[1-9]|\.\d+\.\d)"),
    re.compile(r"\d[.,]$"): re.compile(r"(?!\d)"),
}
_ANYTHING = re.compile("")
_SPACE = re.compile(r"\s+")


def contains(answer: str, wanted: str) -> bool:
    """ "30 days" is not in "130 days", nor "$9" in "$9.95"."""
    text, (needle, before, after) = _folded(answer), _needle(wanted)
    start = text.find(needle)
    while start >= 0 and not (before.match(text, start) and after.match(text, start + len(needle))):
        start = text.find(needle, start + 1)
    return start >= 0


@lru_cache(maxsize=8192)
def _needle(wanted: str) -> tuple[str, re.Pattern[str], re.Pattern[str]]:
    needle = _folded(wanted)
    before = next((rule for start, rule in _STARTS.items() if start.match(needle)), _ANYTHING)
    after = next((rule for end, rule in _ENDS.items() if end.search(needle)), _ANYTHING)
    return needle, before, after


@lru_cache(maxsize=8)
def _folded(text: str) -> str:
    return _SPACE.sub(" ", unicodedata.normalize("NFC", text).casefold())
