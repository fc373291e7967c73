"""Edits a text file so that every other byte stays as it was."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import detect_encoding

LINE_END = re.compile(r"\r\n|\n|\r")
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")


class TextEdit(NamedTuple):
    start: int
    end: int
    new: str


def edited(text: str, edits: Iterable[TextEdit]) -> str:
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = end
    return "".join(pieces) + text[position:]


@dataclass(frozen=True)
class TextFile:
    text: str
    """The text, with its line endings unchanged."""
    mark: bytes
    encoding: str

    @classmethod
    def of(cls, content: bytes) -> Self | None:
        """Returns None for a binary file."""
        if (detected := detect_encoding(content)) is None:
            return None
        # The codecs that read a byte-order mark would write it back in this machine's byte order.
        marks = (("\ufeff".encode(encoding), encoding) for encoding in _MARKED)
        mark, encoding = next((m for m in marks if content.startswith(m[0])), (b"", detected))
        try:
            text = content[len(mark) :].decode(encoding, _lossless_handler(encoding))
        except UnicodeDecodeError:
            return None
        return cls(text, mark, encoding)

    @cached_property
    def newline(self) -> str:
        found = LINE_END.search(self.text)
        return found[0] if found else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in LINE_END.finditer(self.text))]

    def line_at(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def with_edits(self, edits: Iterable[TextEdit]) -> bytes:
        try:
            return self.mark + edited(self.text, edits).encode(
                self.encoding, _lossless_handler(self.encoding)
            )
        except UnicodeEncodeError as error:
            raise CiagentError(
                f"{error.object[error.start]!r} cannot be written in {self.encoding}, "
                "which the file is saved in",
                hint="Use other words.",
            ) from None


def _lossless_handler(encoding: str) -> str:
    """The error handler with which invalid bytes are written back unchanged."""
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
