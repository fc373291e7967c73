"""The structure that every format is read into: paragraphs and table cells under headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ciagent.checks.facts.words import word_set

TableRow = tuple[int, Sequence[str]]
"""A row's line number and its cells."""
Heading = tuple[int, str]
"""A heading's level and its text. Level 0 is the document's title."""
LABEL_COLUMNS = ("plan", "tier", "product", "edition", "package", "model", "name", "title")
_MAX_LABEL_CHARS = 400
_MAX_KEY_COLUMNS = 3
_STARTS_AS_VALUE = re.compile(r"\W*\d")
_FIGURE = re.compile(r"[\d., ]+")
_NON_LABEL_COLUMNS = word_set(
    "id # no no. sku code key slug note notes comment comments description"
)


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a list item, a table cell or one value of a JSON record."""

    line: int
    """In a PDF this is the page, and in a docx the number of the paragraph or table row."""
    text: str
    """A line break in it is one in the file, and "<br>" starts a new item on the same line."""
    headings: tuple[str, ...] = ()
    lead: str = ""
    """The words that end in a colon before a list item, and the items that it is nested in."""
    row: str = ""
    """The label of a cell's row. It is empty for the cell that is the label."""
    column: str = ""
    row_text: str = ""
    """All the cells of the row, joined by " · "."""
    intro: str = ""
    """The last paragraph above, under the same heading, or the short fields of a JSON record."""
    record: tuple[str, ...] = ()
    """The keys and record names that lead to a JSON or YAML value."""
    row_header: str = ""
    """The header of the column that holds the rows' labels."""
    row_key: tuple[str, ...] = ()
    """The cells that together tell its row from the others, if the first cell alone does not."""


@dataclass
class Outline:
    """Collects a document's blocks, and tracks the headings that they stand under."""

    blocks: list[Block] = field(default_factory=list)
    open_headings: tuple[Heading, ...] = ()
    intro: str = ""

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(text for _, text in self.open_headings)

    def add_heading(self, line: int, level: int, text: str) -> None:
        self.open_headings = tuple(above for above in self.open_headings if above[0] < level)
        self.intro = ""
        if not text.rstrip().endswith("?"):  # "Can I return it after 60 days?" states nothing
            self.add_item(line, text)
        self.open_headings += ((level, " ".join(text.split())[:_MAX_LABEL_CHARS]),)

    def add_paragraph(self, line: int, text: str) -> None:
        if text.strip():
            self.add_item(line, text)
            self.intro = text[-_MAX_LABEL_CHARS:]

    def add_item(self, line: int, text: str, lead: str = "") -> None:
        """Add a list item, which does not introduce the blocks after it as a paragraph does."""
        if text.strip():
            lead = lead[-_MAX_LABEL_CHARS:]
            self.blocks.append(Block(line, text, self.headings, lead, intro=self.intro))

    def add_field(
        self, line: int, text: str, key: str, record: tuple[str, ...], other_fields: str
    ) -> None:
        row = " ".join(record[-3:])[:_MAX_LABEL_CHARS]
        intro = other_fields[:_MAX_LABEL_CHARS]
        self.blocks.append(Block(line, text, self.headings, "", row, key, "", intro, record))

    def add_table(self, header: Sequence[str], rows: Sequence[TableRow]) -> None:
        headings = self.headings
        unique = _first_unique_column(rows)
        key_width = _key_width(rows)
        for line, cells in rows:
            label = _label_position(header, cells) if unique is None else unique
            corner = header[label] if label < len(header) else ""
            whole = " · ".join(cell for cell in cells[:20] if cell)[:_MAX_LABEL_CHARS]
            key = tuple(cell[:_MAX_LABEL_CHARS] for cell in cells[:key_width] if cell.strip())
            for position, cell in enumerate(cells):
                if cell.strip():
                    column = header[position] if position < len(header) else ""
                    row = "" if position == label else cells[label][:_MAX_LABEL_CHARS]
                    own_key = key if row and position >= key_width > label else ()
                    labels = (row, column, whole, self.intro, (), corner, own_key)
                    self.blocks.append(Block(line, cell, headings, "", *labels))


def _key_width(rows: Sequence[TableRow]) -> int:
    """Return how many leading columns of words name a row, as zone and speed do; 0 if one does."""
    for width in range(1, min((len(cells) for _, cells in rows), default=0)):
        if width > _MAX_KEY_COLUMNS or any(_STARTS_AS_VALUE.match(c[width - 1]) for _, c in rows):
            break
        if len({tuple(cells[:width]) for _, cells in rows}) == len(rows):
            return width if width > 1 else 0
    return 0


def _first_unique_column(rows: Sequence[TableRow]) -> int | None:
    """Return the column of names that follows a repeating first column, such as a category."""
    width = min((len(cells) for _, cells in rows), default=0)
    for position in range(width):
        column = [cells[position].strip() for _, cells in rows]
        if len(set(column)) == len(column):
            return position if position and all(cell[:1].isalpha() for cell in column) else None
    return None


def _label_position(header: Sequence[str], cells: Sequence[str]) -> int:
    """Return the cell that says what the row is about: the first, unless it is a key or a note."""
    names = [name.strip("* ").lower() for name in header[: len(cells)]]
    if names and names[0] not in _NON_LABEL_COLUMNS and not _FIGURE.fullmatch(cells[0]):
        return 0
    worded = [
        position
        for position, name in enumerate(names)
        if name not in _NON_LABEL_COLUMNS
        and len(cells[position]) < 60
        and cells[position][:1].isalpha()
    ]
    return next((n for n in worded if names[n].endswith(LABEL_COLUMNS)), worded[0] if worded else 0)
