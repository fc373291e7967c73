"""The span type that every source is translated to."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

TRACED_TOOLS = "ciagent.traced_tools"
"""The attribute of a live turn's root span that lists the tools whose every call is recorded."""


class SpanKind(StrEnum):
    LLM = "llm"
    TOOL = "tool"
    RETRIEVER = "retriever"
    EMBEDDING = "embedding"
    AGENT = "agent"
    CHAIN = "chain"
    GUARDRAIL = "guardrail"
    EVALUATOR = "evaluator"
    HANDOFF = "handoff"
    """Its attribute `to_agent` names the agent that took over."""
    MESSAGE = "message"
    """A turn of the user or the system in a recorded conversation."""
    TRACE = "trace"
    """Not a step: it holds what the source says about the whole trace, such as a table's row."""


class Span(Struct, kw_only=True, gc=False):
    """One step of a trace. None means unknown. Records with the same ids are merged.

    An importer sets what the source records. `question`, `answer`, `context` and `requested_tools`
    are found in `input` and `output` during the import, unless the importer has set them.
    """

    trace_id: str
    span_id: str
    parent_id: str | None = None
    kind: SpanKind | None = None
    name: str | None = None
    started_us: int | None = None
    """Microseconds since 1970, UTC."""
    ended_us: int | None = None
    input: Any = None
    """Text, JSON text or decoded JSON, in any provider's message layout."""
    output: Any = None
    attributes: dict[str, Any] | None = None
    resource: dict[str, Any] | None = None
    events: list[dict[str, Any]] | None = None
    session_id: str | None = None
    tags: list[str] | None = None
    error: str | None = None
    dropped_attributes: int | None = None
    scope: str | None = None
    """The instrumentation that recorded the span."""

    tool_name: str | None = None
    call_id: str | None = None
    """The provider's id of this model response or tool call, used to find duplicates."""
    model: str | None = None
    llm_calls: int | None = None
    """The number of model calls, if the span stands for more than one."""
    input_tokens: int | None = None
    """Includes cached tokens."""
    output_tokens: int | None = None
    """Includes reasoning tokens."""
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    in_totals: bool = True
    """False for work that belongs to another run, such as copied context."""
    has_children: bool | None = None
    """True if the source says so. If the children are not exported, tool use is unknown."""
    parent_by_time: bool = False
    """For a source without ids: the parent is the shortest span that encloses this one."""
    trace_by_parent: bool = False
    """For a span that names no trace: `trace_id` holds its parent's id until the root is found."""
    position: int | None = None
    """The order of spans without times. By default, their order in the input."""
    document_key: str | None = None
    """For a source whose ids are not unique: spans with another key form another trace."""

    question: str | None = None
    answer: str | None = None
    context: str | None = None
    requested_tools: list[str] | None = None

    dataset: str | None = None
    reference: str | None = None
    cluster: str | None = None

    release: str | None = None
    """The version of the application. By default, it is read from the attributes."""
    history: Any = None
    """The earlier turns, in any provider's message layout. By default, those in `input`."""
    documents: Any = None
    """The context as a list of texts or document objects, for a source that keeps them apart."""
