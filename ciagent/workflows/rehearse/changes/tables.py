"""CSV, JSON Lines and Parquet as one kind of table, whose cells are text."""

import json
import re
from collections.abc import Collection, Mapping
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.files.tables import MAX_ROWS_BEFORE_HEADER, column_key, find_header, is_footer
from ciagent.workflows.rehearse.changes.cells import CsvSyntax, JsonSyntax, TextCell
from ciagent.workflows.rehearse.changes.text_file import TextEdit, TextFile

DELIMITED = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")


class EditableTable(Protocol):
    columns: list[str]

    def __len__(self) -> int: ...

    def line_of(self, row: int) -> int: ...

    def texts(self, column: str) -> list[str]:
        """The column's cell in each row. A missing cell is ""."""

    def with_texts(self, column: str, texts: Mapping[int, str]) -> bytes: ...

    def without(self, rows: Collection[int]) -> bytes: ...


def suffix_of(place: str) -> str:
    return PurePosixPath(place).suffix.lower()


def open_table(place: str, content: bytes, expected: Collection[str]) -> EditableTable:
    """Only the `expected` columns can be read and changed. Their names help to find the header."""
    if suffix_of(place) in PARQUET:
        from ciagent.workflows.rehearse.changes.parquet import ParquetTable

        return ParquetTable(content)
    file = TextFile.of(content)
    if file is None or suffix_of(place) not in (*DELIMITED, *JSON_LINES):
        raise CiagentError("not a table", hint="Rows are changed in CSV, JSON Lines and Parquet.")
    read = _delimited if suffix_of(place) in DELIMITED else _json_lines
    return read(file, set(map(column_key, expected)))


def find_column(table: EditableTable, name: str) -> str:
    alike = [column for column in table.columns if column_key(column) == column_key(name)]
    if name in alike or alike:
        return name if name in alike else alike[0]
    raise CiagentError(f"there is no column {name!r}", hint=choices_hint(name, table.columns))


class _EditableRow(NamedTuple):
    start: int
    end: int
    cells: dict[str, TextCell]


class _TextTable:
    def __init__(
        self,
        file: TextFile,
        syntax: CsvSyntax | JsonSyntax,
        columns: list[str],
        rows: list[_EditableRow],
    ) -> None:
        self._file, self._syntax, self._rows = file, syntax, rows
        self.columns = columns

    def __len__(self) -> int:
        return len(self._rows)

    def line_of(self, row: int) -> int:
        return self._file.line_at(self._rows[row].start)

    def texts(self, column: str) -> list[str]:
        return [row.cells[column].text if column in row.cells else "" for row in self._rows]

    def with_texts(self, column: str, texts: Mapping[int, str]) -> bytes:
        cells = ((self._rows[row].cells[column], text) for row, text in texts.items())
        return self._file.with_edits(self._syntax.rewrite(*cell) for cell in cells)

    def without(self, rows: Collection[int]) -> bytes:
        return self._file.with_edits(TextEdit(*self._rows[row][:2], "") for row in rows)


def _delimited(file: TextFile, keys: set[str]) -> _TextTable:
    syntax = CsvSyntax(file.text, keys)
    records = (r for r in syntax.records() if any(cell.text.strip() for cell in r.cells))
    first = [*islice(records, MAX_ROWS_BEFORE_HEADER)]
    named = [[cell.text.strip() for cell in record.cells] for record in first] or [[]]
    header = find_header(named, keys)
    names, rows = named[header], []
    kept = [(at, name) for at, name in enumerate(names) if column_key(name) in keys]
    last = len(file.text.rstrip())
    for start, end, cells in chain(first[header + 1 :], records):
        texts = [cell.text.strip() for cell in cells]
        # Files that were joined end to end repeat their header.
        if texts != names and not (end >= last and is_footer(texts)):
            rows.append(
                _EditableRow(start, end, {name: cells[at] for at, name in kept if at < len(cells)})
            )
    return _TextTable(file, syntax, names, rows)


def _json_lines(file: TextFile, keys: set[str]) -> _TextTable:
    syntax, rows = JsonSyntax(file.text), []
    is_kept: dict[str, bool] = {}
    for line in re.finditer(r"[^\r\n]+(?:\r\n|\n|\r)?", file.text):
        if line[0].strip():
            try:
                is_object = isinstance(json.loads(line[0]), dict)
            except (ValueError, RecursionError):
                is_object = False
            if not is_object:
                raise CiagentError("the line is not a JSON object", line=file.line_at(line.start()))
            fields = syntax.fields(*line.span())
            is_kept |= {name: column_key(name) in keys for name in fields if name not in is_kept}
            rows.append(_EditableRow(*line.span(), {n: c for n, c in fields.items() if is_kept[n]}))
    return _TextTable(file, syntax, [*is_kept], rows)
