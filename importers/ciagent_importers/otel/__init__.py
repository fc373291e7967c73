"""OpenTelemetry spans in every container. The `dialects` package reads their attributes."""

from collections.abc import Callable, Iterable
from typing import Any

from ciagent.core.jsontext import decoded
from ciagent.importer import Importer, Origin, Translated
from ciagent_importers.otel import flat, jaeger, otlp

_Translate = Callable[[dict[str, Any], Origin], Iterable[Translated]]
_SPAN_MARKS = ("resourceSpans", "resource_spans", "spanId", "span_id")


def _container(record: dict[str, Any]) -> _Translate | None:
    if otlp.is_request(record):
        return lambda request, origin: otlp.translate(request)
    if jaeger.is_export(record):
        return lambda export, origin: jaeger.translate(export)
    return flat.translate if flat.recognises(record) else None


def _wrapped(record: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the OTLP request or the span that a log line or an API reply holds in one field."""
    for value in record.values():
        if isinstance(value, str) and any(mark in value for mark in _SPAN_MARKS):
            value = decoded(value[max(value.find("{"), 0) :])  # a logger may put a prefix first
        if isinstance(value, dict) and (otlp.is_request(value) or flat.is_complete_span(value)):
            return value
    return None


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return bool(_container(record) or _wrapped(record))


def _translate(record: dict[str, Any], origin: Origin) -> Iterable[Translated]:
    if translate := _container(record):
        return translate(record, origin)
    return _translate(_wrapped(record) or {}, origin)


importer = Importer(_recognises, _translate)
