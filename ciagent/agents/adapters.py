"""Loads the function or class that a spec names as its adapter, and holds conversations with it."""

import inspect
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ciagent.agents.capture.hooks import install
from ciagent.agents.chat_metadata import ChatHistory, turn_metadata
from ciagent.agents.recorded_call import RawReply, call_and_record
from ciagent.agents.world.spec_tools import wrap_listed_tool
from ciagent.core.errors import CiagentError
from ciagent.core.usercode.loading import UserModule, accepts, find_reference
from ciagent.core.usercode.threads import PATIENCE_S, run_user_code

if TYPE_CHECKING:
    from ciagent.agents.arksim_types import AgentConfig

_METHODS = "chat(self, message, conversation_history) or execute(self, user_query, **kwargs)"
_KEY_OF_SDK = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}

RawRespond = Callable[[ChatHistory], Awaitable[RawReply]]


@dataclass(frozen=True)
class AdapterSettings:
    name: str
    reference: str
    """`module:function` or `module:Class`."""
    search: Sequence[str]
    """The folders in which the user's modules are found."""
    takes_messages: bool = False
    tools: Sequence[str] = ()
    """The spec's `tools`."""
    patience_s: float = PATIENCE_S
    arksim_config: dict[str, Any] | None = None
    """ArkSim's `agent_config`. With it, `reference` names a class, or leaves it to be found."""


@dataclass(frozen=True)
class AdapterInfo:
    """What was learned by importing an adapter."""

    file: str
    is_class: bool
    missing_keys: dict[str, str]
    """For each provider's SDK that it imported, the key variable if that is not set."""


@dataclass(frozen=True)
class FunctionAdapter:
    """A sync or async function of the user's last message, or of all messages."""

    function: Callable[[Any], object]
    takes_messages: bool = False
    patience_s: float = PATIENCE_S

    def conversation(self, conversation_id: str) -> AbstractAsyncContextManager[RawRespond]:
        return nullcontext(self._respond)

    async def _respond(self, messages: ChatHistory) -> RawReply:
        given = list(messages) if self.takes_messages else messages[-1]["content"]
        return await call_and_record(partial(self.function, given), self.patience_s)


class ClassAdapter:
    """A class with `chat` or `execute`. Each conversation gets its own instance."""

    def __init__(self, kind: type, config: "AgentConfig", patience_s: float = PATIENCE_S) -> None:
        self._kind, self._config, self._patience_s = kind, config, patience_s
        self._has_chat = _has_method(kind, "chat", "", [])
        if not (self._has_chat or _has_method(kind, "execute", "")):
            raise CiagentError(
                f"{kind.__name__} has no method that takes a message", hint=f"Give it {_METHODS}."
            )
        self._method = getattr(kind, "chat" if self._has_chat else "execute")
        self._takes_metadata = accepts(self._method, None, "", metadata={})
        self._takes_config = _takes_config(kind)

    @asynccontextmanager
    async def conversation(self, conversation_id: str) -> AsyncIterator[RawRespond]:
        # The constructor of an async agent may create things that belong to an event loop.
        build = self._build_async if inspect.iscoroutinefunction(self._method) else self._build
        instance = await run_user_code(build, self._patience_s)
        try:
            chat_id = await self._call_if_defined(instance, "get_chat_id") or conversation_id
            yield partial(self._respond, instance, chat_id)
        finally:
            await self._call_if_defined(instance, "close")

    def _build(self) -> Any:
        return (
            self._kind(self._config.model_copy(deep=True)) if self._takes_config else self._kind()
        )

    async def _build_async(self) -> Any:
        return self._build()

    async def _call_if_defined(self, instance: Any, name: str) -> Any:
        from ciagent.agents.arksim_types import BaseAgent

        if getattr(self._kind, name, None) in (None, getattr(BaseAgent, name)):
            return None
        return await run_user_code(getattr(instance, name), self._patience_s)

    async def _respond(self, instance: Any, chat_id: str, messages: ChatHistory) -> RawReply:
        call: Callable[[], object]
        message = messages[-1]["content"]
        if self._has_chat:
            call = partial(instance.chat, message, list(messages[:-1]))
        elif self._takes_metadata:
            call = partial(instance.execute, message, metadata=turn_metadata(chat_id, messages))
        else:
            call = partial(instance.execute, message)
        return await call_and_record(call, self._patience_s)


