"""The types that an agent written as a class imports. The names are ArkSim's."""

from typing import Any

from ciagent.core.usercode.model_base import BaseModel, ConfigDict, Field


class _InterfaceModel(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")


class CustomConfig(_InterfaceModel):
    module_path: str | None = None
    class_name: str | None = None


class AgentConfig(_InterfaceModel):
    """The agent's settings. Unknown keys are kept as attributes."""

    agent_name: str
    agent_type: str = "custom"
    custom_config: CustomConfig | None = None
    api_config: dict[str, Any] | None = None


class ToolCall(_InterfaceModel):
    id: str
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    result: Any = None
    error: str | None = None
    source: str | None = None


class AgentResponse(_InterfaceModel):
    """An answer, with the tools that were called for it."""

    content: str
    tool_calls: list[ToolCall] = Field(default_factory=list)


class BaseAgent:
    """One instance serves one conversation. Give it one of these methods, sync or async:

        def chat(self, message, conversation_history): ...
        def execute(self, user_query, **kwargs): ...

    `conversation_history` is the earlier messages as `{role, content}`. Both return a string,
    an `AgentResponse` or a `ciagent.models.Trace`.
    """

    def __init__(self, agent_config: AgentConfig | None = None) -> None:
        self.agent_config = agent_config

    async def get_chat_id(self) -> str | None:
        """The `chat_id` in `execute`'s metadata. By default, the conversation's id."""
        return None

    async def close(self) -> None:
        """Called when the conversation has ended."""
