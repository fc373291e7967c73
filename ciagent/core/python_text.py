"""Reads a list or a dict that a framework turned into text with Python's `str`."""

import ast
from contextlib import suppress
from typing import Any

from ciagent.core.jsontext import decoded
from ciagent.core.snapshot import snapshot

_MAX_LENGTH = 1_000_000
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def decoded_literal(value: Any) -> Any:
    """If `value` is the JSON or the `repr` of a list or a dict, returns that list or dict."""
    value = decoded(value)
    if _may_be_repr(value, ("{'", "[{'", "['", '["')):
        with suppress(*_UNREADABLE):
            return snapshot(ast.literal_eval(value))
    return value


def decoded_list(value: Any) -> Any:
    """Like `decoded_literal`, and also splits the `repr` of a list of tuples or of objects."""
    value = decoded_literal(value)
    if _may_be_repr(value, ("[",)):
        with suppress(*_UNREADABLE):
            found = ast.parse(value, mode="eval").body
            # Prose in brackets, such as "[error]", is valid Python too.
            kinds = (ast.Call, ast.Tuple, ast.Dict, ast.List)
            if isinstance(found, ast.List) and all(isinstance(it, kinds) for it in found.elts):
                return [ast.unparse(item) for item in found.elts]
    return value


def _may_be_repr(value: Any, openings: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value.startswith(openings) and len(value) <= _MAX_LENGTH
