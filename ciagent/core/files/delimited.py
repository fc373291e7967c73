"""Splitting the lines of a CSV or TSV file into cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ciagent.core.errors import CiagentError

MAX_LINE_CHARACTERS = 64 * 2**20
MAX_COLUMNS = 16_384
"""The most that a spreadsheet can hold."""

NumberedCells = tuple[int, Sequence[Any]]
"""A row's first line, and its cells."""

# What a byte that is not valid UTF-8 becomes under the error handler "surrogateescape".
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[NumberedCells | CiagentError]:
    """If a row's quoting is broken, only its first line is lost."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = iter(lines)
    to_reread: list[str] = []
    current_row: list[str] = []

    def feed() -> Iterator[str]:
        while (line := to_reread.pop() if to_reread else next(lines, None)) is not None:
            current_row.append(line)
            if len(line) > MAX_COLUMNS and _has_too_many_cells(line, delimiter):
                raise csv.Error("too many cells")
            yield line

    number, width = 1, 0
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"
            ):
                yield _damage(cells, current_row, width, number) or (number, cells)
                width = len(cells) or width
                number += len(current_row)
                current_row.clear()
            return
        except csv.Error as error:
            yield _broken_row(error, current_row[0], delimiter, number)
            to_reread.extend(reversed(current_row[1:]))
            current_row.clear()
            number += 1


def _has_too_many_cells(line: str, delimiter: str) -> bool:
    """A quick test that saves splitting a huge line. It skips lines with quotes."""

    return '"' not in line and line.count(delimiter) > 64 * MAX_COLUMNS


def _damage(cells: list[str], lines: list[str], width: int, number: int) -> CiagentError | None:
    if len(cells) > MAX_COLUMNS:
        return _too_wide(number)
    if 1 < len(cells) < width and not lines[-1].endswith("\n"):
        return CiagentError("the last row is cut off", line=number, hint="Export the table again.")
    if any(not line.isascii() and _UNDECODED_BYTE.search(line) for line in lines):
        hint = "If the file has another encoding, name it with --encoding."
        return CiagentError("the row is not valid UTF-8", line=number, hint=hint)
    return None


def _too_wide(number: int) -> CiagentError:
    cause = f"the row has more than the limit of {MAX_COLUMNS:,} cells"
    return CiagentError(cause, line=number, hint="Check that the file is a table.")


def _broken_row(
    error: csv.Error, line: str, delimiter: str, number: int
) -> NumberedCells | CiagentError:
    if "too many cells" in str(error):
        return _too_wide(number)
    if "field larger" in str(error):
        cause = f"a cell is larger than the limit of {MAX_LINE_CHARACTERS >> 20} MB"
        return CiagentError(
            cause, line=number, hint="Check the row for a quote that is not closed."
        )
    if line.count('"') % 2 == 0:  # quotation marks typed as text, as in: "Pro" costs more
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return _damage(cells, [line], 0, number) or (number, cells)
    return CiagentError(
        "a quoted cell is never closed", line=number, hint="Close the quote, or export again."
    )
