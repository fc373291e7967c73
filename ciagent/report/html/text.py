"""Users' text and our figures, as a page shows them."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from markupsafe import Markup, escape

from ciagent.report.terminal import printable

LONGEST = 4000


def finalize(value: object) -> object:
    """Every value on its way into a page: no control character may hide or reorder text."""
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
    """`text` with `words` marked. A long one is cut so that the first of them stays in sight."""
    wanted = sorted({word for word in words if word and word.strip()}, key=len, reverse=True)
    if not wanted:
        return plain(clipped(text, longest))
    pattern = re.compile(f"({'|'.join(map(_whole, wanted))})", re.IGNORECASE)
    if (first := pattern.search(text)) and first.end() > longest:
        text = "… " + text[max(0, first.start() - longest // 2) :]
    pieces = list(map(plain, pattern.split(clipped(text, longest))))
    pieces[1::2] = [Markup("<mark>%s</mark>") % piece for piece in pieces[1::2]]
    return Markup().join(pieces)


def _whole(word: str) -> str:
    """ "$9" is not in "$9.95", nor "30 days" in "130 days"."""
    word = word.strip()
    before = r"(?<!\d)(?<!\d[.,])" if word[0].isdigit() else ""
    after = r"(?![.,]?\d)" if word[-1].isdigit() else ""
    # An answer may set part of a value in Markdown's bold.
    return before + r"[\s*_]+".join(map(re.escape, word.split())) + after


def as_text(value: Any, indent: int | None = None) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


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
    for function in (clipped, marked, as_text, dollars, duration, when, number)
}
