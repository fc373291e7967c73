"""Tables, JSON and YAML: a key or a column says what a value is."""

import json
import re
from collections.abc import Hashable, Iterator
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
_Place = tuple[Hashable, ...]


def read_rows(path: Path) -> Outline:
    outline = Outline()
    rows = read_table(path)
    header = [_in_words(name) for name in rows[0].cells] if rows else []
    outline.add_table(header, [(row.line, [*map(_cell, row.cells.values())]) for row in rows])
    return outline


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return " ".join(str(value).split())


def read_tree(path: Path) -> Outline:
    outline = Outline()
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        for number, line in enumerate(read_text(path).split("\n"), 1):
            for _, row, column, text in _leaves(_json(line, number) if line.strip() else None):
                _add_leaf(outline, number, row, column, text)
        return outline
    document = _read_document(path)
    if isinstance(document.data, dict) and {"agent", "queries"} <= document.data.keys():
        raise CiagentError(IS_A_SPEC)
    lines = dict(_lines(document.root)) if document.root else {}
    for place, row, column, text in _leaves(document.data):
        _add_leaf(outline, lines.get(place) or document.line_of(place), row, column, text)
    return outline


def _read_document(path: Path) -> YamlDocument:
    try:
        return read_yaml(path)
    except CiagentError:
        if path.suffix.lower() != ".json":
            raise
    # YAML gives lines, but refuses a little of JSON, such as an escaped emoji.
    return YamlDocument(_json(read_text(path), None), None)


def _json(text: str, line: int | None) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise CiagentError(f"not valid JSON: {error.msg}", line=line or error.lineno) from None


def _lines(node: yaml.Node, place: _Place = ()) -> Iterator[tuple[_Place, int]]:
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield from _lines(child, (*place, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield from _lines(child, (*place, index))
    else:
        yield place, node.start_mark.line + 1


def _leaves(
    data: Any, place: _Place = (), row: tuple[str, ...] = ()
) -> Iterator[tuple[_Place, str, str, str]]:
    """Each value's place, what it is about, its key and its text."""
    if isinstance(data, dict):
        label = next((key for key in data if key.lower() in _LABEL_KEYS), None)
        own = (data[label],) if label and isinstance(data[label], str) else ()
        for key, child in data.items():
            above = row if key == label else (*row, *own)
            nested = isinstance(child, dict) or (
                isinstance(child, list) and any(isinstance(item, dict) for item in child)
            )
            yield from _leaves(child, (*place, key), (*above, _in_words(key)) if nested else above)
    elif isinstance(data, list):
        for index, child in enumerate(data):
            yield from _leaves(child, (*place, index), row)
    elif isinstance(data, str):
        key = next((step for step in reversed(place) if isinstance(step, str)), "")
        yield place, " ".join(row[-3:]), _in_words(key), data


def _add_leaf(outline: Outline, line: int, row: str, column: str, text: str) -> None:
    outline.add_cell(line, text.strip().replace("\n\n", "<br>").replace("\n", " "), row, column)


def _in_words(key: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z][A-Za-z])", " ", key).replace("_", " ")
