"""Converts OTLP protobuf to the OTLP JSON that the importer reads."""

from dataclasses import dataclass
from typing import Any

from ciagent.core.errors import CiagentError

_SPAN_ID_BYTES = 8


@dataclass(frozen=True, slots=True)
class OtlpMessage:
    body: bytes

    def decode(self) -> dict[str, Any]:
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

        # These messages have the same wire format as the export requests. The bytes do not say
        # whether they are traces or logs, but a log record read as a span has no span id.
        try:
            traces = TracesData.FromString(self.body)
            scopes = (scope for resource in traces.resource_spans for scope in resource.scope_spans)
            if any(len(span.span_id) == _SPAN_ID_BYTES for s in scopes for span in s.spans):
                return MessageToDict(traces, use_integers_for_enums=True)
        except DecodeError:
            pass
        try:
            return MessageToDict(LogsData.FromString(self.body), use_integers_for_enums=True)
        except DecodeError:
            raise CiagentError(
                "the binary data is not OTLP protobuf, or is truncated", hint="Export it again."
            ) from None


def starts_like_otlp(head: bytes) -> bool:
    """Whether `head` starts protobuf field 1, and inside it a resource or a scope."""
    if not head.startswith(b"\n"):
        return False
    inside = next((at + 1 for at in range(1, min(6, len(head))) if head[at] < 0x80), None)
    if inside is None or head[inside : inside + 1] not in (b"\x0a", b"\x12"):
        return False
    # Text may start with blank lines too, but has no such bytes.
    return any(tag in head[:256] for tag in (b"\x12", b"\x00", b"\x10"))
