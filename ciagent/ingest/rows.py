"""Converts spans and scores to the column batches that the store merges."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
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
_DERIVED = {
    **dict.fromkeys(("source", "input_pointer", "output_pointer"), _TEXT),
    # These follow the fields of `SpanContent`.
    **dict.fromkeys(("question_is_raw", "answer_is_raw"), _FLAG),
    **dict.fromkeys(("release", "history", "context_marks", "prompt_documents"), _TEXT),
    "is_damaged": _FLAG,
    "digest": pa.uint64(),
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

_Row = tuple[tuple[Any, ...], tuple[Any, ...]]
"""An object's fields, and the columns after them. They stay apart to save a copy."""
Place = tuple[str, int | None, int]
"""File, line and record number."""


@dataclass
class RowBuilder:
    """Collects the rows of one bundle. It modifies the objects that it is given."""

    first_seq: int
    redactor: Redactor | None = None
    dataset: str | None = None
    _rows: dict[str, list[_Row]] = field(default_factory=lambda: {table: [] for table in SCHEMAS})
    _resource: tuple[object, str | None] = (None, None)

    def __len__(self) -> int:
        return sum(map(len, self._rows.values()))

    def add(self, item: Span | Recorded, source: str, place: Place) -> None:
        if isinstance(item, Span):
            rows, (own, found) = self._rows["spans"], self._span(item, source)
        else:
            table, own = table_row(item, self.redactor)
            rows, found = self._rows[table], ()
        rows.append((own, (*found, *place, self.first_seq + len(rows))))

    def tables(self, problems: list[CiagentError]) -> dict[str, pa.Table]:
        """A row with a value of the wrong type is added to `problems` and left out."""
        tables = {}
        for name, rows in self._rows.items():
            if not rows:
                continue
            try:
                tables[name] = _table(rows, SCHEMAS[name])
            except _WRONG_TYPE:
                valid = [row for row in rows if _fits(row[0] + row[1], SCHEMAS[name], problems)]
                tables[name] = _table(valid, SCHEMAS[name])
        return tables

    def _span(self, span: Span, source: str) -> _Row:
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
        found = (source, input_pointer, output_pointer, *_as_tuple(content))
        own = _as_tuple(span)[: len(_SPAN)]
        # The digest leaves out the derived columns that format version 2 added, so that a record
        # which version 1 stored is recognised.
        identity: tuple[Any, ...] = (own, found[:5])
        if span.release or span.history or span.documents:
            identity += (span.release, content.history, content.context_marks)
        return own, (*found, xxhash.xxh3_64_intdigest(_pack(identity)))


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


def _table(rows: Sequence[_Row], schema: pa.Schema) -> pa.Table:
    if not rows:
        return pa.Table.from_batches([], schema)
    halves = (zip(*half, strict=True) for half in zip(*rows, strict=True))
    columns = zip(chain.from_iterable(halves), schema.types, strict=True)
    return pa.Table.from_arrays([pa.array(values, kind) for values, kind in columns], schema=schema)


def _fits(row: tuple[Any, ...], schema: pa.Schema, problems: list[CiagentError]) -> bool:
    for value, column in zip(row, schema, strict=True):
        try:
            pa.array([value], column.type)
        except _WRONG_TYPE:
            file, line = row[-len(_PLACE) :][:2]
            cause = f"{column.name} cannot be {str(value)[:40]!r}"
            problems.append(CiagentError(cause, file=file, line=line, hint="Fix that value."))
            return False
    return True
