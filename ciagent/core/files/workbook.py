"""The cells of an xlsx workbook. Only cells that hold a value take time to read."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.expansion import refuse_expansion

MAX_WORKBOOK_BYTES = 2**30

# The first cell and the last row of a merged range, in a sheet's XML.
_MERGED_RANGE = re.compile(rb'mergeCell\s+ref="([A-Z]{1,3}\d+):[A-Z]{1,3}(\d+)"')
_BLOCK_BYTES = 2**20


class Worksheet:
    def __init__(self, sheet: Any, packed: int) -> None:
        self._sheet, self._packed = sheet, packed
        self.title: str = sheet.title

    def rows(self, *, fill_merged: bool = False) -> Iterator[tuple[int, list[Any]]]:
        """The number and the cells of each row that holds a value. A blank cell is "".

        With `fill_merged`, a cell that is merged over several rows is repeated in each of them,
        which restores the index of a pandas table.
        """
        last_rows = self._merged_ranges() if fill_merged else {}
        carried: dict[int, tuple[int, Any]] = {}
        size = 0
        for number, parsed in self._parse():
            values = {cell["column"]: cell["value"] for cell in parsed if cell["value"] is not None}
            if not values:
                continue
            carried = {column: held for column, held in carried.items() if held[0] >= number}
            if last_rows:
                for column in (column for column in values if (number, column) in last_rows):
                    carried[column] = last_rows[number, column], values[column]
            values |= {column: value for column, (_, value) in carried.items()}
            cells: list[Any] = [""] * (max(values) + 1)
            for column, value in values.items():
                cells[column - 1] = value
            size += 8 * len(cells) + sum(len(text) for text in values.values() if type(text) is str)
            refuse_expansion(self._packed, size, is_table=True)
            yield number, cells

    def _parse(self) -> Iterator[tuple[int, list[dict[str, Any]]]]:
        # openpyxl's `iter_rows` pads each row up to its last formatted cell, which may be in column
        # 16,384, and also makes every empty row. The parser beneath it does neither.
        from openpyxl.worksheet._reader import WorkSheetParser

        book = self._sheet.parent
        with self._sheet._get_source() as source:
            yield from WorkSheetParser(
                source,
                self._sheet._shared_strings,
                data_only=True,
                epoch=book.epoch,
                date_formats=book._date_formats,
                timedelta_formats=book._timedelta_formats,
            ).parse()

    def _merged_ranges(self) -> dict[tuple[int, int], int]:
        """The last row of each range, by the row and column of its first cell.

        The ranges come after the rows in the XML, so they are found in a pass of their own.
        """
        from openpyxl.utils.cell import coordinate_to_tuple

        found, overlap = {}, b""
        with self._sheet._get_source() as source:
            while block := source.read(_BLOCK_BYTES):
                for first, last_row in _MERGED_RANGE.findall(overlap + block):
                    found[coordinate_to_tuple(first.decode())] = int(last_row)
                overlap = block[-64:]
        return found


def worksheets(file: IO[bytes]) -> list[Worksheet]:
    import openpyxl

    packed = file.seek(0, 2)
    unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
    if unpacked > MAX_WORKBOOK_BYTES:
        raise CiagentError("the workbook unpacks to over 1 GB", hint="Save it as CSV.")
    refuse_expansion(packed, unpacked)
    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    return [Worksheet(sheet, packed) for sheet in book.worksheets]
