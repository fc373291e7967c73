"""The agent that ArkSim's `agent_config` describes."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ciagent.agents.base import Agent
from ciagent.agents.instance import ClassAgent
from ciagent.agents.interface import AgentConfig, BaseAgent
from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.spec.schema import Endpoint
from ciagent.core.usercode.loading import UserModule

_TYPES = ("custom", "chat_completions", "a2a")
_M = TypeVar("_M", bound=BaseModel)


def agent_from_config(
    agent_config: dict[str, Any], folder: Path, trace_receiver: dict[str, Any] | None = None
) -> Agent:
    """Paths start from `folder`. A class needs no receiver: its spans are seen in this process."""
    config = _validated(AgentConfig, agent_config, "agent_config.")
    if config.agent_type not in _TYPES:
        hint = did_you_mean(config.agent_type, _TYPES) or f"The types are: {', '.join(_TYPES)}."
        raise CiagentError(f"unknown agent_type {config.agent_type!r}", hint=hint)
    if config.agent_type == "custom":
        return _class_agent(config, folder)
    from ciagent.agents.remote.agent import RemoteAgent

    api = {key: value for key, value in (config.api_config or {}).items() if value is not None}
    if "endpoint" not in api:
        raise CiagentError("agent_config.api_config has no endpoint", hint="Add the agent's URL.")
    endpoint = {"url": api["endpoint"], "protocol": config.agent_type}
    endpoint |= {key: api[key] for key in ("headers", "body", "reports_tools") if key in api}
    if trace_receiver and trace_receiver.get("enabled"):
        endpoint["trace_receiver"] = trace_receiver
    return RemoteAgent(_validated(Endpoint, endpoint, ""))


def _class_agent(config: AgentConfig, folder: Path) -> Agent:
    custom = config.custom_config
    if not (custom and custom.module_path):
        raise CiagentError(
            "agent_config.custom_config has no module_path", hint="Name the agent's .py file."
        )
    module = UserModule.find(custom.module_path, [folder])
    kind = module.get(custom.class_name) if custom.class_name else _only_agent(module)
    try:
        if not isinstance(kind, type):
            raise CiagentError(f"{custom.class_name} is not a class")
        return ClassAgent(kind, config)
    except CiagentError as error:
        raise error.at(module.file) from None


def _only_agent(module: UserModule) -> type:
    loaded = module.load()
    classes = dict.fromkeys(kind for kind in vars(loaded).values() if isinstance(kind, type))
    agents = [kind for kind in classes if issubclass(kind, BaseAgent) and kind is not BaseAgent]
    agents = [kind for kind in agents if kind.__module__ == loaded.__name__] or agents
    if len(agents) == 1:
        return agents[0]
    names = ", ".join(kind.__name__ for kind in agents)
    raise CiagentError(
        f"has several agents ({names})" if agents else "has no subclass of ciagent.BaseAgent",
        file=module.file,
        hint="Name the class in custom_config.class_name.",
    )


def _validated(model: type[_M], fields: object, prefix: str) -> _M:
    try:
        return model.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = (prefix + ".".join(map(str, error["loc"]))).rstrip(".")
        raise CiagentError(f"{place}: {error['msg'].removeprefix('Value error, ')}") from None
