"""What every format is read into: paragraphs and table cells, each under its headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ciagent.checks.facts.words import word_set

TableRow = tuple[int, Sequence[str]]
"""A line and its cells."""
_LONGEST_ROW = 400
_FIGURE = re.compile(r"[\d., ]+")
_NO_LABELS = word_set("id # no no. sku code key slug note notes comment comments description")


@dataclass(frozen=True, slots=True)
class Block:
    line: int
    """In a PDF the page, and in a docx the number of the paragraph or table row."""
    text: str
    """A line break in it is one in the file, and "<br>" starts a new item on the same line."""
    headings: tuple[str, ...] = ()
    lead: str = ""
    """The words that introduce a list item."""
    row: str = ""
    column: str = ""
    row_text: str = ""
    """The other cells of the row."""


@dataclass
class Outline:
    blocks: list[Block] = field(default_factory=list)
    _levels: tuple[int, ...] = ()
    headings: tuple[str, ...] = ()

    def add_heading(self, line: int, level: int, text: str) -> None:
        """Level 0 is the document's title."""
        self._levels = tuple(above for above in self._levels if above < level)
        self.headings = self.headings[: len(self._levels)]
        if not text.rstrip().endswith("?"):  # "Can I return it after 60 days?" states nothing
            self.add_paragraph(line, text)
        self._levels += (level,)
        self.headings += (" ".join(text.split())[:_LONGEST_ROW],)

    def add_paragraph(self, line: int, text: str, lead: str = "") -> None:
        if text.strip():
            self.blocks.append(Block(line, text, self.headings, lead[-_LONGEST_ROW:]))

    def add_cell(self, line: int, text: str, row: str, column: str) -> None:
        self.blocks.append(Block(line, text, self.headings, "", row[:_LONGEST_ROW], column))

    def add_table(self, header: Sequence[str], rows: Sequence[TableRow]) -> None:
        headings = self.headings
        for line, cells in rows:
            label = _label_position(header, cells)
            whole = " · ".join(cell for cell in cells[:20] if cell)[:_LONGEST_ROW]
            for position, cell in enumerate(cells):
                if cell.strip():
                    column = header[position] if position < len(header) else ""
                    row = "" if position == label else cells[label][:_LONGEST_ROW]
                    self.blocks.append(Block(line, cell, headings, "", row, column, whole))


LABEL_COLUMNS = ("plan", "tier", "product", "edition", "package", "model", "name", "title")


def _label_position(header: Sequence[str], cells: Sequence[str]) -> int:
    """The cell that says what the row is about: the first, unless that is a key or a remark."""
    names = [name.strip("* ").lower() for name in header[: len(cells)]]
    if names and names[0] not in _NO_LABELS and not _FIGURE.fullmatch(cells[0]):
        return 0
    worded = [
        position
        for position, name in enumerate(names)
        if name not in _NO_LABELS and len(cells[position]) < 60 and cells[position][:1].isalpha()
    ]
    return next((n for n in worded if names[n].endswith(LABEL_COLUMNS)), worded[0] if worded else 0)
