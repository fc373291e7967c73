"""Records LangChain's and LangGraph's runs, through their hook for callback handlers."""

from collections.abc import Callable
from types import ModuleType
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler

from ciagent.agents.capture.recording import (
    FRAMEWORK_TOOLS,
    LANGCHAIN,
    RawStep,
    Recording,
    current,
    enclosing_span_id,
    note_unattributed,
    now_us,
)
from ciagent.core.snapshot import snapshot
from ciagent.core.usercode.loading import describe
from ciagent.core.usercode.patching import wrap_method


def watch_runs(context: ModuleType) -> None:
    context.register_configure_hook(_CurrentHandler(), True)


def watch_tools(tools: ModuleType) -> None:
    wrap_method(tools.BaseTool, "__init__", _create_tool)
    for name in ("run", "arun"):
        wrap_method(tools.BaseTool, name, _run_tool)


def _create_tool(create: Callable[..., None], tool: Any, args: Any, kwargs: Any) -> None:
    create(*args, **kwargs)
    FRAMEWORK_TOOLS.add(tool.name)


def _run_tool(run: Callable[..., Any], tool: Any, args: Any, kwargs: Any) -> Any:
    if not current():
        note_unattributed(tool.name)
    return run(*args, **kwargs)


class _CurrentHandler:
    """Has the `get` of the context variable that LangChain expects."""

    def get(self) -> "_CallbackHandler | None":
        if not (recording := current()):
            return None
        handler: _CallbackHandler = recording.state.setdefault(
            LANGCHAIN, _CallbackHandler(recording)
        )
        return handler


class _CallbackHandler(BaseCallbackHandler):
    run_inline = True

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._running: dict[UUID, RawStep] = {}
        # For each run, its own span or the nearest one above it.
        self._span_ids: dict[UUID | None, str | None] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        """Of all the runnables, only the outermost one and a graph's nodes are steps."""
        node = (run.get("metadata") or {}).get("langgraph_node")
        is_node = node == run.get("name") and "langsmith:hidden" not in (run.get("tags") or ())
        if is_node or run.get("parent_run_id") not in self._span_ids:
            self._start("chain", serialized, inputs, run)
        else:
            self._span_ids[run["run_id"]] = self._span_ids[run.get("parent_run_id")]

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        step = self._start("llm", serialized, messages[0], run)
        request, metadata = run.get("invocation_params") or {}, run.get("metadata") or {}
        model = metadata.get("ls_model_name") or request.get("model") or request.get("model_name")
        step["model"], step["tools"] = _text(model), snapshot(request.get("tools"))

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self.on_chat_model_start(serialized, prompts, **run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        given = run.get("inputs")
        step = self._start("tool", serialized, input_str if given is None else given, run)
        step["tool_name"] = _text((serialized or {}).get("name")) or step["name"]
        step["call_id"] = _text(run.get("tool_call_id"))

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._start("retriever", serialized, query, run)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        self._end(run, outputs)

    def on_retriever_end(self, documents: Any, **run: Any) -> None:
        self._end(run, documents)

    def on_tool_end(self, output: Any, **run: Any) -> None:
        is_message = getattr(output, "type", None) == "tool"
        step = self._end(run, output.content if is_message else output)
        if step and is_message and output.status == "error":
            step["error"] = _text(step["output"]) or "error"

    def on_llm_end(self, response: Any, **run: Any) -> None:
        choice = next((choice for choices in response.generations for choice in choices), None)
        self._end(run, getattr(choice, "message", None) or getattr(choice, "text", None))

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        # LangGraph raises an exception to interrupt a graph, or to hand over to another.
        is_control = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
        if (step := self._end(run, None)) and not is_control:
            step["error"] = describe(error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def _start(self, kind: str, serialized: Any, given: Any, run: dict[str, Any]) -> RawStep:
        metadata = snapshot(run.get("metadata"))
        step = {
            "source": LANGCHAIN,
            "kind": kind,
            "span_id": run["run_id"].hex,
            "parent_id": self._span_ids.get(run.get("parent_run_id")) or enclosing_span_id(),
            "name": _text(run.get("name") or (serialized or {}).get("name")) or kind,
            "started_us": now_us(),
            "input": snapshot(given),
            "attributes": {"metadata": metadata} if metadata else None,
        }
        self._running[run["run_id"]], self._span_ids[run["run_id"]] = step, step["span_id"]
        self._recording.add(step.copy)
        return step

    def _end(self, run: dict[str, Any], output: Any) -> RawStep | None:
        if step := self._running.pop(run["run_id"], None):
            step["ended_us"], step["output"] = now_us(), snapshot(output)
        return step


def _text(value: object) -> str | None:
    return str(snapshot(value)) if value else None
