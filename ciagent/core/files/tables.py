"""Reading tables as people save them, with any delimiter, title rows, blank rows and totals."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import IO, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.delimited import NumberedCells, split_rows
from ciagent.core.files.json_stream import json_records, parse_record
from ciagent.core.files.json_tables import rows_in_object
from ciagent.core.files.text import decode_text, read_bytes, warn_once
from ciagent.core.files.workbook import Worksheet, worksheets

ZIP_SIGNATURE, PARQUET_SIGNATURE = b"PK\x03\x04", b"PAR1"
MAX_ROWS_BEFORE_HEADER = 30

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**20
_FOOTER = re.compile(r"```|(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_FIGURE = re.compile(r"[$€£+-]*\d[\d\s.,]*%?")
# A dash, or a short remark in brackets that is not just a number: "(ms)", "[1-5]".
_MARK = re.compile(r"[-–—]+|[(\[](?![\d.,]+.$)[^\"']{1,20}[)\]]")
_BARE_UNIT = re.compile(r"\D{1,12}|\d+ ?(-|–|to) ?\d+")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True, slots=True)
class TableRow:
    line: int
    """In a Parquet file or a JSON table, the row's number."""
    cells: dict[str, Any]
    """By column name. In CSV, all are text. A blank cell of a CSV file or a workbook is ""."""


@dataclass(frozen=True, slots=True)
class SkippedPart:
    """A part of a file that was not read as rows, such as a title or another sheet."""

    description: str
    holds_data: bool = False


TableItem = TableRow | SkippedPart | CiagentError


def column_key(name: str) -> str:
    """The form in which column names are compared: "Question ID" becomes `question_id`."""
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b").strip().casefold())


def read_table(path: Path, expected: Collection[str] = ()) -> list[TableRow]:
    """Every row of a small table in CSV, TSV, xlsx, Parquet, JSON or JSON Lines.

    The `expected` column names help to find the header. The first bad row raises an error.
    """
    rows = []
    try:
        for item in _items(path, expected):
            if isinstance(item, CiagentError):
                raise item
            if isinstance(item, TableRow):
                rows.append(item)
            elif item.holds_data:
                warn_once(f"{path}: {item.description}")
    except CiagentError as error:
        raise error.at(path) from None
    return rows


def _items(path: Path, expected: Collection[str]) -> Iterable[TableItem]:
    content = read_bytes(path)
    if content.startswith(ZIP_SIGNATURE):
        return workbook_rows(io.BytesIO(content), expected)
    if content.startswith(PARQUET_SIGNATURE):
        from ciagent.core.files.parquet import parquet_rows

        return (TableRow(*row) for row in enumerate(parquet_rows(io.BytesIO(content)), 1))
    text = decode_text(content, path)
    if path.suffix.lower() in _JSON_SUFFIXES:
        return _json_rows(text, expected)
    return delimited_rows(io.StringIO(text), expected)


def _json_rows(text: str, expected: Collection[str]) -> list[TableRow]:
    rows = []
    for found in json_records(io.BytesIO(text.encode()).read):
        if isinstance(found, CiagentError):
            raise found
        rows.append(TableRow(found[0], parse_record(found[1], found[0])))
    if len(rows) == 1 and (inner := table_in_object(rows[0].cells, expected)):
        return [TableRow(*row) for row in enumerate(inner, 1)]
    return rows


def table_in_object(
    record: dict[str, Any], expected: Collection[str]
) -> list[dict[str, Any]] | None:
    """The rows, if a file's only JSON object holds a whole table."""
    keys = set(map(column_key, expected))
    return rows_in_object(record, lambda name: column_key(name) in keys)


def delimited_rows(
    lines: Iterable[str], expected: Collection[str], *, keep_unnamed: bool = False
) -> Iterator[TableItem]:
    """With `keep_unnamed`, a value in a column without a name is kept under "column N"."""
    lines = iter(lines)
    top, size = [], 0
    for line in lines:
        top.append(line)
        size += len(line)
        if len(top) == _SAMPLE_LINES or size > _SAMPLE_CHARACTERS:
            break
    if top and (declared := re.fullmatch(r'"?sep=([^"\n])"?\s*', top[0][:20], re.IGNORECASE)):
        top[0], delimiter = "\n", declared[1]
    else:
        delimiter = find_delimiter([line[:_SAMPLE_CHARACTERS] for line in top], expected)
    return _named_rows(split_rows(chain(top, lines), delimiter), expected, keep_unnamed)


