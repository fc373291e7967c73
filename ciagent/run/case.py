"""What the runner is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ciagent.agents.base import Agent, Message
from ciagent.core.outcome import Fault
from ciagent.core.spec.schema import Layers, SpanAssertion
from ciagent.core.turn import Turn


class User(Protocol):
    @property
    def ending(self) -> str:
        """The `ended_by` value of a conversation in which this user has nothing more to say."""

    async def say(self, history: Sequence[Message], run: int) -> str | Fault | None:
        """The next message, or None to end. One user serves many conversations at once."""


@dataclass(frozen=True)
class Script:
    lines: Sequence[str]
    ending: str = "scripted-turns-exhausted"

    async def say(self, history: Sequence[Message], run: int) -> str | None:
        said = sum(message.role == "user" for message in history)
        return self.lines[said] if said < len(self.lines) else None


@dataclass(frozen=True, kw_only=True)
class Case:
    case_id: str
    title: str
    user: User
    agent: Agent | None = None
    """None for a case whose attempts are stored already."""
    system: str | None = None
    """Sent to the agent before the user's first message."""
    max_turns: int | None = None
    stop_tool: str | None = None

    per_turn: Layers | None = None
    outcome: Layers | None = None
    """The checks of the last turn. The next three fields also apply only to that turn."""
    span_assertions: Sequence[SpanAssertion] = ()
    reference: str | None = None
    baseline: Turn | None = None

    xfail: bool = False
    """It holds a known bug, so its failure does not fail the run."""
    tags: Sequence[str] = ()
    definition: Mapping[str, Any] = field(default_factory=dict)
    """The query or scenario as JSON data, which is stored with the run."""

    @property
    def forbidden_tools(self) -> list[str]:
        paths = (layers.path for layers in (self.outcome, self.per_turn) if layers)
        return [tool for path in paths if path for tool in path.forbidden_tools]

    @property
    def retriever(self) -> str | None:
        blocks = (layers.retrieval for layers in (self.outcome, self.per_turn) if layers)
        return next((block.tool for block in blocks if block), None)
