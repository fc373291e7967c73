"""From what a spec says to an agent that can be called."""

from ciagent.agents.base import Agent
from ciagent.agents.function import FunctionAgent
from ciagent.agents.instance import ClassAgent
from ciagent.agents.interface import AgentConfig
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.usercode.loading import accepts, find_reference
from ciagent.core.usercode.threads import PATIENCE_S


def open_agent(spec_file: SpecFile, *, conversations: bool = False) -> Agent:
    """The agent for queries, or for conversations. Raises `CiagentError` if there is none."""
    try:
        return _open(spec_file, conversations)
    except CiagentError as error:
        raise error.at(spec_file.path) from None


def _open(spec_file: SpecFile, conversations: bool) -> Agent:
    spec = spec_file.spec
    if spec.adapter and not conversations:
        return _python_agent(spec_file, spec.adapter, takes_messages=False)
    if spec.conversation_adapter and (conversations or not spec.endpoint):
        return _python_agent(spec_file, spec.conversation_adapter, takes_messages=True)
    if spec.endpoint:
        from ciagent.agents.remote.agent import RemoteAgent

        return RemoteAgent(spec.endpoint)
    if spec.adapter:
        agent = _python_agent(spec_file, spec.adapter, takes_messages=False)
        if isinstance(agent, ClassAgent):
            return agent
        raise CiagentError(
            "`adapter` takes one query, so it cannot hold a conversation",
            hint="Add `conversation_adapter: module:function`, a function of a list of messages.",
        )
    key = "conversation_adapter" if conversations else "adapter"
    raise CiagentError(
        "the spec names no agent",
        hint=f"Add `{key}: module:function` or `endpoint`, or try the spec with --mock.",
    )


def _python_agent(spec_file: SpecFile, reference: str, *, takes_messages: bool) -> Agent:
    module, attribute = find_reference(reference, [spec_file.path.parent], "module:function")
    found = module.get(attribute)
    patience_s = min(PATIENCE_S, spec_file.spec.timeout_s / 4)
    if isinstance(found, type):
        try:
            return ClassAgent(found, AgentConfig(agent_name=spec_file.spec.agent), patience_s)
        except CiagentError as error:
            raise error.at(module.file) from None
    if not accepts(found, None):
        gets = "a list of {role, content}" if takes_messages else "the query"
        raise CiagentError(
            f"{attribute} is not a function of one argument",
            file=module.file,
            hint=f"It gets {gets}, and returns the answer.",
        )
    return FunctionAgent(found, takes_messages=takes_messages, patience_s=patience_s)
