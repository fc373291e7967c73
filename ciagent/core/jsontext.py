"""Reads and writes JSON, including the invalid JSON that some exporters write."""

import json
import re
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode
json_bytes = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_ENCODINGS = 3
_FIRST_CHARACTERS = frozenset('{[" \t\r\n')


def parse_json(text: str | bytes) -> Any:
    """Also accepts NaN, raw control characters and lone surrogates. Raises ValueError."""
    try:
        return _decode(text)
    except (msgspec.MsgspecError, UnicodeEncodeError):
        tolerated = json.loads(text if isinstance(text, str) else text.decode(), strict=False)
        repaired = _LONE_SURROGATE.sub("\ufffd", json.dumps(tolerated, ensure_ascii=False))
        return json.loads(repaired, parse_constant=lambda _: None)


def decoded(value: Any) -> Any:
    """Decodes JSON text, even if it was encoded several times. Other values are unchanged."""
    encodings = 0
    while isinstance(value, str) and value[:1] in _FIRST_CHARACTERS and encodings < _MAX_ENCODINGS:
        if value[0].isspace() and not value[:8].lstrip().startswith(("{", "[", '"')):
            break
        try:
            value = parse_json(value)
        except (ValueError, RecursionError):
            break
        encodings += 1
    return value


def json_text(value: Any) -> str:
    return json_bytes(value).decode()
