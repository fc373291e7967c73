"""Reads ids, attribute values, events and statuses in each container's spelling."""

import base64
import binascii
import re
from typing import Any

from ciagent.ingest.plugin.fields import first, mapping, microseconds, text

TRACE_ID_DIGITS, SPAN_ID_DIGITS = 32, 16
_is_hex = re.compile(r"[0-9a-f]+").fullmatch
_STANDARD_BASE64 = str.maketrans("-_", "+/")


def hex_id(value: Any, digits: int) -> str | None:
    """Returns lower-case hex of full length. An id in an unknown spelling is unchanged."""
    if not value:
        return None
    if isinstance(value, int):
        return f"{value % 16**digits:0{digits}x}"
    spelled: str = value
    if len(value) != digits or not _is_hex(value):
        spelled = _respelled(value, digits)
    return spelled if spelled.strip("0") else None


def _respelled(value: str, digits: int) -> str:
    bare = value.lower().removeprefix("0x")
    if _is_hex(bare) and len(bare) <= digits:  # Jaeger and Tempo drop leading zeros
        return bare.zfill(digits)
    if value.isdecimal() and int(value) < 16**digits:
        return f"{int(value):0{digits}x}"
    try:
        packed = base64.b64decode(value.rstrip("=").translate(_STANDARD_BASE64) + "==")
    except (binascii.Error, ValueError):
        return value
    is_base64 = len(packed) * 2 == digits and len(value.rstrip("=")) == -(-digits * 2 // 3)
    return packed.hex() if is_base64 else value


def attributes(pairs: Any) -> dict[str, Any]:
    """Reads OTLP's list of keys and values, or a plain object."""
    if not isinstance(pairs, list):
        return mapping(pairs)
    found = {}
    for pair in pairs:
        value = pair.get("value")
        if not isinstance(value, dict):
            found[pair["key"]] = value
        elif "stringValue" in value:
            found[pair["key"]] = value["stringValue"]
        elif "intValue" in value:
            found[pair["key"]] = int(value["intValue"])
        else:
            found[pair["key"]] = any_value(value)
    return found


def any_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for name, held in value.items():
        if name in ("intValue", "int_value"):
            return int(held)
        if name in ("arrayValue", "array_value"):
            return [any_value(item) for item in held.get("values") or ()]
        if name in ("kvlistValue", "kvlist_value"):
            return attributes(held.get("values") or [])
        if name.endswith(("Value", "_value")):
            return held
    return value or None


def events(listed: Any) -> list[dict[str, Any]] | None:
    if not listed:
        return None
    return [
        {
            "name": text(first(event, "name", "event_name")),
            "time_us": microseconds(
                first(event, "timeUnixNano", "time_unix_nano", "timestamp", "time")
            ),
            "attributes": attributes(event.get("attributes")),
        }
        for event in listed
    ]


def failure(status: Any) -> str | None:
    """Returns the message of an error status, and None for any other status."""
    if not status:
        return None
    code = (
        first(status, "code", "status_code", "statusCode") if isinstance(status, dict) else status
    )
    if code not in (2, "2") and not str(code).upper().endswith("ERROR"):
        return None
    return text(first(mapping(status), "message", "description")) or "error"
