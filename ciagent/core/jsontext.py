"""JSON as exporters really write it."""

import json
import re
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode
json_bytes = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_ENCODINGS = 3
_OPENINGS = frozenset('{[" \t\r\n')


def parse_json(text: str | bytes) -> Any:
    """Also reads NaN, raw control characters and half an emoji. Raises ValueError."""
    try:
        return _decode(text)
    except (msgspec.MsgspecError, UnicodeEncodeError):
        tolerated = json.loads(text if isinstance(text, str) else text.decode(), strict=False)
        mended = _LONE_SURROGATE.sub("\ufffd", json.dumps(tolerated, ensure_ascii=False))
        return json.loads(mended, parse_constant=lambda _: None)


def decoded(value: Any) -> Any:
    """`value`, with JSON held in a string (once or twice over) decoded. Other text stays."""
    # Most values are no JSON text, and this is called on nearly all of them.
    if not isinstance(value, str) or value[:1] not in _OPENINGS:
        return value
    for _ in range(_MOST_ENCODINGS):
        if not value[:8].lstrip().startswith(("{", "[", '"')):
            break
        try:
            value = parse_json(value)
        except (ValueError, RecursionError):
            break
        if not isinstance(value, str):
            break
    return value


def json_text(value: Any) -> str:
    return json_bytes(value).decode()
