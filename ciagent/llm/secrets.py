"""Keeping keys out of what is stored and shown. Servers and exceptions like to quote them."""

import os
import re

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?$", re.IGNORECASE)
# Shorter values are placeholders such as "none", and hiding them would garble ordinary words.
_SHORTEST_SECRET = 8
_KEY_SHAPES = re.compile(r"\b(?:sk-[\w*-]{16,}|AIza[\w-]{30,})|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
_HIDDEN = "[hidden]"


def without_secrets(text: str) -> str:
    """`text` without the environment's keys, anything shaped like a key, or a URL's password."""
    for name in filter(_SECRET_NAME.search, os.environ):
        secret = os.environ[name].strip()
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return _KEY_SHAPES.sub(_HIDDEN, text)
