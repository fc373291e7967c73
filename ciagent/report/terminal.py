"""Writing to a terminal, where users' text must stay text."""

import re
import shutil
import sys
from typing import IO

from rich.console import Console

_WIDTH_WHEN_PIPED = 100
# Escape sequences would restyle or rewrite the screen, and bidi overrides would reorder it.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def make_console(file: IO[str] | None = None) -> Console:
    """A console that reads no markup in strings. Style with `rich.text.Text`."""
    file = file or sys.stdout
    width = None if file.isatty() else shutil.get_terminal_size((_WIDTH_WHEN_PIPED, 0)).columns
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """`text` with its control characters spelled out. All users' text goes through here."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def excerpt(text: str, width: int = 100) -> str:
    """`text` on one printable line of at most `width` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
