"""The interface between the runner and any agent."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from msgspec import Struct

from ciagent.core.outcome import Fault
from ciagent.core.trace import Span


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


def as_dicts(messages: Sequence[Message]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]


class AgentReply(Struct, kw_only=True):
    """An answer or a fault, and the steps that led to it."""

    answer: str | None = None
    fault: Fault | None = None
    spans: list[Span] = []
    """Empty if nothing was captured, which leaves tool use unknown. The runner sets `trace_id`."""
    started_us: int | None = None
    ended_us: int | None = None
    """When the agent answered, without ciagent's own waiting, or as the agent's Trace states."""
    wrapped_tools: list[str] = []
    """The tools that a frozen world can serve."""
    traced_tools: list[str] | None = None
    """The tools whose every call is in `spans`. None if the agent reported its tools itself."""


Respond = Callable[[Sequence[Message]], Awaitable[AgentReply]]
"""Answers the conversation so far, whose last message is the user's.

Every failure of the agent comes back as a fault. It never blocks the runner's event loop, and
ends at once when it is cancelled, which is how the runner keeps its deadline.
"""


class Agent(Protocol):
    def conversation(self, conversation_id: str, run: int) -> AbstractAsyncContextManager[Respond]:
        """Opens one conversation. Many may be open at once. `run` counts from 1.

        An exception while it opens or closes makes the attempt an error.
        """
