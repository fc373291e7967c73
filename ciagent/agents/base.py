"""All that the runner knows of an agent. Messages and replies can cross a process boundary."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from msgspec import Struct

from ciagent.core.outcome import Fault
from ciagent.core.trace import Span


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class AgentReply(Struct, kw_only=True):
    """An answer or a fault, and the steps that led to it."""

    answer: str | None = None
    fault: Fault | None = None
    spans: list[Span] = []
    """Empty if nothing was captured, which leaves tool use unknown. The runner sets `trace_id`."""
    started_us: int | None = None
    ended_us: int | None = None
    """The time that the answer took: without our own waiting, or as the agent's Trace states it."""


Respond = Callable[[Sequence[Message]], Awaitable[AgentReply]]
"""Answers the conversation so far, whose last message is the user's.

Whatever the agent does wrong comes back as a fault. It never blocks the runner's event loop, and
ends at once when it is cancelled, which is how the runner keeps its deadline.
"""


class Agent(Protocol):
    def conversation(self, conversation_id: str, run: int) -> AbstractAsyncContextManager[Respond]:
        """One attempt's dealings with the agent; many are open at once. `run` counts from 1.

        An exception on the way in or out makes the attempt an error.
        """
