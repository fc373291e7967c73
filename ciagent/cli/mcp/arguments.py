"""A tool's arguments: their schema, and the command line that they translate to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import click
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ciagent.cli.mcp.tools import POSITIONALS, McpTool
from ciagent.core.errors import CiagentError

_CONSENT = {
    "type": "boolean",
    "default": False,
    "description": "Calls the real agent and models, which costs money. Ask the user first.",
}
_TYPES = {"boolean": "boolean", "integer": "integer", "float": "number"}
# The values of these arguments are ids or file paths.
_MAY_BE_PATHS = ("stage_id", "golden", "source")


@dataclass(frozen=True)
class CommandCall:
    words: list[str]
    paths: list[str]
    is_live: bool
    reads_spec: bool


class Signature:
    def __init__(self, tool: McpTool, root: click.Command) -> None:
        self.tool, command = tool, root
        for word in tool.command.split():
            assert isinstance(command, click.Group)
            command = command.get_command(click.Context(command), word) or command
        options = {flag: option for option in command.params for flag in option.opts}
        names = [*tool.flags.split(), *filter(None, [tool.free_flag])]
        self._parameters = {name: options[_flag(name)] for name in names}
        if tool.positional:
            [argument] = (each for each in command.params if isinstance(each, click.Argument))
            self._parameters[tool.positional] = argument

    @cached_property
    def schema(self) -> dict[str, Any]:
        properties = {name: _schema(each) for name, each in self._parameters.items()}
        if self.tool.positional:
            properties[self.tool.positional]["description"] = POSITIONALS[self.tool.positional]
        if self.tool.free_flag:
            properties[self.tool.free_flag]["description"] += " On unless spending is allowed."
        return {
            "type": "object",
            "properties": properties | ({"allow_live": _CONSENT} if self.tool.may_spend else {}),
            "required": [name for name, each in self._parameters.items() if each.required],
            "additionalProperties": False,
        }

    def call(self, arguments: dict[str, Any]) -> CommandCall:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, parameter in self._parameters.items():
            if _is_list(parameter) and isinstance(given.get(name), str):
                given[name] = [given[name]]
        if error := best_match(Draft202012Validator(self.schema).iter_errors(given)):
            known = ", ".join(self.schema["properties"])
            place = "".join(f"{name}: " for name in list(error.path)[:1])
            raise CiagentError(place + error.message[:300], hint=f"The arguments are: {known}.")
        if "rescore" in given:  # rescoring calls no agent, so only a judge could cost money
            is_live, given["mock"] = given.get("allow_live", False), given.get("mock", False)
        else:
            if self.tool.free_flag and self._allows_spending(given):
                given.setdefault(self.tool.free_flag, False)
            is_live = self._is_live(given)
        flags, last, paths = [], [], []
        for name, parameter in self._parameters.items():
            value = given.get(name, name == self.tool.free_flag)
            for each in value if isinstance(value, list) else [value] * (value is not False):
                if name == self.tool.positional:
                    last.append(str(each))
                else:  # joined, so that a value is never read as a flag
                    flags.append(_flag(name) if each is True else f"{_flag(name)}={each}")
                if isinstance(parameter.type, click.Path) or name in _MAY_BE_PATHS:
                    paths.append(str(each))
        words = [*self.tool.command.split(), *flags, *self.tool.always, "--format=json"]
        return CommandCall(
            words + ["--", *last] * bool(last), paths, is_live, "config" in self._parameters
        )

    def _allows_spending(self, given: dict[str, Any]) -> bool:
        """A caller who allows spending wants the real agent or judge, unless they say otherwise."""
        is_simulation = self.tool.command == "simulate"
        return bool(given.get("allow_live")) or (is_simulation and "max_cost" in given)

    def _is_live(self, given: dict[str, Any]) -> bool:
        free_flag, is_allowed = self.tool.free_flag, given.get("allow_live", False)
        if free_flag is None:
            return bool(is_allowed)
        if given.get(free_flag, True):
            return False
        if self.tool.command == "simulate" and "max_cost" not in given:
            raise CiagentError("a live simulation costs money", hint="Ask the user for a max_cost.")
        if self.tool.command != "simulate" and not is_allowed:
            hint = f"Ask the user, then pass allow_live. Or leave {free_flag} true."
            raise CiagentError("a live run costs money", hint=hint)
        return True


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_list(parameter: click.Parameter) -> bool:
    return parameter.multiple or parameter.nargs == -1


def _schema(parameter: click.Parameter) -> dict[str, Any]:
    one: dict[str, Any] = {"type": _TYPES.get(parameter.type.name.split()[0], "string")}
    if isinstance(parameter.type, click.Choice):
        one["enum"] = [str(choice) for choice in parameter.type.choices]
    schema = {"type": "array", "items": one} if _is_list(parameter) else one
    about = getattr(parameter, "help", None)
    return schema | ({"description": " ".join(about.split())} if about else {})
