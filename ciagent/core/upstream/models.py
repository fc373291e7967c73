"""The trace that an agent may return in place of a string, and that a golden file holds.

Names and defaults are upstream CIAgent's, so a total of 0 means "not stated".
"""

import os
import sys
from datetime import datetime, timezone
from typing import Any

from ciagent.core.usercode.model_base import BaseModel, ConfigDict, Field

if sys.version_info >= (3, 11):
    from enum import StrEnum
else:  # the agent's own Python imports this module too
    from enum import Enum

    class StrEnum(str, Enum):
        __str__ = str.__str__


def _new_id() -> str:
    return os.urandom(8).hex()


def _now() -> datetime:
    return datetime.now(timezone.utc)


class _TraceModel(BaseModel):
    model_config = ConfigDict(defer_build=True)


class SpanKind(StrEnum):
    AGENT = "agent"
    LLM_CALL = "llm_call"
    TOOL_CALL = "tool_call"
    HANDOFF = "handoff"
    GUARDRAIL = "guardrail"


class ToolCall(_TraceModel):
    tool_name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    result: Any = None
    error: str | None = None
    timestamp: datetime = Field(default_factory=_now)
    duration_ms: float = 0.0


class LLMCall(_TraceModel):
    model: str = ""
    provider: str = ""
    input_messages: list[Any] = Field(default_factory=list)
    output_text: str = ""
    tokens_in: int = 0
    tokens_out: int = 0
    stop_reason: str | None = None
    cost_usd: float = 0.0
    duration_ms: float = 0.0
    timestamp: datetime = Field(default_factory=_now)


class Span(_TraceModel):
    span_id: str = Field(default_factory=_new_id)
    parent_span_id: str | None = None
    kind: SpanKind = SpanKind.AGENT
    name: str = ""
    input_data: Any = None
    output_data: Any = None
    stop_reason: str | None = None
    graph_state: dict[str, Any] = Field(default_factory=dict)
    tool_calls: list[ToolCall] = Field(default_factory=list)
    llm_calls: list[LLMCall] = Field(default_factory=list)
    total_tokens_in: int = 0
    total_tokens_out: int = 0
    total_cost_usd: float = 0.0
    duration_ms: float = 0.0
    metadata: dict[str, Any] = Field(default_factory=dict)
    attributes: dict[str, Any] = Field(default_factory=dict)
    from_agent: str | None = None
    to_agent: str | None = None
    guardrail_name: str | None = None
    guardrail_triggered: bool = False

    def compute_metrics(self) -> None:
        if self.llm_calls:
            self.total_tokens_in = sum(call.tokens_in for call in self.llm_calls)
            self.total_tokens_out = sum(call.tokens_out for call in self.llm_calls)
            self.total_cost_usd = sum(call.cost_usd for call in self.llm_calls)


class Trace(_TraceModel):
    """The answer is `metadata["final_output"]`, or else the last span's `output_data`."""

    trace_id: str = Field(default_factory=_new_id)
    created_at: datetime = Field(default_factory=_now)
    spans: list[Span] = Field(default_factory=list)
    total_cost_usd: float = 0.0
    total_tokens: int = 0
    total_tokens_in: int = 0
    total_tokens_out: int = 0
    total_duration_ms: float = 0.0
    total_llm_calls: int = 0
    total_tool_calls: int = 0
    test_name: str = ""
    agent_name: str = ""
    framework: str = ""
    graph_state: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)

    def compute_metrics(self) -> None:
        """Set the totals from the spans. One that the spans say nothing of stays as it is."""
        spans = self.spans
        for span in spans:
            span.compute_metrics()
        self.total_tokens_in = sum(s.total_tokens_in for s in spans) or self.total_tokens_in
        self.total_tokens_out = sum(s.total_tokens_out for s in spans) or self.total_tokens_out
        self.total_tokens = self.total_tokens_in + self.total_tokens_out or self.total_tokens
        self.total_cost_usd = sum(s.total_cost_usd for s in spans) or self.total_cost_usd
        self.total_llm_calls = sum(len(s.llm_calls) for s in spans) or self.total_llm_calls
        self.total_tool_calls = sum(len(s.tool_calls) for s in spans)

    @property
    def tool_call_details(self) -> list[ToolCall]:
        return [call for span in self.spans for call in span.tool_calls]

    @property
    def tool_call_sequence(self) -> list[str]:
        return [call.tool_name for call in self.tool_call_details]

    def called(self, tool_name: str) -> bool:
        return tool_name in self.tool_call_sequence

    def never_called(self, tool_name: str) -> bool:
        return not self.called(tool_name)

    def loop_count(self, tool_name: str) -> int:
        """How often the tool was called."""
        return self.tool_call_sequence.count(tool_name)

    def cost_under(self, usd: float) -> bool:
        return self.total_cost_usd < usd

    def llm_calls_under(self, count: int) -> bool:
        return self.total_llm_calls < count

    def get_handoffs(self) -> list[Span]:
        return [span for span in self.spans if span.kind == SpanKind.HANDOFF]

    @property
    def guardrails_triggered(self) -> list[str]:
        return [span.guardrail_name or span.name for span in self.spans if span.guardrail_triggered]

    @property
    def agents_involved(self) -> list[str]:
        return [span.name for span in self.spans if span.kind == SpanKind.AGENT and span.name]

    @property
    def available_handoffs(self) -> list[list[str]]:
        """For each agent's span, whom it could have handed over to."""
        agents = (span for span in self.spans if span.kind == SpanKind.AGENT)
        return [list(span.metadata.get("handoffs") or ()) for span in agents]
