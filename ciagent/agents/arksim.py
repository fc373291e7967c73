"""Opens the agent that ArkSim's `agent_config` describes."""

from pathlib import Path
from typing import Any

from ciagent.agents.adapters import AdapterSettings
from ciagent.agents.arksim_types import AgentConfig
from ciagent.agents.base import Agent
from ciagent.agents.lookup import open_python_agent
from ciagent.core.errors import CiagentError, choices_hint
from ciagent.core.files.validation import validated
from ciagent.core.snapshot import snapshot
from ciagent.core.spec.schema import Endpoint
from ciagent.core.usercode.interpreter import find_python

_TYPES = ("custom", "chat_completions", "a2a")


def agent_from_config(
    agent_config: dict[str, Any],
    folder: Path,
    trace_receiver: dict[str, Any] | None = None,
    python: Path | None = None,
) -> Agent:
    """Paths are relative to `folder`. Only an HTTP agent uses `trace_receiver`."""
    config = validated(AgentConfig, agent_config, within=["agent_config"])
    if config.agent_type not in _TYPES:
        hint = choices_hint(config.agent_type, _TYPES)
        raise CiagentError(f"unknown agent_type {config.agent_type!r}", hint=hint)
    if config.agent_type == "custom":
        return _class_agent(config, folder, python or find_python(None, folder))
    from ciagent.agents.remote.agent import RemoteAgent

    api = {key: value for key, value in (config.api_config or {}).items() if value is not None}
    if "endpoint" not in api:
        raise CiagentError("agent_config.api_config has no endpoint", hint="Add the agent's URL.")
    endpoint = {"url": api["endpoint"], "protocol": config.agent_type}
    endpoint |= {key: api[key] for key in ("headers", "body", "reports_tools") if key in api}
    if trace_receiver and trace_receiver.get("enabled"):
        endpoint["trace_receiver"] = trace_receiver
    return RemoteAgent(validated(Endpoint, endpoint))


def _class_agent(config: AgentConfig, folder: Path, python: Path | None) -> Agent:
    custom = config.custom_config
    if not (custom and custom.module_path):
        raise CiagentError(
            "agent_config.custom_config has no module_path", hint="Name the agent's .py file."
        )
    settings = AdapterSettings(
        config.agent_name,
        f"{custom.module_path}:{custom.class_name or ''}",
        [str(folder.resolve())],
        arksim_config=snapshot(config),
    )
    return open_python_agent(python, settings)[0]
