"""Converts spans and scores to the column batches that the store merges."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
import xxhash

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import json_bytes, json_text
from ciagent.core.redact import Redactor
from ciagent.core.score import Recorded
from ciagent.core.span_content import find_content
from ciagent.core.trace import Span
from ciagent.ingest.score_rows import COLUMNS, table_row

_TEXT, _COUNT, _TIME, _FLAG = pa.string(), pa.int64(), pa.timestamp("us"), pa.bool_()
_TEXTS = pa.list_(_TEXT)
# Where a row came from. `seq` is its place in the whole import.
_PLACE = {"file": _TEXT, "line": _COUNT, "record": _COUNT, "seq": _COUNT}

# The columns follow the fields of `Span`, in order. Its last fields are stored in another form.
_SPAN = {
    **dict.fromkeys(("trace_id", "span_id", "parent_id", "kind", "name"), _TEXT),
    **dict.fromkeys(("started_at", "ended_at"), _TIME),
    **dict.fromkeys(("input", "output", "attributes", "resource"), _TEXT),
    "events": _TEXTS,
    "session_id": _TEXT,
    "tags": _TEXTS,
    "error": _TEXT,
    "dropped_attributes": _COUNT,
    **dict.fromkeys(("scope", "tool_name", "call_id", "model"), _TEXT),
    **dict.fromkeys(("llm_calls", "input_tokens", "output_tokens"), _COUNT),
    **dict.fromkeys(("cache_read_tokens", "cache_write_tokens", "reasoning_tokens"), _COUNT),
    "cost_usd": pa.float64(),
    **dict.fromkeys(("in_totals", "has_children", "parent_by_time", "trace_by_parent"), _FLAG),
    "position": _COUNT,
    **dict.fromkeys(("document_key", "question", "answer", "context"), _TEXT),
    "requested_tools": _TEXTS,
    **dict.fromkeys(("dataset", "reference", "cluster"), _TEXT),
}
_SPAN_FIELDS = len(_SPAN)
_DERIVED = {
    **dict.fromkeys(("source", "input_pointer", "output_pointer"), _TEXT),
    "digest": pa.uint64(),
    # These follow the fields of `SpanContent`.
    **dict.fromkeys(("question_is_raw", "answer_is_raw"), _FLAG),
    **dict.fromkeys(("release", "history", "context_marks", "prompt_documents"), _TEXT),
    "is_damaged": _FLAG,
}
SCHEMAS = {
    "spans": pa.schema(_SPAN | _DERIVED | _PLACE),
    **{table: pa.schema(columns | _PLACE) for table, columns in COLUMNS.items()},
}

_SPAN_TEXTS = (
    *("name", "input", "output", "attributes", "resource", "events", "session_id", "tags"),
    *("error", "question", "answer", "context", "reference", "cluster"),
    *("history", "documents"),
)
_WRONG_TYPE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_pack = msgspec.msgpack.Encoder().encode
_as_tuple = msgspec.structs.astuple

Place = tuple[str, int | None, int]
"""File, line and record number."""


@dataclass
class RowBuilder:
    """Collects the rows of one bundle. It modifies the objects that it is given."""

    first_seq: int
    redactor: Redactor | None = None
    dataset: str | None = None
    _cells: dict[str, list[Any]] = field(default_factory=lambda: {table: [] for table in SCHEMAS})
    """Each table's rows, end to end, so that a column is a slice. `seq` is added at the end."""
    _resource: tuple[object, str | None] = (None, None)

    def __len__(self) -> int:
        return sum(len(cells) // _width(SCHEMAS[name]) for name, cells in self._cells.items())

    def add(self, item: Span | Recorded, source: str, place: Place) -> None:
        if isinstance(item, Span):
            cells = self._cells["spans"]
            self._add_span(item, source, cells)
        else:
            table, row = table_row(item, self.redactor)
            cells = self._cells[table]
            cells += row
        cells += place

    def tables(self, problems: list[CiagentError]) -> dict[str, pa.Table]:
        """A row with a value of the wrong type is added to `problems` and left out."""
        tables = {}
        for name, cells in self._cells.items():
            if not cells:
                continue
            schema = SCHEMAS[name]
            try:
                tables[name] = _table(cells, schema, self.first_seq)
            except _WRONG_TYPE:
                tables[name] = _table(_valid_rows(cells, schema, problems), schema, self.first_seq)
        return tables

    def _add_span(self, span: Span, source: str, cells: list[Any]) -> None:
        if not (span.trace_id and span.span_id):
            raise CiagentError("a span has no id", hint="Export it with its ids.")
        if self.redactor:
            for name in _SPAN_TEXTS:
                setattr(span, name, self.redactor.redact(getattr(span, name)))
        content = find_content(span)
        span.dataset = span.dataset or self.dataset
        if span.resource is not self._resource[0]:
            self._resource = span.resource, json_text(span.resource) if span.resource else None
        stored: Any = span  # from here on, its fields hold their stored form
        input_pointer = output_pointer = None
        if span.input is not None:
            stored.input, input_pointer = _stored(span.input, span.attributes)
        if span.output is not None:
            stored.output, output_pointer = _stored(span.output, span.attributes)
        stored.attributes = json_bytes(span.attributes) if span.attributes else None
        stored.resource = self._resource[1]
        stored.events = [json_bytes(event) for event in span.events] if span.events else None
        own = _as_tuple(span)[:_SPAN_FIELDS]
        # The digest leaves out the derived columns that format version 2 added, so that a record
        # which version 1 stored is recognised.
        identity: tuple[Any, ...] = (
            own,
            (source, input_pointer, output_pointer, content.question_is_raw, content.answer_is_raw),
        )
        if span.release or span.history or span.documents:
            identity += (span.release, content.history, content.context_marks)
        digest = xxhash.xxh3_64_intdigest(_pack(identity))
        cells += own
        cells += (source, input_pointer, output_pointer, digest)
        cells += _as_tuple(content)


def _stored(value: Any, attributes: dict[str, Any] | None) -> tuple[str | bytes | None, str | None]:
    """Returns the value, or a pointer if an attribute holds it, so that it is stored once."""
    if not isinstance(value, str):
        return json_bytes(value), None
    if attributes:
        for key, attribute in attributes.items():
            if attribute == value:
                return None, _pointer(key)
    return value, None


@lru_cache(maxsize=1024)
def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def _width(schema: pa.Schema) -> int:
    """Returns the number of cells that a row has before `seq`, its last column, is added."""
    return len(schema) - 1


def _table(cells: list[Any], schema: pa.Schema, first_seq: int) -> pa.Table:
    width = _width(schema)
    columns = [_column(cells[at::width], kind) for at, kind in enumerate(schema.types[:width])]
    seq = pa.array(range(first_seq, first_seq + len(cells) // width), _COUNT)
    return pa.Table.from_arrays([*columns, seq], schema=schema)


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    # A source fills only some of the columns, and counting is faster than converting.
    if values and values[0] is None and values.count(None) == len(values):
        return pa.nulls(len(values), kind)
    return pa.array(values, kind)


def _valid_rows(cells: list[Any], schema: pa.Schema, problems: list[CiagentError]) -> list[Any]:
    width = _width(schema)
    rows = (cells[start : start + width] for start in range(0, len(cells), width))
    return [cell for row in rows if _fits(row, schema, problems) for cell in row]


def _fits(row: list[Any], schema: pa.Schema, problems: list[CiagentError]) -> bool:
    for value, column in zip(row, islice(schema, _width(schema)), strict=True):
        try:
            pa.array([value], column.type)
        except _WRONG_TYPE:
            file, line, _ = row[-3:]
            cause = f"{column.name} cannot be {str(value)[:40]!r}"
            problems.append(CiagentError(cause, file=file, line=line, hint="Fix that value."))
            return False
    return True
