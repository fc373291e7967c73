"""Copies objects of the user's program into plain JSON data, so later changes do not affect it."""

import dataclasses
import math
import re
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from typing import Any

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DEPTH = 60


def sound_text(text: str) -> str:
    """Returns a plain `str` that can be written as UTF-8: lone surrogates are replaced."""
    text = str.__str__(text)
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def snapshot(value: object) -> Any:
    """Returns `value` as JSON data. It never raises, and never consumes an iterator."""
    return _copy(value, ())


def _copy(value: Any, parents: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return sound_text(value)
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return "..."
    try:
        return _copy_other(value, (*parents, id(value)))
    except Exception:  # the user's own `__str__`, or a dict that another thread is changing
        return f"<{type(value).__name__}>"


def _copy_other(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, Mapping):
        return {sound_text(str(key)): _copy(held, parents) for key, held in list(value.items())}
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_copy(item, parents) for item in items]
    if isinstance(value, int):
        return int(value) if value.bit_length() < 64 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return _copy(_contents(value), parents)


def _contents(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if hasattr(type(value), "model_fields"):
        return {name: held for name, held in value if held is not None}
    if names := getattr(type(value), "__struct_fields__", None):  # msgspec
        return {name: getattr(value, name) for name in names}
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "tolist"):
        return value.tolist()
    return str(value)
