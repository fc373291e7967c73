"""A Python agent that runs in ciagent's own process."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from ciagent.agents.adapters import Adapter, AdapterInfo, AdapterSettings, load_adapter
from ciagent.agents.base import AgentReply, Message, Respond, as_dicts
from ciagent.agents.replies import read_raw_reply
from ciagent.agents.world.spec_tools import find_unwrapped


class LocalAgent:
    def __init__(self, adapter: Adapter, *, spec_lists_tools: bool = False) -> None:
        self._adapter, self._spec_lists_tools = adapter, spec_lists_tools

    @classmethod
    def load(cls, settings: AdapterSettings) -> tuple["LocalAgent", AdapterInfo]:
        adapter, info = load_adapter(settings)
        return cls(adapter, spec_lists_tools=bool(settings.tools)), info

    def unwrapped_tools(self, names: Sequence[str], folder: Path) -> dict[str, str | None]:
        return find_unwrapped(names, str(folder))

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async def respond(messages: Sequence[Message]) -> AgentReply:
            raw = await call(as_dicts(messages))
            return read_raw_reply(raw, spec_lists_tools=self._spec_lists_tools)

        async with self._adapter.conversation(conversation_id) as call:
            yield respond
