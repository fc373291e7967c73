"""Reads ArkSim's simulation.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault
from ciagent.core.spec.schema import Scenario
from ciagent.workflows.simulate.arksim.config import read_entries

STOP = "###STOP###"


class _SavedMessage(Struct):
    role: str
    content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _SavedPrompt(Struct):
    variables: dict[str, str | list[str] | None] = {}


class _SavedConversation(Struct):
    conversation_id: str
    scenario_id: str
    conversation_history: list[_SavedMessage]
    simulated_user_prompt: _SavedPrompt = msgspec.field(default_factory=_SavedPrompt)
    error: Fault | None = None
    """Why the conversation ended early. Only ciagent writes this key."""


@dataclass
class ArkSimTurn:
    question: str | None
    answer: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    """None if the file does not record tool calls."""


@dataclass(frozen=True)
class Recorded:
    conversation_id: str
    scenario: Scenario
    """The parts of the scenario that the file records."""
    turns: list[ArkSimTurn]
    fault: Fault | None


def read_simulation(path: Path) -> tuple[str | None, list[Recorded]]:
    """Return the simulation's id and its conversations."""
    document, entries = read_entries(path, "conversations")
    recorded: dict[str, Recorded] = {}
    for number, entry in enumerate(entries, 1):
        try:
            talk = msgspec.convert(entry, _SavedConversation)
            if talk.conversation_id in recorded:
                raise ValueError(f"its id {talk.conversation_id!r} is an earlier one's")
            scenario, turns = _scenario(talk), _turns(talk.conversation_history)
        except (msgspec.ValidationError, ValueError) as error:
            cause = f"conversation {number}: {str(error).splitlines()[0]}"
            raise CiagentError(cause, file=path, hint="Write it with `simulate`.") from None
        recorded[talk.conversation_id] = Recorded(talk.conversation_id, scenario, turns, talk.error)
    own_id = document.get("simulation_id")
    return own_id if isinstance(own_id, str) else None, list(recorded.values())


def _scenario(talk: _SavedConversation) -> Scenario:
    given = talk.simulated_user_prompt.variables
    keys = {"goal": "goal", "persona": "user_profile", "agent_context": "agent_context"}
    fields = {ours: given.get(f"scenario.{theirs}") or None for ours, theirs in keys.items()}
    knowledge = given.get("scenario.knowledge") or []
    return Scenario.model_validate(fields | {"name": talk.scenario_id, "knowledge": knowledge})


def _turns(history: list[_SavedMessage]) -> list[ArkSimTurn]:
    turns: list[ArkSimTurn] = []
    for message in history:
        if message.role in ("simulated_user", "user"):
            turns.append(ArkSimTurn(message.content))
        elif message.role == "assistant":
            if not turns or turns[-1].answer is not None:
                turns.append(ArkSimTurn(None))
            turns[-1].answer, turns[-1].tool_calls = message.content or "", message.tool_calls
    if turns and turns[-1].answer is None and STOP in (turns[-1].question or ""):
        turns.pop()
    return turns
