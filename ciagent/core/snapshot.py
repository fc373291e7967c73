"""Live objects of the user's program as plain JSON data, which no later change can reach."""

import dataclasses
import math
import re
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from typing import Any

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_DEEPEST = 60


def sound_text(text: str) -> str:
    """A plain `str` that can be written as UTF-8."""
    text = str.__str__(text)
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def snapshot(value: object) -> Any:
    """Never raises, and never consumes an iterator."""
    return _copy(value, ())


def _copy(value: Any, holders: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return sound_text(value)
    if id(value) in holders or len(holders) > _DEEPEST:
        return "..."
    try:
        return _copy_other(value, (*holders, id(value)))
    except Exception:  # the user's own `__str__`, or a dict that another thread is changing
        return f"<{type(value).__name__}>"


def _copy_other(value: Any, holders: tuple[int, ...]) -> Any:
    if isinstance(value, Mapping):
        return {sound_text(str(key)): _copy(held, holders) for key, held in list(value.items())}
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_copy(item, holders) for item in items]
    if isinstance(value, int):
        return int(value) if value.bit_length() < 64 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return _copy(_contents(value), holders)


def _contents(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if hasattr(type(value), "model_fields"):
        return {name: held for name, held in value if held is not None}
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "tolist"):
        return value.tolist()
    return str(value)
