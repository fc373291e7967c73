"""Users' text and our figures, as a page shows them."""

import re
import shlex
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from markupsafe import Markup, escape

from ciagent.core.jsontext import decoded, json_text
from ciagent.report.terminal import excerpt, printable

LONGEST = 4000
_DEEPEST = 20
_BEFORE_A_MATCH = 30
_CODE = re.compile(r"(`[^`]+`|(?<!\S)--[a-z][a-z-]*(?: [A-Z]{2,}\b)?)")


def finalize(value: object) -> object:
    """Applied to every value in a template, so that no control character hides or reorders text."""
    if value is None:
        return ""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def plain(text: str) -> Markup:
    return escape(finalize(text))


def clipped(text: str, longest: int = LONGEST) -> str:
    cut = len(text) - longest
    return f"{text[:longest]} … ({cut:,} more characters)" if cut > 0 else text


def marked(text: str, words: Iterable[str | None], longest: int = LONGEST) -> Markup:
    """`text` with `words` marked. A long one is cut so that the first match stays visible."""
    wanted = sorted({word for word in words if word and word.strip()}, key=len, reverse=True)
    if not wanted:
        return plain(clipped(text, longest))
    pattern = re.compile(f"({'|'.join(map(_whole, wanted))})", re.IGNORECASE)
    if (first := pattern.search(text)) and first.end() > longest:
        text = "… " + text[max(0, first.start() - longest // 2) :]
    return _with_marks(pattern.split(clipped(text, longest)))


def _with_marks(texts: Iterable[str]) -> Markup:
    """Join the texts, and mark every second one."""
    pieces = list(map(plain, texts))
    pieces[1::2] = [Markup("<mark>%s</mark>") % piece for piece in pieces[1::2]]
    return Markup().join(pieces)


def _whole(word: str) -> str:
    """ "$9" is not in "$9.95", nor "30 days" in "130 days"."""
    word = word.strip()
    before = r"(?<!\d)(?<!\d[.,])" if word[0].isdigit() else ""
    after = r"(?![.,]?\d)" if word[-1].isdigit() else ""
    # An answer may set part of a value in Markdown's bold.
    return before + r"[\s*_]+".join(map(re.escape, word.split())) + after


def snippet(text: str, terms: Iterable[str], width: int = 200) -> Markup:
    """`text` on one line, from just before the first of the search `terms`, which are marked."""
    line, wanted = " ".join(text.split()), sorted(terms, key=len, reverse=True)
    if not wanted:
        return plain(excerpt(line, width))
    pattern = re.compile(f"({'|'.join(map(re.escape, wanted))})", re.IGNORECASE)
    if (first := pattern.search(line)) and first.start() > 2 * _BEFORE_A_MATCH:
        start = first.start() - _BEFORE_A_MATCH
        line = "… " + line[max(start, line.find(" ", start, first.start()) + 1) :]
    return _with_marks(pattern.split(excerpt(line, width + len(wanted[0]))))


def with_code(sentence: str) -> Markup:
    """One of our own messages, with flags and text in backticks formatted as code."""
    pieces = list(map(plain, _CODE.split(sentence)))
    pieces[1::2] = [Markup("<code>%s</code>") % piece.strip("`") for piece in pieces[1::2]]
    return Markup().join(pieces)


def outlined(value: Any, depth: int = 0) -> str:
    """Data as an outline. In JSON, a prompt would be one line full of escapes."""
    if isinstance(data := decoded(value), dict | list) and data and depth < _DEEPEST:
        is_mapping = isinstance(data, dict)
        lines = []
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            inner = outlined(item, depth + 1).replace("\n", "\n  ")
            is_block = "\n" in inner or (item and isinstance(item, dict | list))
            lines.append(
                (f"{key}:" + ("\n  " if is_block else " ") if is_mapping else "- ") + inner
            )
        return "\n".join(lines)
    return value if isinstance(value, str) else json_text(value)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "–"
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return "–"
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def when(moment: datetime | None) -> str:
    return "–" if moment is None else f"{moment:%Y-%m-%d %H:%M}"


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,}"


FILTERS: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (clipped, marked, snippet, with_code, outlined, dollars, duration, when, number)
} | {"shell": shlex.join}
