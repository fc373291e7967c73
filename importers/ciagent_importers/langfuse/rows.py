"""Telling Langfuse's rows apart, and giving all their spellings one set of keys."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from ciagent.jsontext import decoded

_TRACE_MARKS = {
    *("sessionId", "userId", "projectId", "bookmarked", "htmlPath", "observations", "release"),
    *("environment", "public"),
}
_SCORE_SOURCES = ("API", "EVAL", "ANNOTATION")


class RowKind(Enum):
    TRACE = auto()
    OBSERVATION = auto()
    SCORE = auto()


@lru_cache(maxsize=1024)
def camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key)


@lru_cache(maxsize=256)
def _camel_keys(keys: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(camel, keys))


def kind_of(row: dict[str, Any]) -> RowKind | None:
    if "id" not in row:
        return None
    keys = _camel_keys(tuple(row))
    if {"traceId", "type", "startTime"} <= keys and keys.isdisjoint(("runType", "spanId")):
        return RowKind.OBSERVATION
    valued = "name" in keys and not keys.isdisjoint(("value", "stringValue"))
    if valued and ("dataType" in keys or decoded(row.get("source")) in _SCORE_SOURCES):
        return RowKind.SCORE
    # A table of answers may have an id, a timestamp and a session too.
    if {"timestamp", "name"} <= keys and keys.isdisjoint(("answer", "verdict", "label")):
        return RowKind.TRACE if keys & _TRACE_MARKS else None
    return None


def normalised(row: dict[str, Any]) -> dict[str, Any]:
    """With camelCase keys, and None for unset. Older CSV exports JSON-encoded every cell."""
    quoted = str(row.get("id")).startswith('"')
    cells = {}
    for key, cell in row.items():
        if quoted and isinstance(cell, str):
            cell = None if cell == "null" else decoded(cell)
        # A score's column, which holds a list, keeps the score's name.
        is_score = isinstance(cell, list) or (isinstance(cell, str) and cell.startswith("["))
        name = camel(key) if not is_score or camel(key) in LIST_FIELDS else key
        cells[name] = None if cell == "" else cell
    return cells


LIST_FIELDS = {
    *("input", "output", "metadata", "tags", "traceTags", "observations", "scores", "comments"),
    *("corrections", "toolCalls", "toolCallNames", "toolDefinitions", "name", "statusMessage"),
    *("traceName", "comment", "stringValue", "metadataNames", "metadataValues"),
}
