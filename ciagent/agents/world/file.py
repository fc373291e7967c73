"""The world file, which lists the recorded calls and results of each tool."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_document import read_json, write_json
from ciagent.core.files.validation import validated

SUFFIX = ".world.json"


class _WorldModel(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)


class Fixture(_WorldModel):
    match: dict[str, Any] = {}
    """The call's arguments. Any other argument must have its default value."""
    response: Any = None
    error: str | None = None
    """The call raises an exception with this message, in place of a response."""
    ignore: list[str] = []
    """Arguments that may have any value."""
    turn: NonNegativeInt | None = None
    """Where it was recorded, counted from 0. It plays no part in matching."""
    notes: str | None = None

    @property
    def compared(self) -> dict[str, Any]:
        return {name: value for name, value in self.match.items() if name not in self.ignore}

    @property
    def call_key(self) -> str:
        return json.dumps(self.compared, sort_keys=True)

    @property
    def result_key(self) -> str:
        return json.dumps([self.response, self.error], sort_keys=True)


def first_conflict(fixtures: list[Fixture]) -> tuple[int, int] | None:
    """The indexes of the first two fixtures that answer the same call differently."""
    places: dict[str, int] = {}
    for place, fixture in enumerate(fixtures):
        earlier = places.setdefault(fixture.call_key, place)
        if earlier != place and fixtures[earlier].result_key != fixture.result_key:
            return earlier, place
    return None


class FrozenTool(_WorldModel):
    sequence: bool = False
    """Each fixture is served once in a conversation, the first that matches first."""
    suggested_ignore: list[str] = []
    """Arguments that look like free text, which a model may word differently. A hint only."""
    fixtures: list[Fixture] = []

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if not self.sequence and (pair := first_conflict(self.fixtures)):
            raise ValueError(
                "fixtures {} and {} answer the same call differently, ".format(*pair)
                + 'which needs "sequence": true'
            )
        return self


class Gap(_WorldModel):
    """A call whose result was not recorded, and which will miss."""

    tool: str
    args: dict[str, Any] = {}
    turn: NonNegativeInt | None = None


class World(_WorldModel):
    """Recorded tool results, served in place of the real tools."""

    json_schema: str | None = Field(default=None, alias="$schema")
    world_schema: Literal[1]
    name: str = ""
    agent: str = ""
    frozen_from: dict[str, Any] | None = None
    mutated_from: dict[str, Any] | None = None
    gaps: list[Gap] = []
    tools: dict[str, FrozenTool] = {}

    def is_mutated(self, tool: str, place: int) -> bool:
        """Whether the mutation that made this world was aimed at this fixture."""
        aim = self.mutated_from or {}
        return tool in (aim.get("tools") or self.tools) and aim.get("fixture") in (None, place)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def read_world(path: Path) -> World:
    document = read_json(path)
    if not isinstance(document, dict) or "world_schema" not in document:
        raise CiagentError(
            "not a world: it has no `world_schema`",
            file=path,
            hint="`ciagent world freeze` writes one.",
        )
    world = validated(World, document, path, "See world.schema.json for the format.")
    world.name = world.name or path.name.removesuffix(SUFFIX)
    return world


def write_world(path: Path, world: World) -> None:
    write_json(path, world.to_json())
