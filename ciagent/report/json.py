"""Reports as JSON."""

import msgspec


def to_json_text(document: object) -> str:
    """Strict JSON: a NaN or an infinity becomes null."""
    encoded = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(document)
    return msgspec.json.format(encoded, indent=2).decode() + "\n"
