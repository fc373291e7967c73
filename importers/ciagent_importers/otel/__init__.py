"""OpenTelemetry, in every container. What the attributes mean is the business of `dialects`."""

from collections.abc import Iterable
from typing import Any

from ciagent.importer import Importer, Origin, Translated
from ciagent_importers.otel import flat, jaeger, otlp


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """Capture tools and query APIs put the request under a key of their own."""
    for key in ("data", "trace", "result"):
        if isinstance(inner := record.get(key), dict) and otlp.is_request(inner):
            return inner
    return record


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return (
        otlp.is_request(_unwrapped(record)) or jaeger.is_export(record) or flat.recognises(record)
    )


def _translate(record: dict[str, Any], origin: Origin) -> Iterable[Translated]:
    if otlp.is_request(request := _unwrapped(record)):
        return otlp.translate(request)
    if jaeger.is_export(record):
        return jaeger.translate(record)
    return flat.translate(record, origin)


importer = Importer(_recognises, _translate)
