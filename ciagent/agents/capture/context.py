"""Upstream CIAgent's `TraceContext`, for adapters that build their own `Trace`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, cast

from ciagent.agents.capture.hooks import install
from ciagent.agents.capture.recording import current, now_us, recording
from ciagent.core.snapshot import snapshot
from ciagent.core.upstream import models
from ciagent.core.usercode.host import call_parent, is_hosted


class TraceContext:
    """When the `with` block ends, `trace` holds the model and tool calls made inside it."""

    def __init__(self, agent_name: str = "", test_name: str = "") -> None:
        self._root = models.Span(name=agent_name)
        self.trace = models.Trace(agent_name=agent_name, test_name=test_name, spans=[self._root])
        self._exits = ExitStack()
        self._filled: dict[str, Any] = {}
        """The values that `_update` gave to fields of the root span, which it may replace."""

    def __enter__(self) -> "TraceContext":
        install()
        self._started_us = now_us()
        self._recording = self._exits.enter_context(recording(current()))
        return self

    def __exit__(self, *exception: object) -> None:
        with self._exits:
            nodes = self._update()
        if self.trace.graph_state and "final_output" in self.trace.metadata:
            self.trace.spans += (models.Span(**node) for node in nodes)

    def _update(self) -> list[dict[str, Any]]:
        """Fills in the calls so far, where the user has given none. Returns a graph's nodes."""
        found, root = _read("read_steps", self._recording.steps()), self._root
        for name, value in self._filled.items():
            if getattr(root, name) is value:
                setattr(root, name, None if name == "output_data" else [])
        self._filled = {}
        if not any(span.llm_calls for span in self.trace.spans):
            self._filled["llm_calls"] = [models.LLMCall(**call) for call in found["llm_calls"]]
        if not self.trace.tool_call_details:
            self._filled["tool_calls"] = [models.ToolCall(**call) for call in found["tool_calls"]]
        if root.output_data is None:
            self._filled["output_data"] = found["answer"]
        for name, value in self._filled.items():
            setattr(root, name, value)
        root.duration_ms = (now_us() - self._started_us) / 1000
        self.trace.compute_metrics()
        return list(found["nodes"])

    def attach_langgraph_state(self, state: Mapping[str, Any]) -> None:
        """Takes the answer and the tool calls from a graph's final state."""
        self.trace.graph_state = snapshot(dict(state))
        found = _read("read_graph_state", self.trace.graph_state)
        if found["answer"] is not None:
            self.trace.metadata.setdefault("final_output", found["answer"])
        if found["tool_calls"]:
            self._root.tool_calls = [models.ToolCall(**call) for call in found["tool_calls"]]
        self.trace.compute_metrics()

    attach = attach_langgraph_state


def langgraph_trace(agent_name: str = "") -> TraceContext:
    """A `TraceContext` to which a graph's final state is given with `attach`."""
    context = TraceContext(agent_name)
    context.trace.framework = "langgraph"
    return context


@contextmanager
def live_trace(test_name: str) -> Iterator[models.Trace]:
    """Yields a `Trace` that shows the calls made so far, each time that it is read."""
    with TraceContext(test_name=test_name) as context:
        yield cast(models.Trace, _LiveTrace(context))


class _LiveTrace:
    def __init__(self, context: TraceContext) -> None:
        object.__setattr__(self, "_context", context)

    def __getattribute__(self, name: str) -> Any:
        context = object.__getattribute__(self, "_context")
        if context._recording.is_open:
            context._update()
        return getattr(context.trace, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "_context").trace, name, value)


def _read(reader: str, data: Any) -> Any:
    """The readers need ciagent's dependencies, so they always run in ciagent's own process."""
    if is_hosted():
        return call_parent(reader, data=data).result()
    from ciagent.agents.capture.upstream_trace import READERS

    return READERS[reader](data)