def find_delimiter(lines: Sequence[str], expected: Collection[str]) -> str:
    """The delimiter that gives the most expected names, then the most rows of equal width."""

    def fit(delimiter: str) -> tuple[int, int, int]:
        rows = [row[1] for row in split_rows(lines, delimiter) if isinstance(row, tuple)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, even_rows = widths.most_common(1)[0] if widths else (0, 0)
        return _most_known_names(rows[:MAX_ROWS_BEFORE_HEADER], expected), even_rows, width

    return max(_DELIMITERS, key=fit)


def find_header(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int:
    """The index of the header among a table's first rows. A title has few cells and no names."""
    filled = [_count_filled(cells) for cells in rows]
    return max(  # of equal rows, `max` returns the first
        range(len(rows)),
        key=lambda at: (_most_known_names([rows[at]], expected), filled[at] > max(filled) / 2),
    )


def workbook_rows(
    file: IO[bytes], expected: Collection[str], *, keep_unnamed: bool = False
) -> Iterator[TableItem]:
    """The rows of the first sheet that has the most `expected` columns."""
    try:
        tops = {sheet: _top_rows(sheet) for sheet in worksheets(file)}
        is_table = {sheet: any(_count_filled(row) > 1 for row in tops[sheet]) for sheet in tops}
        chosen = max(tops, key=lambda s: (_most_known_names(tops[s], expected), is_table[s]))
        yield from _named_rows(chosen.rows(fill_merged=True), expected, keep_unnamed)
        for sheet, top in tops.items():
            if top and sheet is not chosen:
                yield SkippedPart(
                    f"the sheet {sheet.title!r} was skipped, and only {chosen.title!r} was read. "
                    "To read it too, save it as a file of its own.",
                    holds_data=len(top) > 1
                    and (is_table[sheet] or bool(_most_known_names(top, expected))),
                )
    except CiagentError as error:
        yield error
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        yield CiagentError(f"not a readable workbook ({error})", hint="Save it as xlsx or CSV.")


def _top_rows(sheet: Worksheet) -> list[list[Any]]:
    return [cells for _, cells in islice(sheet.rows(), MAX_ROWS_BEFORE_HEADER)]


def _most_known_names(rows: Iterable[Sequence[Any]], expected: Collection[str]) -> int:
    keys = set(map(column_key, expected))
    names = ({column_key(str(cell)[:100]) for cell in cells if cell} for cells in rows)
    return max((len(keys & row_names) for row_names in names), default=0)


def _count_filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells if cell != "")


def _has_value(cells: Sequence[Any]) -> bool:
    return cells.count("") < len(cells) and any(str(cell).strip() for cell in cells)


def _named_rows(
    rows: Iterable[NumberedCells | CiagentError], expected: Collection[str], keep_unnamed: bool
) -> Iterator[TableItem]:
    rows = (row for row in rows if isinstance(row, CiagentError) or _has_value(row[1]))
    top = list(islice(rows, MAX_ROWS_BEFORE_HEADER))
    readable = [row for row in top if not isinstance(row, CiagentError)]
    if not readable:
        yield from (row for row in top if isinstance(row, CiagentError))
        return
    header = readable[find_header([cells for _, cells in readable], expected)]
    if above := top.index(header):
        yield SkippedPart(f"the header is on line {header[0]}, and the text above it was skipped.")
    names = _unique([str(cell).strip() for cell in header[1]])
    named = {at: name for at, name in enumerate(names) if name}
    first_rows = top[above + 1 :]
    under = [row for row in first_rows if not isinstance(row, CiagentError)]
    if under and _is_row_of_units(under[0][1], [cells for _, cells in under[1:]]):
        first_rows.remove(under[0])
        yield SkippedPart(f"line {under[0][0]} is a row of units, and was skipped.")
    for row, following in pairwise(chain(first_rows, rows, [None])):
        assert row is not None
        if isinstance(row, CiagentError):
            yield row
            continue
        line, cells = row
        if following is None and is_footer(cells):
            yield SkippedPart(f"line {line} is a footer or a row of totals, and was skipped.")
        elif len(cells) == 1 and len(names) > 2:
            yield CiagentError("the line is not a row of the table", line=line, hint="Remove it.")
        elif _has_value(cells[len(names) :]):
            yield CiagentError(
                f"the row has {len(cells)} cells, but the header has {len(names)}",
                line=line,
                hint="Quote any cell that holds the delimiter, and give each column a name.",
            )
        elif cells != header[1]:  # files that were joined end to end repeat their header
            values = {name: cells[at] if at < len(cells) else "" for at, name in named.items()}
            if keep_unnamed and len(named) < len(names):
                unnamed = (at for at, cell in enumerate(cells) if cell != "" and at not in named)
                values |= {f"column {at + 1}": cells[at] for at in unnamed}
            yield TableRow(line, values)


def _is_row_of_units(cells: Sequence[Any], rows_below: Sequence[Sequence[Any]]) -> bool:
    """True for a row with only units above columns of numbers, and no text above the others."""
    units, has_text_column = [], False
    for cell, *below in zip_longest(cells, *rows_below, fillvalue=""):
        text = str(cell).strip()
        values = [value for other in below if (value := str(other).strip())]
        if values and all(map(_FIGURE.fullmatch, values)):
            units += [text] if text else []
        elif text and not _MARK.fullmatch(text):
            return False
        else:
            has_text_column |= bool(values)
    # In a table of numbers alone, a bare word may be a value, such as "pass" above ones and zeros.
    forms = (_MARK, _BARE_UNIT) if has_text_column else (_MARK,)
    return bool(units) and all(any(form.fullmatch(unit) for form in forms) for unit in units)


def is_footer(cells: Sequence[Any]) -> bool:
    """True for a row of totals, or the end of a code block that the table was pasted in."""
    first, *others = (text for cell in cells if (text := str(cell).strip()))
    figures = all(re.fullmatch(r"[\d\s.,%$€£+-]+", other) for other in others)
    return figures and bool(_FOOTER.fullmatch(first))


def _unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 or not name else f"{name} ({seen[name]})")
    return unique
