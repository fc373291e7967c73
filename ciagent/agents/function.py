"""A Python function as the agent."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.local_call import call_agent
from ciagent.agents.requests import as_dicts
from ciagent.core.usercode.threads import PATIENCE_S


class FunctionAgent:
    """Sync or async; it takes the user's last words, or all messages as `{role, content}`."""

    def __init__(
        self,
        function: Callable[[Any], object],
        *,
        takes_messages: bool = False,
        patience_s: float = PATIENCE_S,
    ) -> None:
        self._function = function
        self._takes_messages = takes_messages
        self._patience_s = patience_s

    def conversation(self, conversation_id: str, run: int) -> AbstractAsyncContextManager[Respond]:
        return nullcontext(self._respond)

    async def _respond(self, messages: Sequence[Message]) -> AgentReply:
        given = as_dicts(messages) if self._takes_messages else messages[-1].content
        return await call_agent(partial(self._function, given), self._patience_s)
