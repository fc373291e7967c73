"""Tells Langfuse's kinds of rows apart, and gives all their spellings one set of keys."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from ciagent.core.jsontext import decoded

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
def _possible_kind(spelled: tuple[str, ...]) -> tuple[RowKind | None, bool]:
    """Returns the kind of a row with these keys, and whether `source` could make it a score."""
    keys = set(map(camel, spelled))
    if {"traceId", "type", "startTime"} <= keys and keys.isdisjoint(("runType", "spanId")):
        return RowKind.OBSERVATION, False
    valued = "name" in keys and not keys.isdisjoint(("value", "stringValue"))
    if valued and "dataType" in keys:
        return RowKind.SCORE, False
    # A table of answers may have an id, a timestamp and a session too.
    named = {"timestamp", "name"} <= keys and keys.isdisjoint(("answer", "verdict", "label"))
    return RowKind.TRACE if named and keys & _TRACE_MARKS else None, valued


def kind_of(row: dict[str, Any]) -> RowKind | None:
    if "id" not in row:
        return None
    kind, valued = _possible_kind(tuple(row))
    return RowKind.SCORE if valued and decoded(row.get("source")) in _SCORE_SOURCES else kind


@lru_cache(maxsize=256)
def _respelled(keys: tuple[str, ...]) -> dict[str, str]:
    return {key: camel(key) for key in keys if camel(key) != key}


def normalised(row: dict[str, Any]) -> dict[str, Any]:
    """Gives the row camelCase keys and None for unset. Older CSVs JSON-encode every cell."""
    if str(row.get("id")).startswith('"'):
        row = {key: None if cell == "null" else decoded(cell) for key, cell in row.items()}
    if names := _respelled(tuple(row)):
        row = {
            names[key] if key in names and not _is_score(names[key], cell) else key: cell
            for key, cell in row.items()
        }
    if "" in row.values():
        row = {key: None if cell == "" else cell for key, cell in row.items()}
    return row


def _is_score(name: str, cell: Any) -> bool:
    """A score's column, which holds a list, keeps the score's name."""
    is_list = isinstance(cell, list) or (isinstance(cell, str) and cell.startswith("["))
    return is_list and name not in LIST_FIELDS


LIST_FIELDS = {
    *("input", "output", "metadata", "tags", "traceTags", "observations", "scores", "comments"),
    *("corrections", "toolCalls", "toolCallNames", "toolDefinitions", "name", "statusMessage"),
    *("traceName", "comment", "stringValue", "metadataNames", "metadataValues"),
}
