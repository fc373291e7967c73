"""Find out whether your agent's evals can be believed."""

from typing import TYPE_CHECKING, Any

from ciagent.core.errors import CiagentError
from ciagent.core.version import __version__

if TYPE_CHECKING:
    from ciagent.agents.capture.context import TraceContext, langgraph_trace
    from ciagent.agents.interface import AgentConfig, AgentResponse, BaseAgent, ToolCall
    from ciagent.audit.frames import audit_judge
    from ciagent.workflows.simulate.arksim.metrics import (
        LLM,
        ChatMessage,
        QualitativeMetric,
        QualResult,
        QuantitativeMetric,
        QuantResult,
        ScoreInput,
        format_chat_history,
    )

__all__ = [
    "LLM",
    "AgentConfig",
    "AgentResponse",
    "BaseAgent",
    "ChatMessage",
    "CiagentError",
    "QualResult",
    "QualitativeMetric",
    "QuantResult",
    "QuantitativeMetric",
    "ScoreInput",
    "ToolCall",
    "TraceContext",
    "__version__",
    "audit_judge",
    "format_chat_history",
    "langgraph_trace",
]

# Loaded on first use, so that the command line starts at once.
_MODULE_OF = {
    **dict.fromkeys(
        ("AgentConfig", "AgentResponse", "BaseAgent", "ToolCall"), "ciagent.agents.interface"
    ),
    **dict.fromkeys(("TraceContext", "langgraph_trace"), "ciagent.agents.capture.context"),
    "audit_judge": "ciagent.audit.frames",
    **dict.fromkeys(
        (
            *("QuantitativeMetric", "QuantResult", "QualitativeMetric", "QualResult"),
            *("ScoreInput", "ChatMessage", "format_chat_history", "LLM"),
        ),
        "ciagent.workflows.simulate.arksim.metrics",
    ),
}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ciagent' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
