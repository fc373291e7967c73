"""Wraps the agent for a replay: serves its tools from a world, and redacts its answers."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ciagent.agents.base import Agent, AgentReply, Message, Respond
from ciagent.agents.child import HostedAgent
from ciagent.agents.local import LocalAgent
from ciagent.agents.world.file import World
from ciagent.agents.world.playback import Playback
from ciagent.agents.world.tool import WorldMiss
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault, FaultKind
from ciagent.run.conversation import tools_of
from ciagent.workflows.regressions.redaction import Redaction

_WRAP_IT = "List it under `tools` in the spec, give it @world_tool, or remove it from the world"


@dataclass(frozen=True)
class WorldAgent:
    """Use it inside `playback.guarded`. Without a world, its tools are the real ones."""

    agent: Agent
    world: World | None
    redaction: Redaction
    refusals: Callable[[], list[str]]
    served: set[tuple[str, int]]
    """Collects the fixtures that its conversations are served."""

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        playback = Playback(self.world, self.redaction)
        playback.served = self.served
        refused_before = len(self.refusals())
        used_before: dict[int, set[tuple[str, int]]] = {}

        def missed() -> str | None:
            in_children = (
                f"{tool} was called in a child process, which a frozen world cannot serve"
                for tool in self.refusals()[refused_before:]
            )
            misses = list(dict.fromkeys([*playback.misses, *in_children]))
            more = f" (and {len(misses) - 1:,} more)" if len(misses) > 1 else ""
            return misses[0] + more if misses else None

        async def respond(messages: Sequence[Message]) -> AgentReply:
            # A turn that is retried after an outage starts again at the same place in sequences.
            playback.used = set(used_before.setdefault(len(messages), playback.used))
            reply = await inner(messages)
            used = {tool for span in reply.spans for tool in tools_of(span) if tool}
            frozen = self.world.tools.keys() if self.world else set()
            for tool in sorted((used & frozen) - set(reply.wrapped_tools)):
                playback.miss(f"{tool} is not wrapped, so the world did not serve it. {_WRAP_IT}")
            if message := missed():
                reply.fault = Fault(FaultKind.WORLD_MISS, message)
            return reply

        with playback.open(), playback.active():
            try:
                async with self.agent.conversation(conversation_id, run) as inner:
                    yield respond
            except Exception:
                if not missed():
                    raise
            if message := missed():  # while the agent started or closed, or before it hung
                raise WorldMiss(message)


def unservable_tools(agent: Agent, world: World, folder: Path) -> dict[str, str | None]:
    """The world's tools that the loaded agent does not let ciagent wrap, under either Python.

    Each has the file in `folder` that defines it. Where that is None, the agent may still import
    a wrapped tool later.
    """
    if isinstance(agent, LocalAgent | HostedAgent):
        return agent.unwrapped_tools(list(world.tools), folder.resolve())
    return dict.fromkeys(world.tools)


def refuse_unwrapped_tools(agent: Agent, world: World, folder: Path) -> None:
    """Stops a replay before it starts, if the agent's modules show that a real tool would run."""
    for tool, file in unservable_tools(agent, world, folder).items():
        if file:
            raise CiagentError(
                f"{tool} is in the world but is not wrapped, so the real one would run",
                file=file,
                hint=f"{_WRAP_IT}.",
            )


@dataclass(frozen=True)
class PlaceholderAgent:
    """Redacts replies, because a redacted check looks for the placeholder and not the value."""

    agent: Agent
    placeholders: frozenset[str]
    redaction: Redaction

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async def respond(messages: Sequence[Message]) -> AgentReply:
            reply = await inner(messages)
            if reply.answer:
                reply.answer = self.redaction.only(self.placeholders, reply.answer)
            for span in reply.spans:
                span.input, span.output = self._within(span.input), self._within(span.output)
            return reply

        async with self.agent.conversation(conversation_id, run) as inner:
            yield respond

    def _within(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._within(held) for key, held in value.items()}
        if isinstance(value, list):
            return [self._within(item) for item in value]
        return self.redaction.only(self.placeholders, value) if isinstance(value, str) else value
