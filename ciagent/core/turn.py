"""One question and answer with its steps, which is what checks and judges work on."""

from dataclasses import dataclass
from typing import Any

from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.core.trace import Span


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    arguments: Any = None
    result: Any = None
    """None if it was not captured."""
    error: str | None = None
    attributes: dict[str, Any] | None = None
    """The attributes of the call's own span, if it has one."""


@dataclass(frozen=True, slots=True)
class Turn:
    """A trace, live or imported, with its totals. None means unknown."""

    trace_id: str
    question: str | None
    answer: str | None
    tools: tuple[ToolUse, ...] | None = None
    """The tool calls, in start order."""
    context: str | None = None
    """All that the model was given to answer from; "" if a search found nothing."""
    llm_calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    duration_ms: float | None = None
    model: str | None = None
    error: str | None = None
    spans: tuple[Span, ...] = ()
    """The spans, in start order. Do not sum their usage: wrappers repeat their children's."""
    documents: tuple[ContextDocument, ...] = ()
    """`context`, split into its documents."""
    history: tuple[HistoryMessage, ...] = ()
    """The earlier turns, oldest first."""
    traced_tools: frozenset[str] | None = None
    """For a live agent that reported no trace itself: the tools whose every call is recorded."""

    @property
    def tool_names(self) -> list[str] | None:
        return None if self.tools is None else [tool.name for tool in self.tools]

    @property
    def total_tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens
