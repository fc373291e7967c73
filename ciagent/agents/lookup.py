"""Opens the agent that a spec names."""

from pathlib import Path

from ciagent.agents.adapters import AdapterInfo, AdapterSettings
from ciagent.agents.base import Agent
from ciagent.agents.local import LocalAgent
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.usercode.interpreter import interpreter_of
from ciagent.core.usercode.threads import PATIENCE_S


def open_agent(spec_file: SpecFile, *, conversations: bool = False) -> Agent:
    """The agent for queries, or for conversations. Raises `CiagentError` if there is none."""
    return load_agent(spec_file, conversations=conversations)[0]


def load_agent(spec_file: SpecFile, *, conversations: bool) -> tuple[Agent, AdapterInfo | None]:
    """Like `open_agent`, and also says what was imported for a Python agent."""
    try:
        return _load(spec_file, conversations)
    except CiagentError as error:
        raise error.at(spec_file.path) from None


def _load(spec_file: SpecFile, conversations: bool) -> tuple[Agent, AdapterInfo | None]:
    spec = spec_file.spec
    if spec.adapter and not conversations:
        return _python_agent(spec_file, spec.adapter, takes_messages=False)
    if spec.conversation_adapter and (conversations or not spec.endpoint):
        return _python_agent(spec_file, spec.conversation_adapter, takes_messages=True)
    if spec.endpoint:
        from ciagent.agents.remote.agent import RemoteAgent

        return RemoteAgent(spec.endpoint), None
    if spec.adapter:
        agent, info = _python_agent(spec_file, spec.adapter, takes_messages=False)
        if info.is_class:
            return agent, info
        raise CiagentError(
            "`adapter` takes one query, so it cannot hold a conversation",
            hint="Add `conversation_adapter: module:function`, a function of a list of messages.",
        )
    key = "conversation_adapter" if conversations else "adapter"
    raise CiagentError(
        "the spec names no agent",
        hint=f"Add `{key}: module:function` or `endpoint`, or try the spec with --mock.",
    )


def _python_agent(
    spec_file: SpecFile, reference: str, *, takes_messages: bool
) -> tuple[Agent, AdapterInfo]:
    spec, search = spec_file.spec, [str(spec_file.path.parent.resolve())]
    patience_s = min(PATIENCE_S, spec.timeout_s / 4)
    settings = AdapterSettings(
        spec.agent, reference, search, takes_messages, spec.tools, patience_s
    )
    return open_python_agent(interpreter_of(spec_file), settings)


def open_python_agent(python: Path | None, settings: AdapterSettings) -> tuple[Agent, AdapterInfo]:
    """Loads the adapter under `python`, or in this process if that is None."""
    if python:
        from ciagent.agents.child import HostedAgent

        agent = HostedAgent(python, settings)
        return agent, agent.info
    return LocalAgent.load(settings)
