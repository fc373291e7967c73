"""An HTTP server for OTLP exports: protobuf or JSON, plain or compressed."""

import socket
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import json_bytes, parse_json
from ciagent.ingest.plugin.importer import SHAPE_ERRORS
from ciagent.ingest.protobuf import OtlpMessage

MAX_REQUEST_BYTES = 32 * 2**20
_NOT_OTLP = "the request body is not valid OTLP"
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


@dataclass(frozen=True)
class RejectedRecords:
    """The spans or log records that were left out of a request that was otherwise accepted."""

    count: int
    reason: str


class RequestRefusedError(Exception):
    """Makes the server answer with an error status. Exporters send again after a 503."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class OtlpServer(ThreadingTCPServer):
    """Passes each request to `accept` as OTLP JSON, and answers after `accept` has returned.

    Both callbacks run on the request's own thread. The constructor raises `OSError` if the port
    cannot be used.
    """

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(
        self,
        host: str,
        port: int,
        accept: Callable[[dict[str, Any]], RejectedRecords | None],
        on_refusal: Callable[[RequestRefusedError], None] = lambda refusal: None,
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.accept, self.on_refusal = accept, on_refusal
        super().__init__((host, port), _OtlpHandler)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        # The garbage collector may call this on the serving thread, which cannot wait for itself.
        threading.Thread(target=self.shutdown, daemon=True).start()
        self.server_close()


class _OtlpHandler(BaseHTTPRequestHandler):
    server: OtlpServer
    timeout = 30

    def do_POST(self) -> None:
        content_type = self.headers.get_content_type()
        try:
            rejected = self._deliver(content_type)
        except RequestRefusedError as refusal:
            self.server.on_refusal(refusal)
            self.send_error(refusal.status, explain=str(refusal))
            return
        reply = self._reply(rejected, content_type)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def _deliver(self, content_type: str) -> RejectedRecords | None:
        try:
            body = self._body()
            if content_type not in (_JSON, _PROTOBUF):
                reason = f"the content type is neither {_PROTOBUF} nor {_JSON}"
                raise RequestRefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
            if self._signal() == "metrics":
                return None
            body = self._decompressed(body)
            request = parse_json(body) if content_type == _JSON else OtlpMessage(body).decode()
            if request == {}:  # an export without spans is valid
                return None
            if not isinstance(request, dict) or not any(map(_holds_resources, request)):
                raise RequestRefusedError(HTTPStatus.BAD_REQUEST, _NOT_OTLP)
            return self.server.accept(request)
        except (*SHAPE_ERRORS, CiagentError, RecursionError, zlib.error):
            raise RequestRefusedError(HTTPStatus.BAD_REQUEST, _NOT_OTLP) from None

    def _signal(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            size = _check_size(int(self.headers.get("Content-Length", 0)))
            return self._read(size)
        body = bytearray()
        while size := _check_size(int(self.rfile.readline(100).partition(b";")[0], 16)):
            _check_size(len(body) + size)
            body += self._read(size + 2)[:size]
        self.rfile.readline(100)
        return bytes(body)

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise RequestRefusedError(HTTPStatus.BAD_REQUEST, "the request body is cut off")
        return data

    def _decompressed(self, body: bytes) -> bytes:
        encoding = self.headers.get("Content-Encoding", "").lower()
        if encoding in ("", "identity", "none"):
            return body
        if encoding not in ("gzip", "deflate"):
            reason = "the request is compressed with something other than gzip or deflate"
            raise RequestRefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
        decompressor = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = decompressor.decompress(body, MAX_REQUEST_BYTES + 1)
        _check_size(len(body))
        if not decompressor.eof:
            raise RequestRefusedError(HTTPStatus.BAD_REQUEST, "the request body is cut off")
        return body

    def _reply(self, rejected: RejectedRecords | None, content_type: str) -> bytes:
        if rejected is None:
            return b"{}" if content_type == _JSON else b""
        if content_type == _JSON:
            key = "rejectedLogRecords" if self._signal() == "logs" else "rejectedSpans"
            details = {key: str(rejected.count), "errorMessage": rejected.reason}
            return json_bytes({"partialSuccess": details})
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

        # The reply for logs has the same field numbers, so one message serves both signals.
        partial = service.ExportTracePartialSuccess(
            rejected_spans=rejected.count, error_message=rejected.reason
        )
        return service.ExportTraceServiceResponse(partial_success=partial).SerializeToString()

    def handle(self) -> None:
        with suppress(OSError):  # the exporter closed the connection
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _holds_resources(key: str) -> bool:
    return key.startswith("resource")  # resourceSpans or resourceLogs, in either spelling


def _check_size(size: int) -> int:
    if not 0 <= size <= MAX_REQUEST_BYTES:
        reason = f"the request is larger than {MAX_REQUEST_BYTES // 2**20} MB"
        raise RequestRefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    return size
