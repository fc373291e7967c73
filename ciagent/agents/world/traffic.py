"""A tool call as the function saw it, without what frameworks wrap around it in a trace."""

import ast
from contextlib import suppress
from typing import Any

from ciagent.agents.world.calls import BY_POSITION, LONE_ARGUMENT
from ciagent.core.jsontext import decoded
from ciagent.core.snapshot import snapshot
from ciagent.core.upstream.traces import named_arguments

_LONGEST_LITERAL = 100_000


def arguments_of(recorded: Any) -> dict[str, Any]:
    arguments = named_arguments(recorded)
    if isinstance(arguments.get("kwargs"), dict) and isinstance(arguments.get("args"), list):
        listed = {BY_POSITION: arguments["args"]} if arguments["args"] else {}
        return listed | dict(arguments["kwargs"])
    if "input_str" in arguments:  # OpenLLMetry's record of a LangChain tool
        return arguments_of(arguments.get("inputs") or arguments["input_str"])
    if "tool_string" in arguments:  # CrewAI
        inner = _literal(str(arguments.get("calling")).partition(" arguments=")[2])
    else:
        inner = _literal(arguments[LONE_ARGUMENT]) if arguments.keys() == {LONE_ARGUMENT} else None
    return inner if isinstance(inner, dict) else arguments


def response_of(recorded: Any, source: str) -> Any:
    """`source` is the importer's name."""
    if source == "langsmith" and isinstance(recorded, dict) and recorded.keys() == {"output"}:
        recorded = recorded["output"]
    if isinstance(recorded, dict):  # LangChain's ToolMessage, in its several spellings
        for message in (recorded, *map(recorded.get, ("kwargs", "data", "output"))):
            if isinstance(message, dict) and {"content", "tool_call_id"} <= message.keys():
                return _literal(message["content"])
    return _literal(recorded)


def _literal(value: Any) -> Any:
    """Text that is the JSON or the `repr` of a list or a dict, as that value."""
    value = decoded(value)
    if isinstance(value, str) and value.startswith(("{'", "[{'", "['")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(value) <= _LONGEST_LITERAL:
                return snapshot(ast.literal_eval(value))
    return value
