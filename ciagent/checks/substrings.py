"""Substrings that ignore case, and never match inside a longer number."""

import re
import unicodedata


def contains(answer: str, wanted: str) -> bool:
    """ "30 days" is not in "130 days", nor "$9" in "$9.95"."""
    needle = _folded(wanted)
    pattern = re.escape(needle)
    if needle[:1].isdigit():
        # A full stop after a word ends a sentence; anywhere else it is a decimal point.
        pattern = rf"(?<!\d)(?<!(?<![^\W\d])\.){_not_after_separator(needle)}{pattern}"
    elif re.match(r"[.,]\d", needle):
        pattern = rf"(?<!\d){pattern}"
    if needle[-1:].isdigit():
        pattern += r"(?!\d|,\d{3}(?!\d)|,\d\d?(?![\d,]) ?€|\.\d*[1-9]|\.\d+\.\d)"
    elif re.search(r"\d[.,]$", needle):
        pattern += r"(?!\d)"
    return re.search(pattern, _folded(answer)) is not None


def _not_after_separator(needle: str) -> str:
    # "500" is inside "1,500", while "2" in "1,2,3" stands alone.
    return r"(?<!\d,)" if re.match(r"\d\d", needle) else ""


def _folded(text: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", text).casefold())
