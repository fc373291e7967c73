"""Find out whether your agent's evals can be believed."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ciagent.core.errors import CiagentError
from ciagent.core.version import __version__

if TYPE_CHECKING:
    from ciagent.agents.arksim_types import AgentConfig, AgentResponse, BaseAgent, ToolCall
    from ciagent.agents.capture.context import TraceContext, langgraph_trace
    from ciagent.api.align import align_judge
    from ciagent.api.audit import audit_judge
    from ciagent.api.mine import mine_checks, screen_answers
    from ciagent.api.sql import sql
    from ciagent.api.trend import trend
    from ciagent.api.upstream.decorators import test
    from ciagent.api.upstream.runner import (
        CIAgentSpec,
        GoldenQuery,
        LayerResult,
        LayerStatus,
        QueryResult,
        evaluate_query,
        evaluate_spec,
        load_spec,
        resolve_runner,
        run_spec,
    )
    from ciagent.workflows.importing import import_traces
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
    "CIAgentSpec",
    "ChatMessage",
    "CiagentError",
    "GoldenQuery",
    "LayerResult",
    "LayerStatus",
    "QualResult",
    "QualitativeMetric",
    "QuantResult",
    "QuantitativeMetric",
    "QueryResult",
    "ScoreInput",
    "ToolCall",
    "TraceContext",
    "__version__",
    "align_judge",
    "audit_judge",
    "evaluate_query",
    "evaluate_spec",
    "format_chat_history",
    "import_traces",
    "langgraph_trace",
    "load_spec",
    "mine_checks",
    "resolve_runner",
    "run_spec",
    "screen_answers",
    "sql",
    "test",
    "trend",
]

# Each name is imported on first use, so that the command line starts quickly.
_NAMES_BY_MODULE = {
    "agents.capture.context": "TraceContext langgraph_trace",
    "agents.arksim_types": "AgentConfig AgentResponse BaseAgent ToolCall",
    "api.upstream.decorators": "test",
    "api.upstream.runner": "CIAgentSpec GoldenQuery LayerResult LayerStatus QueryResult "
    "evaluate_query evaluate_spec load_spec resolve_runner run_spec",
    "api.audit": "audit_judge",
    "api.align": "align_judge",
    "api.mine": "mine_checks screen_answers",
    "api.sql": "sql",
    "api.trend": "trend",
    "workflows.importing": "import_traces",
    "workflows.simulate.arksim.metrics": "LLM ChatMessage QualitativeMetric QualResult "
    "QuantitativeMetric QuantResult ScoreInput format_chat_history",
}
# Upstream CIAgent's names and modules that we do not have, by what to use instead.
_LEFT_OUT = {
    "Use the command `ciagent save` or `ciagent record`.": "save_baseline",
    "Use the command `ciagent baselines --format json`.": "list_baselines load_baseline "
    "load_versioned_baseline baselines",
    "Use the command `ciagent diff --format json`.": "diff diff_baselines DiffReport diff_engine",
    "Model and tool calls are captured without an adapter; see ciagent.TraceContext.": "adapters",
    "Freeze tools with ciagent.world, or try a spec with `ciagent test --mock`.": "mocks",
    "Import its names from `ciagent` itself.": "capture engine exceptions loader runner schema",
}


def _refuse_if_left_out(name: str) -> None:
    for instead, names in _LEFT_OUT.items():
        if name in names.split():
            # `from ciagent import name` would discard the message of an AttributeError.
            raise ImportError(f"Upstream CIAgent's ciagent.{name} is not available here. {instead}")


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            return getattr(import_module(f"ciagent.{module}"), name)
    _refuse_if_left_out(name)
    raise AttributeError(f"module 'ciagent' has no attribute {name!r}")


class _LeftOutModules:
    """The last import finder, which explains `import ciagent.mocks` and the like."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name.startswith("ciagent."):
            _refuse_if_left_out(name.removeprefix("ciagent."))


sys.meta_path.append(_LeftOutModules)
