"""Finds and replaces words in a file, and keeps the file valid in its format."""

import gzip
import html
import mmap
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import MAX_TEXT_BYTES, detect_encoding
from ciagent.workflows.rehearse.changes.cells import CsvSyntax, JsonSyntax, TextCell
from ciagent.workflows.rehearse.changes.draft import DraftCopy
from ciagent.workflows.rehearse.changes.tables import DELIMITED, JSON_LINES, PARQUET, suffix_of
from ciagent.workflows.rehearse.changes.text_file import TextEdit, TextFile, edited

LineAt = Callable[[int], int | None]
Find = Callable[[str, LineAt], Iterable[TextEdit]]
"""Returns the edits for one piece of a file's text. The second argument gives a position's line."""

_CODE = (".py", ".pyi", ".ipynb", ".js", ".mjs", ".ts", ".sh", ".sql", ".go", ".java", ".rb", ".rs")
_MARKUP = (".html", ".htm", ".xml")
_DOCUMENTS = (".pdf", ".docx", ".xlsx")
# Scripts from U+2E80 on have no spaces between their words.
_LETTER = r"(?:[^\W_\u2e80-\U0010ffff]|[\u0300-\u036f])"


def is_code(place: str) -> bool:
    return suffix_of(place) in _CODE


def words(text: str, *, joiners: str = "") -> str:
    """A pattern for `text` as whole words, however it is wrapped. `joiners` count as letters."""
    text = text.strip()
    letter = f"(?:{_LETTER}|[{joiners}])" if joiners else _LETTER
    before = (
        f"(?<!{letter})" * bool(re.match(_LETTER, text[0])) + r"(?<!\d[.,])" * text[0].isdigit()
    )
    after = f"(?!{letter})" * bool(re.match(_LETTER, text[-1])) + r"(?![.,]\d)" * text[-1].isdigit()
    forms = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))  # macOS saves NFD
    spellings = dict.fromkeys((text, *forms, html.escape(text, quote=False)))
    either = "|".join(r"(?:\s|&nbsp;)+".join(map(re.escape, each.split())) for each in spellings)
    return f"{before}(?:{either}){after}"


def can_reword(draft: DraftCopy, place: str) -> bool:
    path = draft.tree.files[place]
    if suffix_of(place) in _DOCUMENTS or path.stat().st_size > MAX_TEXT_BYTES:
        return False
    with path.open("rb") as file:
        return suffix_of(place) in PARQUET or detect_encoding(file.read(4096)) is not None


def reword(
    draft: DraftCopy, place: str, find: Find, needed: re.Pattern[str] | None = None
) -> list[int | None]:
    """Applies the edits and returns their lines. A file without `needed` is not even parsed."""
    lines: list[int | None] = []

    def noted(text: str, line_at: LineAt) -> list[TextEdit]:
        edits = list(find(text, line_at))
        lines.extend(line_at(edit.start) for edit in edits)
        return edits

    try:
        content = _reworded(place, draft.read(place), noted, needed)
    except CiagentError as error:
        raise error.at(place) from None
    if lines and content is not None:
        draft.write(place, content)
    return lines


def _reworded(
    place: str, content: bytes, find: Find, needed: re.Pattern[str] | None
) -> bytes | None:
    suffix = suffix_of(place)
    if suffix in PARQUET:
        from ciagent.workflows.rehearse.changes.parquet import ParquetTable

        table = ParquetTable(content)
        return table.reworded(lambda text, line: edited(text, find(text, lambda _: line)))
    if (file := TextFile.of(content)) is None:
        return None
    if needed and not needed.search(file.text) and not re.search(r'\\|""', file.text):
        return None
    syntax: CsvSyntax | JsonSyntax
    cells: Iterable[TextCell]
    if suffix in DELIMITED:
        syntax = CsvSyntax(file.text)
        cells = (cell for record in syntax.records() for cell in record.cells)
    elif suffix in (".json", *JSON_LINES):
        syntax = JsonSyntax(file.text)
        cells = syntax.values()
    else:
        edits = find(file.text, file.line_at)
        return file.with_edits(
            edit._replace(new=_escaped_for(edit.new, file, suffix)) for edit in edits
        )

    def changed(cell: TextCell) -> str | None:
        edits = list(find(cell.text, lambda _: file.line_at(cell.start)))
        return edited(cell.text, edits) if edits else None

    return file.with_edits(
        syntax.rewrite(cell, new) for cell in cells if (new := changed(cell)) is not None
    )


def _escaped_for(new: str, file: TextFile, suffix: str) -> str:
    new = re.sub(r"&(?!#?\w+;)", "&amp;", new) if suffix in _MARKUP else new
    return new.replace("\n", file.newline)


def search(
    draft: DraftCopy, place: str, pattern: re.Pattern[str], plain: str
) -> Iterator[tuple[int | None, re.Match[str]]]:
    """Each match with its line. In a binary file, only the `plain` words can be found."""
    path = draft.tree.files[place]
    found: list[tuple[int | None, re.Match[str]]] = []

    def note(text: str, line_at: LineAt) -> list[TextEdit]:
        found.extend((line_at(match.start()), match) for match in pattern.finditer(text))
        return []

    with suppress(CiagentError):  # a file that cannot be parsed is searched as bytes
        if can_reword(draft, place):
            _reworded(place, draft.read(place), note, pattern)
            return iter(found)
        if suffix_of(place) in _DOCUMENTS:
            from ciagent.mine.kb import read_kb

            blocks = (block for _, block in read_kb(path).blocks)
            return ((b.line, match) for b in blocks for match in pattern.finditer(b.text))
    # Three bytes turn up in any large file by chance.
    match = (
        pattern.search(plain) if len(plain.encode()) > 3 and _contains_bytes(path, plain) else None
    )
    return iter([(None, match)] if match else [])


def _contains_bytes(path: Path, plain: str) -> bool:
    spellings = [plain.encode(encoding, "replace") for encoding in ("utf-8", "utf-16-le")]
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as packed:
        content = packed.read(4 * MAX_TEXT_BYTES)
        return any(spelling in content for spelling in spellings)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return any(mapped.find(spelling) >= 0 for spelling in spellings)
