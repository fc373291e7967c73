"""All that the rest of the package knows of a model."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from ciagent.core.errors import CiagentError

DEFAULT_MAX_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class ModelRequest:
    prompt: str
    system: str | None = None
    schema: dict[str, Any] | None = None
    """The JSON Schema of an object that the reply must be. Servers may ignore it: validate."""
    temperature: float | None = None
    """None sends none, for models that refuse it."""
    max_tokens: int = DEFAULT_MAX_TOKENS
    """Thinking counts towards it."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str
    """Without the model's thinking, where the provider marks it."""
    truncated: bool = False
    """The token limit cut the reply short."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class CallFailed(CiagentError):
    """This call brought no reply, even after retries. The next one may."""


class ModelRefused(CiagentError):
    """The key, the model's name or a setting was refused, so further calls are pointless."""


class ChatModel(Protocol):
    """Use it inside `async with`, on one event loop at a time."""

    name: str

    async def complete(self, request: ModelRequest) -> ModelReply: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *exception: object) -> None: ...
