"""Reads tables, JSON and YAML into blocks. A column or a key says what each value is."""

import csv
import json
import re
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

import yaml

from ciagent.core.errors import CiagentError
from ciagent.core.files.tables import read_table
from ciagent.core.files.text import read_text
from ciagent.core.files.yaml import YamlDocument, read_yaml
from ciagent.mine.kb.outline import LABEL_COLUMNS, Outline

IS_A_SPEC = "a spec, which cannot be the source of its own checks"
_LABEL_KEYS = (*LABEL_COLUMNS, "question", "q", "topic", "item")
_MAX_FIELD_CHARS = 40
_MAX_YAML_REPEATS = 20_000
_Place = tuple[Hashable, ...]


def read_rows(path: Path) -> Outline:
    outline = Outline()
    rows = read_table(path)
    header = [_in_words(name) for name in rows[0].cells] if rows else []
    outline.add_table(header, [(row.line, [*map(_cell, row.cells.values())]) for row in rows])
    return outline


def add_csv_text(outline: Outline, text: str) -> bool:
    """Add a text as a table if all its lines have the same number of cells, and return whether."""
    try:
        header, *rows = csv.reader(text.strip().split("\n"))
    except csv.Error:
        return False
    is_header = len(header) > 1 and all(
        name[:1].strip() and len(name) <= _MAX_FIELD_CHARS for name in header
    )
    if not is_header or len(rows) < 2 or any(len(row) != len(header) for row in rows):
        return False
    outline.add_table(
        [*map(_in_words, header)], [(n, [*map(_cell, row)]) for n, row in enumerate(rows, 2)]
    )
    return True


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return " ".join(str(value).split())


def read_tree(path: Path) -> Outline:
    outline = Outline()
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                add_json_text(outline, line, number)
        return outline
    document = _read_document(path)
    if isinstance(document.data, dict) and {"agent", "queries"} <= document.data.keys():
        raise CiagentError(IS_A_SPEC)
    lines = dict(_lines(document.root)) if document.root else {}
    _add_json(outline, document.data, lambda place: lines.get(place) or document.line_of(place))
    return outline


def add_json_text(outline: Outline, text: str, line: int) -> None:
    """Add the values of a JSON text, all at one line. Raises CiagentError if it is not JSON."""
    _add_json(outline, _json(text, line), lambda place: line)


def _read_document(path: Path) -> YamlDocument:
    try:
        return read_yaml(path, max_repeats=_MAX_YAML_REPEATS)
    except CiagentError:
        if path.suffix.lower() != ".json":
            raise
    # The YAML parser gives line numbers, but it refuses some valid JSON.
    return YamlDocument(_json(read_text(path), None), None)


def _json(text: str, line: int | None) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise CiagentError(
            f"not valid JSON: {error.msg}", line=line or error.lineno, hint="Fix that line."
        ) from None


def _lines(node: yaml.Node, place: _Place = ()) -> Iterator[tuple[_Place, int]]:
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield from _lines(child, (*place, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield from _lines(child, (*place, index))
    else:
        yield place, node.start_mark.line + 1


def _add_json(outline: Outline, data: Any, line_of: Callable[[_Place], int]) -> None:
    """Add a block for each value of parsed JSON or YAML. Nulls state nothing, and are left out."""
    for place, record, other_fields, value in _leaves(data):
        key = next((step for step in reversed(place) if isinstance(step, str)), "")
        text = value.strip().replace("\n\n", "<br>").replace("\n", " ")
        outline.add_field(line_of(place), text, _in_words(key), record, other_fields)


def _leaves(
    data: Any, place: _Place = (), record: tuple[str, ...] = (), other_fields: str = ""
) -> Iterator[tuple[_Place, tuple[str, ...], str, str]]:
    """Yield each value's place, its record, the record's short fields and the value's text."""
    if isinstance(data, dict):
        label = _label_key(data)
        own = (data[label],) if label else ()
        short = (value for value in data.values() if _is_short_text(value))
        other_fields = " · ".join(short) or other_fields
        for key, child in data.items():
            above = record if key == label else (*record, *own)
            nested = isinstance(child, dict) or (
                isinstance(child, list) and any(isinstance(item, dict) for item in child)
            )
            inner = (*above, _in_words(key)) if nested else above
            yield from _leaves(child, (*place, key), inner, other_fields)
    elif isinstance(data, list):
        for index, child in enumerate(data):
            yield from _leaves(child, (*place, index), record, other_fields)
    elif isinstance(data, str | bool):
        yield place, record, other_fields, data if isinstance(data, str) else str(data).lower()


def _label_key(record: dict[str, Any]) -> str | None:
    """Return the key whose value names the record, such as `name` or `product_name`."""
    keys = [key for key, value in record.items() if isinstance(value, str)]
    exact = (key for key in keys if key.lower() in _LABEL_KEYS)
    return next(exact, None) or next((k for k in keys if k.lower().endswith("name")), None)


def _is_short_text(value: object) -> bool:
    is_word = isinstance(value, str) and value[:1].isalpha() and value not in ("true", "false")
    return is_word and len(str(value)) <= _MAX_FIELD_CHARS


def _in_words(key: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][A-Za-z])", " ", key).replace("_", " ")
