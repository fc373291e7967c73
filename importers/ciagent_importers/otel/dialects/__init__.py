"""Reads a span's attributes. A span can mix dialects: the first one to set a field wins.

To add one, write a module with a `Dialect` and list it here.
"""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin import fields
from ciagent_importers.event_spans import join_events_of_one_call
from ciagent_importers.otel.dialects import (
    adk,
    crewai,
    genai,
    langfuse,
    logfire,
    mlflow,
    monocle,
    openinference,
    openllmetry,
    vercel,
)
from ciagent_importers.otel.dialects.dialect import Dialect

# Specific dialects come first, because many frameworks add less detailed GenAI attributes too.
DIALECTS = (
    langfuse.DIALECT,
    mlflow.DIALECT,
    vercel.DIALECT,
    adk.DIALECT,
    openinference.DIALECT,
    crewai.DIALECT,
    logfire.DIALECT,
    genai.DIALECT,
    openllmetry.DIALECT,
    monocle.DIALECT,
)
_TOTAL_TOKEN_KEYS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")
_SESSION_KEYS = ("session.id", "gen_ai.conversation.id", "session_id")


class _Readers(Struct, frozen=True):
    """What applies to the spans that have one set of attribute and event names."""

    dialects: tuple[Dialect, ...]
    session_keys: tuple[str, ...]
    total_token_keys: tuple[str, ...]


def interpret(span: Span) -> list[Span | Score]:
    """Returns the span, filled in from its attributes and events, and the scores in it."""
    attributes = span.attributes or {}
    names = tuple(attributes)
    if span.events:
        names += tuple([str(event["name"]) for event in span.events])
    readers = _readers_for(names)
    for dialect in readers.dialects:
        dialect.read(span, attributes)
    if span.session_id is None:
        session = readers.session_keys and fields.first(attributes, *readers.session_keys)
        if session := session or (span.resource and span.resource.get("session.id")):
            span.session_id = fields.text(session)
    if span.tool_name is not None and span.kind is not SpanKind.TOOL:
        span.tool_name = None
    if readers.total_token_keys:
        total = fields.first(attributes, *readers.total_token_keys)
        fields.add_tokens_missing_from_parts(span, total)
    join_events_of_one_call(span)
    if span.events:
        _note_exception(span, span.events)
    found: list[Span | Score] = [span]
    for dialect in readers.dialects:
        if dialect.scores:
            found += dialect.scores(span, attributes)
    return found


def identify(name: str | None, attributes: dict[str, Any]) -> Span:
    """Returns a span filled in from these attributes, for formats that keep the originals."""
    span = Span(trace_id="", span_id="", name=name)
    for dialect in _readers_for(tuple(attributes)).dialects:
        dialect.read(span, attributes)
    return span


@lru_cache(maxsize=4096)
def _readers_for(names: tuple[str, ...]) -> _Readers:
    present = set(names)
    used = (d for d in DIALECTS if any(name.startswith(d.prefixes) for name in names))
    return _Readers(
        tuple(dialect.narrowed(present) for dialect in used),
        tuple(key for key in _SESSION_KEYS if key in present),
        tuple(key for key in _TOTAL_TOKEN_KEYS if key in present),
    )


def _note_exception(span: Span, events: list[dict[str, Any]]) -> None:
    # On a span of no known kind, such as a cancelled queue read, an exception is not a failure.
    if span.error == "error" or (span.error is None and span.kind is not None):
        for event in events:
            if event["name"] == "exception":
                details = (
                    event["attributes"].get(f"exception.{part}") for part in ("type", "message")
                )
                span.error = ": ".join(map(str, filter(None, details))) or "error"
