"""What an importer or a source is written against. See docs/architecture.md."""

from ciagent.importer.plugin import (
    Importer,
    Note,
    Origin,
    TableOptions,
    Translated,
    WholeFileError,
    translate_each,
)
from ciagent.importer.source import Feed, Source, Window
from ciagent.outcome import Status
from ciagent.trace import Score, Span, SpanKind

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
