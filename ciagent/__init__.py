"""Find out whether your agent's evals can be believed."""

from typing import TYPE_CHECKING, Any

from ciagent.errors import CiagentError
from ciagent.version import __version__

if TYPE_CHECKING:
    from ciagent.agents.capture.context import TraceContext, langgraph_trace
    from ciagent.agents.interface import AgentConfig, AgentResponse, BaseAgent, ToolCall
    from ciagent.audit.frames import audit_judge

__all__ = [
    "AgentConfig",
    "AgentResponse",
    "BaseAgent",
    "CiagentError",
    "ToolCall",
    "TraceContext",
    "__version__",
    "audit_judge",
    "langgraph_trace",
]

# Loaded on first use, so that the command line starts at once.
_MODULE_OF = {
    **dict.fromkeys(
        ("AgentConfig", "AgentResponse", "BaseAgent", "ToolCall"), "ciagent.agents.interface"
    ),
    **dict.fromkeys(("TraceContext", "langgraph_trace"), "ciagent.agents.capture.context"),
    "audit_judge": "ciagent.audit.frames",
}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ciagent' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
