"""Removes Markdown and unusual characters from text, and maps positions back to the original."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

GERMAN_MONTH = r"(?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|April|August|\w{3,4}ember)\b"
"""What follows the day in "3. März", where the full stop ends neither a sentence nor a marker."""
_NOISE = re.compile(
    r"""
    (?P<marker>^[ \t>]{0,12}(?:\*\*)?(?:\d{1,2}(?:\)|\.(?![ ]MONTH))|[-*+•]|\#{1,6})
      (?:\*\*)?[ \t]+(?=\S))
  | (?P<drop>\*+|`+|\\(?=[^\w\s])|(?<![^\W_])_+|_+(?![^\W_])
      |\x1b\[[\d;]{0,20}m|\[\^?\d{1,2}\^?\](?!\()
      |</?(?:b|i|u|em|strong|code|span|sup|mark|small)(?:\s[^<>]{0,200})?>
      |(?<=\d)[\u00a0\u2009\u202f'’](?=\d{3}(?!\d)))
  | (?P<glued>\b(?:in|on|of|to|by|at|is|was|has|and|from|until|since|the|about|around|within)
      (?=\d+(?![\w-]{0,20}[A-Z_])|[A-Z][a-z]{2,8}[ ]\d))
  | (?P<line><br\s?/?>|</?(?:p|li|ul|ol|div)>)
  | (?P<strike></?(?:s|del)>)
  | (?P<entity>&\#?\w{2,8};)
  | (?P<accented>[A-Za-z][\u0300-\u036f]{1,3})
  | (?P<odd>[^\n -~])
    """.replace("MONTH", GERMAN_MONTH),
    re.VERBOSE | re.MULTILINE,
)
_MAY_HOLD_NOISE = re.compile(r"[^ a-zA-Z0-9,.$%()/:?!;\"-]|^[ \d-]|[a-z][A-Z\d]")
_PLAIN_FORMS = {
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("\t\r", " "),
    **{char: char for char in "²³™"},
    "½": " 1/2",
    "¼": " 1/4",
    "¾": " 3/4",
    "º": "°",
    "\0": " ",
}


@dataclass(frozen=True, slots=True)
class PlainText:
    original: str
    text: str
    _plain_marks: list[int]
    _original_marks: list[int]

    def to_original(self, start: int, end: int) -> tuple[int, int]:
        if len(self._plain_marks) == 1:
            return start, end
        return self.original_position(start), self.original_position(end - 1) + 1

    def to_plain(self, position: int) -> int:
        mark = bisect_right(self._original_marks, position) - 1
        return self._plain_marks[mark] + position - self._original_marks[mark]

    def original_position(self, position: int) -> int:
        mark = bisect_right(self._plain_marks, position) - 1
        place = self._original_marks[mark] + position - self._plain_marks[mark]
        if mark + 1 < len(self._original_marks):  # a character may have become several
            return min(place, self._original_marks[mark + 1] - 1)
        return place


def plain_text(original: str) -> PlainText:
    if _MAY_HOLD_NOISE.search(original):
        return rewritten(original, _NOISE, _replacement)
    return PlainText(original, original, [0], [0])


def rewritten(
    original: str, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]
) -> PlainText:
    """Replace every match of `pattern`, and record how the positions move."""
    plain_marks, original_marks = [0], [0]

    def replace(found: re.Match[str]) -> str:
        new = replacement(found)
        if len(new) != len(found[0]):
            plain_marks.append(plain_marks[-1] + found.start() - original_marks[-1] + len(new))
            original_marks.append(found.end())
        return new

    return PlainText(original, pattern.sub(replace, original), plain_marks, original_marks)


def _replacement(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "glued":  # text from a PDF or a web page loses spaces: "in1980"
            return found[0] + " "
        case "line":
            return "\n"
        case "strike":
            return "~~"
        case "entity":
            return "".join(map(_plain_form, html.unescape(found[0])))
        case "accented":
            return unicodedata.normalize("NFC", found[0])
        case "odd":
            return _plain_form(found[0])
    return ""


def _plain_form(char: str) -> str:
    if char in _PLAIN_FORMS:
        return _PLAIN_FORMS[char]
    category = unicodedata.category(char)
    if category == "Nd":
        return str(unicodedata.digit(char))
    if category == "No":  # a footnote's raised digit is no part of the number before it
        return " "
    return "" if category == "Cf" else unicodedata.normalize("NFKC", char)
