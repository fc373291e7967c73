"""Decides which fixtures of a world match a tool call."""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from ciagent.agents.world.calls import (
    ABSENT,
    BY_POSITION,
    LONE_ARGUMENT,
    WorldCall,
    are_equal,
    redacted_arguments,
    shown_arguments,
)
from ciagent.agents.world.file import Fixture

Redact = Callable[[Any], Any]


class FixtureMatcher:
    """Compares one call with fixtures, which may have been redacted."""

    def __init__(self, call: WorldCall, redact: Redact) -> None:
        self.call, self._redact = call, redact

    @cached_property
    def _redacted(self) -> dict[str, Any]:
        return redacted_arguments(self.call.arguments, self._redact)

    def differences(self, fixture: Fixture) -> list[str]:
        """The names of the arguments that keep `fixture` from matching."""
        wanted = self._with_parameter_names(fixture.match)
        return [
            name
            for name in dict.fromkeys([*wanted, *self.call.chosen])
            if name not in fixture.ignore
            and name not in self.call.ignore
            and not any(
                are_equal(wanted.get(name, ABSENT), given.get(name, ABSENT))
                for given in (self.call.arguments, self._redacted)
            )
        ]

    def distance(self, fixture: Fixture) -> tuple[int, float]:
        texts = shown_arguments(self.call.chosen), shown_arguments(fixture.match)
        return len(self.differences(fixture)), -SequenceMatcher(None, *texts).ratio()

    def shown_call(self) -> str:
        arguments = {name: self._redacted[name] for name in self.call.chosen}
        return f"{self.call.tool}({shown_arguments(arguments)})"

    def _with_parameter_names(self, match: dict[str, Any]) -> dict[str, Any]:
        """Renames the arguments of a fixture whose trace did not have the parameters' names."""
        names = list(self.call.arguments)
        if isinstance(listed := match.get(BY_POSITION), list) and len(listed) <= len(names):
            rest = {name: value for name, value in match.items() if name != BY_POSITION}
            return dict(zip(names, listed, strict=False)) | rest
        if not match or not names or match.keys() & set(names):
            return match
        if match.keys() == {LONE_ARGUMENT}:
            return {names[0]: match[LONE_ARGUMENT]}
        # A tool whose only parameter is a pydantic model is called with that model's fields.
        is_model = len(names) == 1 and isinstance(self.call.arguments[names[0]], dict)
        return {names[0]: match} if is_model else match
