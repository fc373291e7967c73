"""Reads a recorded tool call's arguments and result, without the framework's wrapping."""

from typing import Any

from ciagent.agents.world.calls import BY_POSITION, LONE_ARGUMENT
from ciagent.core.python_text import decoded_literal
from ciagent.core.upstream.traces import named_arguments


def arguments_of(recorded: Any) -> dict[str, Any]:
    arguments = named_arguments(recorded)
    if isinstance(arguments.get("kwargs"), dict) and isinstance(arguments.get("args"), list):
        listed = {BY_POSITION: arguments["args"]} if arguments["args"] else {}
        return listed | dict(arguments["kwargs"])
    if "input_str" in arguments:  # OpenLLMetry's record of a LangChain tool
        return arguments_of(arguments.get("inputs") or arguments["input_str"])
    if "tool_string" in arguments:  # CrewAI
        inner = decoded_literal(str(arguments.get("calling")).partition(" arguments=")[2])
    else:
        inner = (
            decoded_literal(arguments[LONE_ARGUMENT])
            if arguments.keys() == {LONE_ARGUMENT}
            else None
        )
    return inner if isinstance(inner, dict) else arguments


def response_of(recorded: Any, source: str) -> Any:
    """`source` is the importer's name."""
    if source == "langsmith" and isinstance(recorded, dict) and recorded.keys() == {"output"}:
        recorded = recorded["output"]
    if isinstance(recorded, dict):  # LangChain's ToolMessage, in its several spellings
        for message in (recorded, *map(recorded.get, ("kwargs", "data", "output"))):
            if isinstance(message, dict) and {"content", "tool_call_id"} <= message.keys():
                return decoded_literal(message["content"])
    return decoded_literal(recorded)
