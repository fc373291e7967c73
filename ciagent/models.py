"""The trace types that an agent may return in place of a string."""

from ciagent.core.upstream.models import LLMCall, Span, SpanKind, ToolCall, Trace

__all__ = ["LLMCall", "Span", "SpanKind", "ToolCall", "Trace"]
