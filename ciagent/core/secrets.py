"""Removes API keys and passwords from text. Servers and exceptions often quote them."""

import json
import os
import re
from collections.abc import Callable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?$", re.IGNORECASE)
# Shorter values are placeholders such as "none", and hiding them would garble ordinary words.
_MIN_SECRET_LENGTH = 8
_KEY_SHAPES = re.compile(r"\b(?:sk-[\w*-]{16,}|AIza[\w-]{30,})|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
_HIDDEN = "[hidden]"
# A stricter test for agents' answers, where CACHE_KEY=production must not count as a secret.
_SURELY_SECRET = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}|(?=.*[a-z])(?=.*-)\S{20,}|\w{32,}")
_MARK = re.compile(r"\[hidden \$(\w+)\]")
# A password, and the signature of a presigned link.
_URL_PASSWORD = re.compile(r"(://[^/@:\s]*):[^/\s]*@")
_URL_QUERY = re.compile(r"\?[^\s'\"]*=[^\s'\"]*")


def without_secrets(text: str) -> str:
    """`text` without the environment's keys, anything shaped like a key, or a URL's password."""
    for name in filter(_SECRET_NAME.search, os.environ):
        secret = os.environ[name].strip()
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, _HIDDEN)
    return _KEY_SHAPES.sub(_HIDDEN, text)


def without_url_secrets(text: str) -> str:
    """A URL, or a message that quotes one, without the URL's password and query string."""
    return _URL_QUERY.sub("", _URL_PASSWORD.sub(r"\1@", text)) if "://" in text else text


def key_marker() -> Callable[[bytes], bytes]:
    """Returns a function that replaces the environment's keys in JSON text with a marker."""
    marks = {
        json.dumps(secret, ensure_ascii=False)[1:-1].encode(errors="replace"): name
        for name in filter(_SECRET_NAME.search, os.environ)
        if name.isidentifier() and _SURELY_SECRET.fullmatch(secret := os.environ[name].strip())
    }

    def mark(text: bytes) -> bytes:
        for secret, name in marks.items():
            text = text.replace(secret, f"[hidden ${name}]".encode())
        return text

    return mark


def marked_keys(text: str) -> list[str]:
    """The names of the variables whose values `key_marker` replaced in `text`."""
    return list(dict.fromkeys(_MARK.findall(text)))
