"""Writing to a terminal, where users' text must stay text."""

import re
import shutil
import sys
from collections.abc import Iterable
from typing import IO

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

_WIDTH_WHEN_PIPED = 100
# Escape sequences would restyle or rewrite the screen, and bidi overrides would reorder it.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def make_console(file: IO[str] | None = None) -> Console:
    """A console that reads no markup in strings. Style with `rich.text.Text`."""
    file = file or sys.stdout
    width = None if file.isatty() else shutil.get_terminal_size((_WIDTH_WHEN_PIPED, 0)).columns
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def say(console: Console, lines: Iterable[str], style: str = "") -> None:
    """Prints lines without wrapping them, so that a command or an id can be copied."""
    for line in lines:
        console.print(printable(line), style=style, soft_wrap=True)


def say_next(console: Console, purpose: str, command: str) -> None:
    """Ends a report with the command to run next."""
    say(console, [f"Next: {purpose}: ciagent {command}"])


def say_stored(console: Console, run_id: str) -> None:
    said = f"Stored as {run_id}. To see it as a page: ciagent report {run_id} --open"
    say(console, [said], "dim")


def say_wrapped(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(printable(line), style=style)


def indented(text: str, depth: int = 2, style: str = "") -> Padding:
    """A paragraph whose wrapped lines are indented too."""
    return Padding(Text(text, style), (0, 0, 0, depth), expand=False)


def printable(text: str) -> str:
    """`text` with its control characters spelled out. All users' text goes through here."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def excerpt(text: str, width: int = 100) -> str:
    """`text` on one printable line of at most `width` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
