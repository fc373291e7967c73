"""Between a Python call and a fixture: its arguments as data, and the response as its type."""

import ast
import copy
import inspect
import json
import textwrap
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from ciagent.agents.world.file import Fixture
from ciagent.agents.world.tool import WorldTool
from ciagent.core.snapshot import snapshot

LONE_ARGUMENT = "input"
"""What a trace calls an argument whose name it does not know."""
BY_POSITION = "*args"
# What frameworks hand to a tool beside the model's arguments.
_CONTEXTS = ("RunContext", "ToolContext", "ToolRuntime", "RunnableConfig", "CallbackManager")
_MAKE_TEXT = ("str", "dumps", "model_dump_json", "to_json")
_LONGEST_VALUE = 120
_ABSENT = object()


@dataclass(frozen=True)
class WorldCall:
    tool: WorldTool
    arguments: dict[str, Any]
    """In the order of the parameters, with their defaults filled in."""
    defaults: dict[str, Any]
    redact: Callable[[Any], Any]

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The arguments that do not have their default value."""
        return {
            name: value
            for name, value in self.arguments.items()
            if not _equal(self.defaults.get(name, _ABSENT), value)
        }

    @cached_property
    def _redacted(self) -> dict[str, Any]:
        return redacted_arguments(self.arguments, self.redact)

    def differences(self, fixture: Fixture) -> list[str]:
        """The arguments that keep `fixture` from answering."""
        wanted = self._named(fixture.match)
        return [
            name
            for name in dict.fromkeys([*wanted, *self.chosen])
            if name not in fixture.ignore
            and name not in self.tool.ignore
            and not any(
                _equal(wanted.get(name, _ABSENT), given.get(name, _ABSENT))
                for given in (self.arguments, self._redacted)
            )
        ]

    def distance(self, fixture: Fixture) -> tuple[int, float]:
        texts = shown_arguments(self.chosen), shown_arguments(fixture.match)
        return len(self.differences(fixture)), -SequenceMatcher(None, *texts).ratio()

    def _named(self, match: dict[str, Any]) -> dict[str, Any]:
        """`match` under this function's parameter names, where the trace had others."""
        names = list(self.arguments)
        if isinstance(listed := match.get(BY_POSITION), list) and len(listed) <= len(names):
            rest = {name: value for name, value in match.items() if name != BY_POSITION}
            return dict(zip(names, listed, strict=False)) | rest
        if not match or not names or match.keys() & set(names):
            return match
        if match.keys() == {LONE_ARGUMENT}:
            return {names[0]: match[LONE_ARGUMENT]}
        # A tool whose one parameter is a model is called with that model's fields.
        is_model = len(names) == 1 and isinstance(self.arguments[names[0]], dict)
        return {names[0]: match} if is_model else match

    def __str__(self) -> str:
        arguments = {name: self._redacted[name] for name in self.chosen}
        return f"{self.tool.name}({shown_arguments(arguments)})"


def call_of(
    tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any], redact: Callable[[Any], Any]
) -> WorldCall:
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
    return WorldCall(tool, arguments, defaults, redact)


def _is_context(value: object) -> bool:
    """Of a value, or of a parameter's type."""
    named = getattr(value, "__name__", None) or type(value).__name__
    return isinstance(named, str) and named.startswith(_CONTEXTS)


def _equal(recorded: Any, given: Any) -> bool:
    if isinstance(recorded, dict) and isinstance(given, dict):
        return all(_equal(recorded.get(key), given.get(key)) for key in recorded | given)
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_equal, recorded, given))
    if isinstance(recorded, str) != isinstance(given, str):  # scalars also match as text
        text, other = (recorded, given) if isinstance(recorded, str) else (given, recorded)
        return isinstance(other, int | float) and text in (str(other), json.dumps(other))
    alike = isinstance(recorded, bool) == isinstance(given, bool)
    return recorded is not _ABSENT and alike and bool(recorded == given)


def redacted_arguments(arguments: dict[str, Any], redact: Callable[[Any], Any]) -> dict[str, Any]:
    """A name such as `api_key` tells that its value is secret, and itself stays as it is."""
    return {name: redact({name: value}).popitem()[1] for name, value in arguments.items()}


def shown_arguments(arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"

    return ", ".join(f"{name}={shown(value)}" for name, value in arguments.items())


def as_returned(tool: WorldTool, response: Any) -> Any:
    """A copy of `response` in the type that the function declares, which JSON has lost."""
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
        return TypeAdapter(declared).validate_python(response)
    return response


def _declared(function: Callable[..., Any]) -> Any:
    if "return" not in function.__annotations__:
        return str if _returns_text(function) else Any
    # Only the return type is resolved: a parameter's may be imported for type checkers alone.
    holder = type("Holder", (), {"__annotations__": {"it": function.__annotations__["return"]}})
    return get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}))["it"]


@lru_cache(256)
def _returns_text(function: Callable[..., Any]) -> bool:
    """A trace looks the same whether a tool or its caller made JSON text, but the source tells."""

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
