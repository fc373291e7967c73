"""Converts a tool call's arguments to JSON data, and a recorded response to the tool's type."""

import ast
import copy
import inspect
import json
import textwrap
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import lru_cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from ciagent.agents.world.tool import WorldTool
from ciagent.core.snapshot import snapshot

LONE_ARGUMENT = "input"
"""The name that a trace gives to an argument whose real name it does not know."""
BY_POSITION = "*args"
# The types of the objects that frameworks pass to a tool beside the model's arguments.
_CONTEXTS = ("RunContext", "ToolContext", "ToolRuntime", "RunnableConfig", "CallbackManager")
_MAKE_TEXT = ("str", "dumps", "model_dump_json", "to_json")
_MAX_SHOWN_LENGTH = 120
ABSENT = object()


@dataclass(frozen=True)
class WorldCall:
    tool: str
    ignore: list[str]
    """The parameters that the model does not fill."""
    arguments: dict[str, Any]
    """In the order of the parameters, with their defaults filled in."""
    defaults: dict[str, Any]

    @property
    def chosen(self) -> dict[str, Any]:
        """The arguments that do not have their default value."""
        return {
            name: value
            for name, value in self.arguments.items()
            if not are_equal(self.defaults.get(name, ABSENT), value)
        }


@dataclass(frozen=True)
class WorldAnswer:
    """What a call is to return or raise."""

    response: Any = None
    error: str | None = None
    miss: str | None = None
    use_real_tool: bool = False


def call_of(tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> WorldCall:
    """Raises `TypeError` for arguments that the real function would not take."""
    signature = inspect.signature(tool.function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    arguments: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        if name in ("self", "cls", *tool.ignore) or _is_context(value):
            continue
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= snapshot(value)
            continue
        arguments[name] = snapshot(value)
        if parameter.kind is parameter.VAR_POSITIONAL:
            defaults[name] = []
        elif _is_context(parameter.annotation):
            del arguments[name]
        elif parameter.default is not parameter.empty:
            defaults[name] = snapshot(parameter.default)
    return WorldCall(tool.name, list(tool.ignore), arguments, defaults)


def _is_context(value: object) -> bool:
    """`value` is an argument, or a parameter's annotation."""
    named = getattr(value, "__name__", None) or type(value).__name__
    return isinstance(named, str) and named.startswith(_CONTEXTS)


def are_equal(recorded: Any, given: Any) -> bool:
    if isinstance(recorded, dict) and isinstance(given, dict):
        return all(are_equal(recorded.get(key), given.get(key)) for key in recorded | given)
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(are_equal, recorded, given))
    if isinstance(recorded, str) != isinstance(given, str):  # scalars also match as text
        text, other = (recorded, given) if isinstance(recorded, str) else (given, recorded)
        return isinstance(other, int | float) and text in (str(other), json.dumps(other))
    alike = isinstance(recorded, bool) == isinstance(given, bool)
    return recorded is not ABSENT and alike and bool(recorded == given)


def redacted_arguments(arguments: dict[str, Any], redact: Callable[[Any], Any]) -> dict[str, Any]:
    """Redacts the values. A name such as `api_key` marks its value as secret, and is kept."""
    return {name: redact({name: value}).popitem()[1] for name, value in arguments.items()}


def shown_arguments(arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _MAX_SHOWN_LENGTH else text[:_MAX_SHOWN_LENGTH] + "…"

    return ", ".join(f"{name}={shown(value)}" for name, value in arguments.items())


def as_returned(tool: WorldTool, response: Any) -> Any:
    """Returns a copy of `response`, converted to the type that the function declares."""
    response = copy.deepcopy(response)
    pieces = response if isinstance(response, list) else [response]
    if inspect.isasyncgenfunction(tool.function):
        return _one_by_one(pieces)
    if inspect.isgeneratorfunction(tool.function):
        return iter(pieces)
    with suppress(Exception):  # an annotation that cannot be resolved, or that does not fit
        declared = _declared(tool.function)
        if declared in (str, str | None) and not isinstance(response, str | None):
            return json.dumps(response, ensure_ascii=False)
        return _converted(response, declared)
    return response


def _converted(value: Any, declared: Any) -> Any:
    try:
        from pydantic import TypeAdapter
    except ImportError:  # the agent's environment has no pydantic 2
        return _with_dataclasses(value, declared)
    return TypeAdapter(declared).validate_python(value)


def _with_dataclasses(value: Any, declared: Any) -> Any:
    """Rebuilds the dataclasses in `value`, also inside lists, dicts and optional types."""
    inner = [each for each in get_args(declared) if each not in (type(None), ...)]
    if get_origin(declared) in (Union, UnionType):
        return _with_dataclasses(value, inner[0]) if len(inner) == 1 else value
    if isinstance(value, dict) and isinstance(declared, type) and is_dataclass(declared):
        types = get_type_hints(declared)
        return declared(**{key: _with_dataclasses(held, types[key]) for key, held in value.items()})
    if isinstance(value, dict) and inner:
        return {key: _with_dataclasses(held, inner[-1]) for key, held in value.items()}
    if isinstance(value, list) and len(inner) == 1:
        return [_with_dataclasses(item, inner[0]) for item in value]
    return value


def _declared(function: Callable[..., Any]) -> Any:
    if "return" not in function.__annotations__:
        return str if _returns_text(function) else Any
    # Only the return type is resolved: a parameter's may be imported for type checkers alone.
    holder = type("Holder", (), {"__annotations__": {"it": function.__annotations__["return"]}})
    return get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}))["it"]


@lru_cache(256)
def _returns_text(function: Callable[..., Any]) -> bool:
    """Whether every `return` in the source plainly makes text. A trace cannot show that."""

    def is_text(value: ast.expr | None) -> bool:
        if isinstance(value, ast.Call):
            return ast.unparse(value.func).rpartition(".")[2] in _MAKE_TEXT
        is_literal = isinstance(value, ast.Constant) and isinstance(value.value, str)
        return is_literal or isinstance(value, ast.JoinedStr)

    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))
    returned = [node.value for node in nodes if isinstance(node, ast.Return)]
    return bool(returned) and all(map(is_text, returned))


async def _one_by_one(pieces: list[Any]) -> AsyncIterator[Any]:
    for piece in pieces:
        yield piece
