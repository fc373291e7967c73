"""Changes a Parquet file, and keeps its schema and its compression."""

import io
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

import pyarrow
import pyarrow.parquet

from ciagent.core.errors import CiagentError

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}
_CONVERSION_ERRORS = (pyarrow.ArrowException, OverflowError, ValueError)


class ParquetTable:
    """Where a line number is asked for, it gives the row's number, counted from 1."""

    def __init__(self, content: bytes) -> None:
        try:
            self._file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
            self._table = self._file.read(use_threads=False)
        except (pyarrow.ArrowException, OSError) as error:
            raise CiagentError(f"not a readable Parquet file ({error})") from None
        self.columns: list[str] = self._table.column_names

    def __len__(self) -> int:
        return int(self._table.num_rows)

    def line_of(self, row: int) -> int:
        return row + 1

    def texts(self, column: str) -> list[str]:
        return ["" if value is None else str(value) for value in self._values(column)]

    def _values(self, column: str) -> list[Any]:
        values = self._table.column(self.columns.index(column))
        if pyarrow.types.is_timestamp(values.type):  # Python has no nanoseconds
            values = values.cast(pyarrow.timestamp("us", values.type.tz), safe=False)
        return list(values.to_pylist())

    def with_texts(self, column: str, texts: Mapping[int, str]) -> bytes:
        values = self._values(column)
        for row, text in texts.items():
            old = values[row]
            values[row] = text if isinstance(old, str) else type(old)(Decimal(text))
        return self._written(self._with(self._table, self.columns.index(column), values))

    def without(self, rows: Collection[int]) -> bytes:
        kept = [row not in rows for row in range(self._table.num_rows)]
        return self._written(self._table.filter(pyarrow.array(kept, pyarrow.bool_())))

    def reworded(self, reword: Callable[[str, int | None], str]) -> bytes:
        """`reword` gets each text with its row's number, and each column's name with None."""

        def walked(value: Any, line: int) -> Any:
            if isinstance(value, dict):
                return {key: walked(inner, line) for key, inner in value.items()}
            if isinstance(value, list | tuple):
                return type(value)(walked(inner, line) for inner in value)
            return reword(value, line) if isinstance(value, str) else value

        table = self._table
        for position, column in enumerate(self._table.columns):
            if "string" in str(column.type):
                old = column.to_pylist()
                if (new := [walked(value, line) for line, value in enumerate(old, 1)]) != old:
                    table = self._with(table, position, new)
        if (names := [reword(name, None) for name in self.columns]) != self.columns:
            table = table.rename_columns(names)  # this also drops pandas' metadata
        return self._written(table)

    def _with(self, table: Any, position: int, values: list[Any]) -> Any:
        field = table.schema.field(position)
        try:
            return table.set_column(position, field, pyarrow.array(values, field.type))
        except _CONVERSION_ERRORS as error:
            raise CiagentError(
                f"the new values do not fit the type of {field.name!r}, {field.type} ({error})",
                hint="Choose smaller values.",
            ) from None

    def _written(self, table: Any) -> bytes:
        metadata = self._file.metadata
        first = metadata.row_group(0) if metadata.num_row_groups else None
        codec = first.column(0).compression if first else "SNAPPY"
        pyarrow.parquet.write_table(
            table,
            written := io.BytesIO(),
            compression=_CODECS.get(codec, codec),
            row_group_size=(first and first.num_rows) or None,
            use_deprecated_int96_timestamps=any(
                column.physical_type == "INT96" for column in self._file.schema
            ),
        )
        return written.getvalue()
