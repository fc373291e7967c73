"""Builds a world from the tool calls of a recorded conversation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ciagent.agents.world.calls import redacted_arguments, shown_arguments
from ciagent.agents.world.file import Fixture, FrozenTool, Gap, World, first_conflict
from ciagent.agents.world.traffic import arguments_of, response_of
from ciagent.core.errors import RefusedError, did_you_mean
from ciagent.core.upstream.conversations import Envelope

_HANDOFF_TOOL = "transfer_to_"


def freeze(
    envelope: Envelope,
    name: str,
    origin: dict[str, Any],
    redact: Callable[[Any], Any],
    tools: Sequence[str] = (),
    *,
    allow_gaps: bool = False,
) -> World:
    """With `tools`, only those are frozen."""
    calls = [
        (place, use)
        for place, turn in enumerate(envelope.recorded_turns())
        for use in turn.tools or ()
        if (use.name in tools if tools else not use.name.startswith(_HANDOFF_TOOL))
    ]
    _check_called(envelope, tools, {use.name for _, use in calls})
    fixtures, gaps = defaultdict(list), []
    for place, use in calls:
        arguments = redacted_arguments(arguments_of(use.arguments), redact)
        if use.result is not None:
            response = redact(response_of(use.result, envelope.turns[place].trace.framework))
            fixtures[use.name].append(Fixture(match=arguments, response=response, turn=place))
        elif use.error:
            fixtures[use.name].append(Fixture(match=arguments, error=redact(use.error), turn=place))
        else:
            gaps.append(Gap(tool=use.name, args=arguments, turn=place))
    if gaps and not (allow_gaps and fixtures):
        raise RefusedError(
            f"no result was recorded for {len(gaps):,} of the {len(calls):,} tool calls, "
            f"such as {gaps[0].tool}({shown_arguments(gaps[0].args)})",
            hint="Add --allow-gaps to freeze the others. A replay of these calls will fail."
            if fixtures
            else "List the tools under `tools` in the spec, and record the conversation again.",
        )
    return World(
        world_schema=1,
        name=name,
        agent=envelope.agent,
        frozen_from=origin | {"envelope_mode": envelope.mode},
        gaps=gaps,
        tools={tool: _frozen(recorded) for tool, recorded in fixtures.items()},
    )


def _check_called(envelope: Envelope, wanted: Sequence[str], found: set[str]) -> None:
    turns = envelope.recorded_turns()
    called = sorted({name for turn in turns for name in turn.tool_names or ()})
    for tool in (tool for tool in wanted if tool not in found):
        hint = did_you_mean(tool, called) or f"It called: {', '.join(called) or 'no tool'}."
        raise RefusedError(f"the agent did not call {tool!r}", hint=hint)
    if not found and any(turn.tools is None for turn in turns):
        raise RefusedError(
            "there is nothing to freeze: tool use was not captured",
            hint="List the tools under `tools` in the spec, and record the conversation again.",
        )
    if not found:
        raise RefusedError("there is nothing to freeze: no tool was called")


def _frozen(fixtures: list[Fixture]) -> FrozenTool:
    fields: dict[str, Any] = {}
    if first_conflict(fixtures):
        fields["sequence"] = True
    else:
        fixtures = list({fixture.call_key: fixture for fixture in fixtures}.values())
    with_spaces = (
        name
        for fixture in fixtures
        for name, value in fixture.match.items()
        if isinstance(value, str) and " " in value.strip()
    )
    if free_text := sorted(set(with_spaces)):
        fields["suggested_ignore"] = free_text
    return FrozenTool(**fields, fixtures=fixtures)
