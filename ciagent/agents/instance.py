"""A Python class as the agent, with one instance for each conversation."""

import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.interface import AgentConfig, BaseAgent
from ciagent.agents.local_call import call_agent
from ciagent.agents.requests import as_dicts, turn_metadata
from ciagent.core.errors import CiagentError
from ciagent.core.usercode.loading import accepts
from ciagent.core.usercode.threads import PATIENCE_S, run_user_code

_METHODS = "chat(self, message, conversation_history) or execute(self, user_query, **kwargs)"


class ClassAgent:
    def __init__(self, kind: type, config: AgentConfig, patience_s: float = PATIENCE_S) -> None:
        self._kind, self._config, self._patience_s = kind, config, patience_s
        self._chats = _has_method(kind, "chat", "", [])
        if not (self._chats or _has_method(kind, "execute", "")):
            raise CiagentError(f"{kind.__name__} cannot be talked to", hint=f"Give it {_METHODS}.")
        self._method = getattr(kind, "chat" if self._chats else "execute")
        self._takes_metadata = accepts(self._method, None, "", metadata={})
        self._takes_config = _takes_config(kind)

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        # An async agent may make things that belong to a loop.
        build = self._build_async if inspect.iscoroutinefunction(self._method) else self._build
        instance = await run_user_code(build, self._patience_s)
        try:
            chat_id = await self._optional(instance, "get_chat_id") or conversation_id
            yield partial(self._respond, instance, chat_id)
        finally:
            await self._optional(instance, "close")

    def _build(self) -> Any:
        return (
            self._kind(self._config.model_copy(deep=True)) if self._takes_config else self._kind()
        )

    async def _build_async(self) -> Any:
        return self._build()

    async def _optional(self, instance: Any, name: str) -> Any:
        if getattr(self._kind, name, None) in (None, getattr(BaseAgent, name)):
            return None
        return await run_user_code(getattr(instance, name), self._patience_s)

    async def _respond(
        self, instance: Any, chat_id: str, messages: Sequence[Message]
    ) -> AgentReply:
        call: Callable[[], object]
        said = messages[-1].content
        if self._chats:
            call = partial(instance.chat, said, as_dicts(messages[:-1]))
        elif self._takes_metadata:
            call = partial(instance.execute, said, metadata=turn_metadata(chat_id, messages))
        else:
            call = partial(instance.execute, said)
        return await call_agent(call, self._patience_s)


def _has_method(kind: type, name: str, *args: object) -> bool:
    return hasattr(kind, name) and accepts(getattr(kind, name), None, *args)


def _takes_config(kind: type) -> bool:
    if accepts(kind):  # an optional parameter may well be something else, such as a model's name
        parameters = [*inspect.signature(kind).parameters.values()][:1]
        named = any("config" in p.name or p.kind is p.VAR_POSITIONAL for p in parameters)
        return named and accepts(kind, None)
    if not accepts(kind, None):
        raise CiagentError(
            f"{kind.__name__} cannot be built",
            hint="Let __init__ take no argument, or only `agent_config`.",
        )
    return True