Adapter = FunctionAdapter | ClassAdapter


def load_adapter(settings: AdapterSettings) -> tuple[Adapter, AdapterInfo]:
    """Imports the user's code. Raises `CiagentError` if it cannot be used as an agent."""
    install()
    folders, imported_before = [*map(Path, settings.search)], set(sys.modules)
    for tool in settings.tools:
        wrap_listed_tool(tool, folders)
    if settings.arksim_config:
        file, _, attribute = settings.reference.rpartition(":")
        module = UserModule.find(file, folders)
    else:
        module, attribute = find_reference(settings.reference, folders, "module:function")
    try:
        found = module.get(attribute) if attribute else _only_agent_class(module.load())
        adapter = _adapter_for(found, attribute, settings)
    except CiagentError as error:
        raise error.at(module.file) from None
    missing_keys = {
        sdk: variable
        for sdk, variable in _KEY_OF_SDK.items()
        if sdk in sys.modules and sdk not in imported_before and not os.environ.get(variable)
    }
    return adapter, AdapterInfo(str(module.file), isinstance(found, type), missing_keys)


def _adapter_for(found: Any, name: str, settings: AdapterSettings) -> Adapter:
    if isinstance(found, type):
        from ciagent.agents.arksim_types import (
            AgentConfig,
            CustomConfig,
        )  # pydantic is slow to load

        fields = {"agent_name": settings.name, **(settings.arksim_config or {})}
        if custom := fields.get("custom_config"):
            fields["custom_config"] = CustomConfig(**custom)
        return ClassAdapter(found, AgentConfig(**fields), settings.patience_s)
    if settings.arksim_config:
        raise CiagentError(f"{name} is not a class", hint="Correct custom_config.class_name.")
    if not accepts(found, None):
        argument = "a list of {role, content}" if settings.takes_messages else "the query"
        raise CiagentError(
            f"{name} is not a function of one argument",
            hint=f"It must take {argument}, and return the answer.",
        )
    return FunctionAdapter(found, settings.takes_messages, settings.patience_s)


def _only_agent_class(module: ModuleType) -> type:
    from ciagent.agents.arksim_types import BaseAgent

    classes = dict.fromkeys(kind for kind in vars(module).values() if isinstance(kind, type))
    agents = [kind for kind in classes if issubclass(kind, BaseAgent) and kind is not BaseAgent]
    agents = [kind for kind in agents if kind.__module__ == module.__name__] or agents
    if len(agents) == 1:
        return agents[0]
    names = ", ".join(kind.__name__ for kind in agents)
    raise CiagentError(
        f"has several agents ({names})" if agents else "has no subclass of ciagent.BaseAgent",
        hint="Name the class in custom_config.class_name.",
    )


def _has_method(kind: type, name: str, *args: object) -> bool:
    return hasattr(kind, name) and accepts(getattr(kind, name), None, *args)


def _takes_config(kind: type) -> bool:
    if accepts(kind):  # an optional parameter may be something else, such as a model's name
        parameters = [*inspect.signature(kind).parameters.values()][:1]
        named = any("config" in p.name or p.kind is p.VAR_POSITIONAL for p in parameters)
        return named and accepts(kind, None)
    if not accepts(kind, None):
        raise CiagentError(
            f"{kind.__name__} needs constructor arguments that ciagent cannot give",
            hint="Let __init__ take no argument, or only `agent_config`.",
        )
    return True
