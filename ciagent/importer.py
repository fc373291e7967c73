"""What an importer or a source is written against. See docs/architecture.md."""

from ciagent.core.outcome import Status
from ciagent.core.score import Score
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.importer import (
    Importer,
    Note,
    Origin,
    TableOptions,
    Translated,
    WholeFileError,
    translate_each,
)
from ciagent.ingest.plugin.source import Feed, Source, Window

__all__ = [
    "Feed",
    "Importer",
    "Note",
    "Origin",
    "Score",
    "Source",
    "Span",
    "SpanKind",
    "Status",
    "TableOptions",
    "Translated",
    "WholeFileError",
    "Window",
    "translate_each",
]
