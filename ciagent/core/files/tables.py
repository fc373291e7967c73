"""CSV, TSV and xlsx as people save them: any delimiter, title rows, blank rows."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_bytes, read_text

MAX_LINE_CHARACTERS = 64 * 2**20
MAX_WORKBOOK_BYTES = 2**30

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_ROWS_BEFORE_HEADER = 30
_FOOTER = re.compile(r"```|(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_EXPORT_AGAIN = "Export the table again."

_Cells = tuple[int, Sequence[Any]]


@dataclass(frozen=True, slots=True)
class TableRow:
    line: int
    cells: dict[str, Any]
    """By column name. Text, but for a workbook's numbers, booleans and dates; blank is ""."""


def column_key(name: str) -> str:
    """What the spellings of one column name share: "Question ID" is `question_id`."""
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b").strip().casefold())


def read_table(path: Path, expected: Collection[str] = ()) -> list[TableRow]:
    """Every row of a small table. `expected` column names help to find the header."""
    content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        found = workbook_rows(io.BytesIO(content), expected)
    else:
        found = delimited_rows(io.StringIO(read_text(path)), expected)
    rows = []
    for row in found:
        if isinstance(row, CiagentError):
            raise row.at(path)
        rows.append(row)
    return rows


def delimited_rows(
    lines: Iterable[str], expected: Collection[str]
) -> Iterator[TableRow | CiagentError]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = iter(lines)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (declared := re.fullmatch(r'"?sep=([^"\n])"?\s*', sample[0], re.IGNORECASE)):
        sample[0], delimiter = "\n", declared[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate, expected))
    return _named(_split(chain(sample, lines), delimiter), expected)


def _fit(sample: list[str], delimiter: str, expected: Collection[str]) -> tuple[int, int, int]:
    """How well `delimiter` explains the sample: known names, then even rows, then width."""
    rows = [row[1] for row in _split(sample, delimiter) if not isinstance(row, CiagentError)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width, even_rows = widths.most_common(1)[0] if widths else (0, 0)
    names = max((_known(cells, expected) for cells in rows[:_ROWS_BEFORE_HEADER]), default=0)
    return names, even_rows, width


def _split(lines: Iterable[str], delimiter: str) -> Iterator[_Cells | CiagentError]:
    """Rows of cells. A row with broken quoting costs its first line only."""
    lines = iter(lines)
    again: list[str] = []
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.pop() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number, width = 1, 0
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"
            ):
                if len(cells) < width and not taken[-1].endswith("\n") and len(cells) > 1:
                    yield CiagentError("the last row is cut off", line=number, hint=_EXPORT_AGAIN)
                else:
                    yield number, cells
                width = len(cells) or width
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            yield _broken_row(error, taken[0], delimiter, number)
            again.extend(reversed(taken[1:]))
            taken.clear()
            number += 1


def _broken_row(error: csv.Error, line: str, delimiter: str, number: int) -> _Cells | CiagentError:
    if "field larger" in str(error):
        limit = MAX_LINE_CHARACTERS >> 20
        return CiagentError(f"a cell is larger than the limit of {limit} MB", line=number)
    if line.count('"') % 2 == 0:  # quotation marks typed as text, as in: "Pro" costs more
        return number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return CiagentError(
        "a quoted cell is never closed", line=number, hint="Close the quote, or export again."
    )


def workbook_rows(file: IO[bytes], expected: Collection[str]) -> Iterator[TableRow | CiagentError]:
    """The rows of the first sheet that has the most `expected` columns."""
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            yield CiagentError("the workbook unpacks to over 1 GB", hint="Save it as CSV.")
            return
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheet = max(book.worksheets, key=lambda sheet: _sheet_fit(sheet, expected))
        yield from _named(_sheet_cells(sheet), expected)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        yield CiagentError(f"not a readable workbook ({error})", hint="Save it as xlsx or CSV.")


def _sheet_cells(sheet: Any) -> Iterator[_Cells]:
    sheet.reset_dimensions()  # writers often declare a wrong size
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if cell is None else cell for cell in (*cells, None)]


def _sheet_fit(sheet: Any, expected: Collection[str]) -> tuple[int, bool]:
    top = [cells for _, cells in islice(_sheet_cells(sheet), _ROWS_BEFORE_HEADER)]
    names = max((_known(cells, expected) for cells in top), default=0)
    return names, any(_filled(cells) > 1 for cells in top)


def _known(cells: Sequence[Any], expected: Collection[str]) -> int:
    return len({column_key(str(cell)[:100]) for cell in cells} & set(map(column_key, expected)))


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _named(
    rows: Iterable[_Cells | CiagentError], expected: Collection[str]
) -> Iterator[TableRow | CiagentError]:
    rows = (row for row in rows if isinstance(row, CiagentError) or _filled(row[1]))
    top = list(islice(rows, _ROWS_BEFORE_HEADER))
    readable = [row for row in top if not isinstance(row, CiagentError)]
    if not readable:
        yield from (row for row in top if isinstance(row, CiagentError))
        return
    widest = max(_filled(cells) for _, cells in readable)
    # A title has few cells and no known names. Of equal rows, `max` keeps the first.
    header = max(readable, key=lambda row: (_known(row[1], expected), _filled(row[1]) > widest / 2))
    names = _unique([str(cell).strip() for cell in header[1]])
    for row, following in pairwise(chain(top[top.index(header) + 1 :], rows, [None])):
        assert row is not None
        if isinstance(row, CiagentError):
            yield row
        elif following is None and is_footer(row[1]):
            return
        elif len(row[1]) == 1 and len(names) > 2:
            yield CiagentError("the line is not a row of the table", line=row[0], hint="Remove it.")
        elif _filled(row[1][len(names) :]):
            yield CiagentError(
                f"the row has {len(row[1])} cells, but the header has {len(names)}",
                line=row[0],
                hint="Quote any cell that holds the delimiter.",
            )
        elif row[1] != header[1]:  # files joined end to end repeat their header
            cells = dict.fromkeys(names, "") | dict(zip(names, row[1], strict=False))
            cells.pop("", None)
            yield TableRow(row[0], cells)


def is_footer(cells: Sequence[Any]) -> bool:
    """A row of totals, or the end of a code block that the table was pasted in."""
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
