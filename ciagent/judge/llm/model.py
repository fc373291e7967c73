"""The interface through which the rest of the package calls a language model."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from ciagent.core.errors import CiagentError

DEFAULT_MAX_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class ModelRequest:
    prompt: str
    system: str | None = None
    schema: dict[str, Any] | None = None
    """The JSON Schema of the reply. Some servers ignore it, so callers must validate the reply."""
    temperature: float | None = None
    """If None, no temperature is sent. Some models reject one."""
    max_tokens: int = DEFAULT_MAX_TOKENS
    """The limit on the reply, including the model's thinking."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str
    """The text as the server sent it, with API keys removed. It may include thinking in tags."""
    truncated: bool = False
    """True if the token limit cut the reply short."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    refusal: str | None = None
    """The provider's explanation, if the model or a content filter refused to answer."""


class CallFailed(CiagentError):
    """This call got no reply, even after retries. The next call may succeed."""


class ModelRefused(CiagentError):
    """The provider rejected the key, the model's name or a setting, so every call will fail."""


class ChatModel(Protocol):
    """A model to call inside `async with`, on one event loop at a time."""

    name: str

    async def complete(self, request: ModelRequest) -> ModelReply: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *exception: object) -> None: ...
