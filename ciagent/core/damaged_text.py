"""Recognises what exporters leave in place of a message: markers, cut-off JSON and Python reprs."""

import ast
import re
import warnings
from typing import Any

import msgspec

_MAX_MARKER_LENGTH = 200
_MAX_REPR_LENGTH = 2_000_000

_WHOLE_MARKER = re.compile(
    r"""(?:[<\[(]|__)[^<>\[\]\n]*?
        (?<![a-z])(?:truncated|redacted|omitted|elided|scrubbed|too\ large|serializable|generator)
        (?![a-z]|_[a-z])[^<>\[\]\n]*(?:[>\])]|__)
      | <.*\ at\ 0x[0-9a-f]+> | \[object\ \w+\]""",
    re.IGNORECASE | re.VERBOSE,
)
_ENDS_TRUNCATED = re.compile(
    r"""(?:[<\[][^<>\[\]\n]*truncated[^<>\[\]\n]*[>\]]
         | (?:\.\.\.|…)\s*(?:\([^()\n]*truncated[^()\n]*\)|truncated))[.…\s]*$""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_START = re.compile(r'(?:\[\s*)*\{\s*"|\[\s*\[\s*"|"\[*\{\\"')
_REPR_START = re.compile(
    r"[\[(]*(?:\{'[\w.]+': |[A-Z]\w*\(\s*\w+=|\w+=(?:['\"\[{<]|None|[A-Z]\w*\())"
)
_MESSAGE_FIELD = re.compile(r"\b(?:(?:page_)?content=|role=|parts=\[)|'(?:role|content)': ")
_REPR_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)
      | <[^<>']*(?P<enum_value>'[^'<>]*')?[^<>]*+>
      | (?<=[^,(\s])(?P<gap>\ )(?=\w+=)""",
    re.VERBOSE,
)


def is_placeholder(text: str) -> bool:
    """Whether the text is an exporter's marker for left-out content, or ends with such a marker."""
    tail = text[-_MAX_MARKER_LENGTH:]
    if "runcated" in tail or "RUNCATED" in tail:
        if _ENDS_TRUNCATED.search(tail):
            return True
    elif text[:1] not in "<[(_":
        return False
    return len(text) <= _MAX_MARKER_LENGTH and bool(_WHOLE_MARKER.fullmatch(text.strip()))


def is_cut_off_json(text: str) -> bool:
    """Whether the text starts as JSON objects, and ends before they are closed."""
    if not _JSON_START.match(text):
        return False
    try:
        msgspec.json.decode(text.rstrip(".…\\").encode(errors="replace"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return "truncated" in str(error)
    except RecursionError:
        pass
    return False


def is_message_repr(text: str) -> bool:
    """Whether the text starts like Python's `repr` or `str` of messages or documents."""
    return bool(_REPR_START.match(text) and _MESSAGE_FIELD.search(text))


def parse_repr(text: str) -> Any:
    """Returns the data in a Python repr, or None if the text is not one. Nothing is executed.

    `AIMessage(content='Hi')` gives `{"type": "AIMessage", "content": "Hi"}`. pydantic's `str`
    form, `content='Hi' id='1'`, is read too.
    """
    if len(text) > _MAX_REPR_LENGTH or not _REPR_START.match(text):
        return None
    source = _REPR_TOKEN.sub(_as_python, text)
    if re.match(r"\w+=", source):
        source = f"dict({source})"
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown escape sequences
            return _data(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _as_python(token: re.Match[str]) -> str:
    return ", " if token["gap"] else token["string"] or token["enum_value"] or "None"


def _data(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() as text):
            return text.encode(errors="replace").decode()  # an escape can spell half an emoji
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_data(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_data(k)): _data(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.Call(func=ast.Name(id=name), keywords=keywords) if keywords:
            fields = {keyword.arg: _data(keyword.value) for keyword in keywords if keyword.arg}
            return {"type": name, **fields} if name.endswith(("Message", "Chunk")) else fields
    return None
