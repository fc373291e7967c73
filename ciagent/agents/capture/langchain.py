"""LangChain's and LangGraph's runs, through their hook for callback handlers."""

from copy import copy
from types import ModuleType
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler

from ciagent.agents.capture.merge import LANGCHAIN
from ciagent.agents.capture.recording import Recording, current, enclosing_span_id, now_us
from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span, SpanKind
from ciagent.core.usercode.loading import describe
from ciagent.ingest.plugin.fields import count, first, mapping, text


def watch(context: ModuleType) -> None:
    context.register_configure_hook(_CurrentHandler(), True)


class _CurrentHandler:
    """Stands where LangChain expects a context variable."""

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
        self._spans: dict[UUID, Span] = {}
        # For each run, its own span or the nearest one above it.
        self._span_ids: dict[UUID | None, str | None] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        """Of all the runnables, only the outermost and a graph's nodes are steps."""
        node = mapping(run.get("metadata")).get("langgraph_node")
        is_node = node == run.get("name") and "langsmith:hidden" not in (run.get("tags") or ())
        if is_node or run.get("parent_run_id") not in self._span_ids:
            self._start(SpanKind.CHAIN, serialized, inputs, run)
        else:
            self._span_ids[run["run_id"]] = self._span_ids[run.get("parent_run_id")]

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        span = self._start(SpanKind.LLM, serialized, messages[0], run)
        asked = first(mapping(run.get("invocation_params")), "model", "model_name")
        span.model = text(snapshot(mapping(run.get("metadata")).get("ls_model_name") or asked))

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self.on_chat_model_start(serialized, prompts, **run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        given = run.get("inputs")
        span = self._start(SpanKind.TOOL, serialized, input_str if given is None else given, run)
        span.tool_name = text(snapshot(mapping(serialized).get("name"))) or span.name
        span.call_id = text(snapshot(run.get("tool_call_id")))

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._start(SpanKind.RETRIEVER, serialized, query, run)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        self._end(run, outputs)

    def on_retriever_end(self, documents: Any, **run: Any) -> None:
        self._end(run, documents)

    def on_tool_end(self, output: Any, **run: Any) -> None:
        is_message = getattr(output, "type", None) == "tool"
        span = self._end(run, output.content if is_message else output)
        if span and is_message and output.status == "error":
            span.error = text(span.output) or "error"

    def on_llm_end(self, response: Any, **run: Any) -> None:
        said = next((choice for choices in response.generations for choice in choices), None)
        message = getattr(said, "message", None)
        if not (span := self._end(run, message or getattr(said, "text", None))):
            return
        output = mapping(span.output)
        span.call_id = text(mapping(output.get("response_metadata")).get("id"))
        usage = mapping(output.get("usage_metadata"))
        cache = mapping(usage.get("input_token_details"))
        span.input_tokens = count(usage.get("input_tokens"))
        span.output_tokens = count(usage.get("output_tokens"))
        span.cache_read_tokens = count(cache.get("cache_read"))
        span.cache_write_tokens = count(cache.get("cache_creation"))

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        # LangGraph raises to interrupt a graph, or to hand over to another.
        is_control = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
        if (span := self._end(run, None)) and not is_control:
            span.error = describe(error)

    on_llm_error = on_tool_error = on_retriever_error = on_chain_error

    def _start(self, kind: SpanKind, serialized: Any, given: Any, run: dict[str, Any]) -> Span:
        metadata = snapshot(run.get("metadata"))
        span = Span(
            trace_id="",
            span_id=run["run_id"].hex,
            parent_id=self._span_ids.get(run.get("parent_run_id")) or enclosing_span_id(),
            kind=kind,
            name=text(snapshot(run.get("name") or mapping(serialized).get("name"))) or kind.value,
            started_us=now_us(),
            input=snapshot(given),
            attributes={"metadata": metadata} if metadata else None,
            scope=LANGCHAIN,
        )
        self._spans[run["run_id"]], self._span_ids[run["run_id"]] = span, span.span_id
        self._recording.add(lambda: [copy(span)])
        return span

    def _end(self, run: dict[str, Any], output: Any) -> Span | None:
        if span := self._spans.pop(run["run_id"], None):
            span.ended_us, span.output = now_us(), snapshot(output)
        return span
