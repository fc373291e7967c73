"""The agent as a replay sees it: inside a frozen world, and behind a golden's placeholders."""

import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ciagent.agents.base import Agent, AgentReply, Message, Respond
from ciagent.agents.world.file import World
from ciagent.agents.world.playback import Playback
from ciagent.agents.world.tool import WRAPPED, WorldMiss
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault, FaultKind
from ciagent.run.conversation import tools_of
from ciagent.workflows.regressions.redaction import Redaction

_WRAP_IT = "Put @world_tool directly above its `def`, or take it out of the world"


@dataclass(frozen=True)
class WorldAgent:
    """For use within `playback.guarded`. Without a world, its tools are the real ones."""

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
            # A turn that is tried again after an outage finds the sequences as it found them first.
            playback.used = set(used_before.setdefault(len(messages), playback.used))
            reply = await inner(messages)
            used = {tool for span in reply.spans for tool in tools_of(span) if tool}
            for tool in sorted(used & (self.world.tools.keys() - WRAPPED)) if self.world else ():
                playback.miss(f"{tool} is no world_tool, so the world did not serve it. {_WRAP_IT}")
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


def refuse_unwrapped_tools(world: World, folder: Path) -> None:
    """Stops the replay before a real tool runs, where the agent's modules show that one would."""
    unwrapped = world.tools.keys() - WRAPPED
    for module in list(sys.modules.values()) if unwrapped else ():
        names = getattr(module, "__dict__", {})
        file = Path(names.get("__file__") or "")
        if file.is_relative_to(folder.resolve()) and "site-packages" not in file.parts:
            for tool in sorted(unwrapped & names.keys()):
                if not isinstance(names[tool], type(sys)):
                    raise CiagentError(
                        f"{tool} is in the world but is no world_tool, so the real one would run",
                        file=file,
                        hint=f"{_WRAP_IT}.",
                    )


@dataclass(frozen=True)
class PlaceholderAgent:
    """A check that was redacted looks for a placeholder, so the answer must have it too."""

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
