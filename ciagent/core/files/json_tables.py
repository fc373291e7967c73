"""Tables that pandas and similar libraries save as one JSON object."""

from collections.abc import Callable
from typing import Any

_Record = dict[str, Any]


def rows_in_object(record: _Record, is_column: Callable[[str], bool]) -> list[_Record] | None:
    """The rows of a table in one of the layouts of `DataFrame.to_json` or `to_dict`.

    Returns None if the object is an ordinary record. `is_column` recognises the column names
    that the caller expects, which tell a table by column from one by row.
    """
    data, values = record.get("data"), list(record.values())
    if isinstance(data, list):
        if record.keys() == {"schema", "data"} and all(isinstance(row, dict) for row in data):
            return data
        names = record.get("columns")
        if isinstance(names, list) and all(_is_list_of(row, len(names)) for row in data):
            rows = [dict(zip(map(str, names), row, strict=True)) for row in data]
            index = record.get("index")
            return _with_index(rows, index) if _is_list_of(index, len(rows)) else rows
    if not values or not values[0]:
        return None
    by_column = any(map(is_column, record))
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        inner = list(values[0])
        by_row = not by_column and any(map(is_column, inner))
        if not by_row and (inner[0].isdigit() or (by_column and len(inner) > 1)):
            return _with_index(
                [{name: record[name][key] for name in record} for key in inner], inner
            )
        if by_row:
            return _with_index(values, list(record))
    length = len(values[0]) if isinstance(values[0], list) else -1
    if by_column and all(_is_list_of(value, length) for value in values):
        return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
    return None


def _is_list_of(value: Any, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _with_index(rows: list[_Record], index: Any) -> list[_Record]:
    """An index of row numbers is dropped. Any other is kept, as the id if the rows have none."""
    if all(str(key).isdigit() and len(str(key)) < 10 for key in index):
        return rows
    name = "index" if any(str(key).casefold() in ("id", "trace_id") for key in rows[0]) else "id"
    return [{name: key} | row for key, row in zip(index, rows, strict=True)]
