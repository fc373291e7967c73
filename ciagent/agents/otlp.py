"""Reads a live agent's OpenTelemetry spans, with the importer that reads them from files."""

from typing import Any

from ciagent.core.trace import Span
from ciagent.ingest.plugin.importer import Origin, TableOptions
from ciagent.ingest.plugin.registry import importers


def translated(record: dict[str, Any]) -> list[Span]:
    """`record` is an OTLP request or `{"spans": [...]}`. A malformed span is left out."""
    importer, origin = importers()["otel"], Origin("live", "live", "live", 1, (), TableOptions())
    if not importer.recognises(record, origin):
        return []
    return [item for item in importer.translate(record, origin) if isinstance(item, Span)]
