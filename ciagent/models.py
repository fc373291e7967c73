"""The trace types that an agent may return in place of a string."""

from importlib import import_module

from ciagent.core.upstream.models import LLMCall, Span, SpanKind, ToolCall, Trace

__all__ = ["LLMCall", "Span", "SpanKind", "ToolCall", "Trace"]


def __getattr__(name: str) -> object:
    if name == "Assertion":
        return import_module("ciagent.assertions").Assertion
    if name in (
        "DiffResult",
        "DiffType",
        "RunResult",
        "SuiteResult",
        "TestCase",
        "TestResult",
        "TestSuite",
    ):
        raise ImportError(
            f"Upstream CIAgent's ciagent.models.{name} is not available here. "
            "Write a spec, and run it with ciagent.run_spec."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
