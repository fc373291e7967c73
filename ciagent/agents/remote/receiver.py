"""An OTLP/HTTP receiver on loopback. A span is tied to its turn by the trace id that we sent."""

import asyncio
import socket
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from ciagent.agents.otlp import translated
from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import parse_json
from ciagent.core.spec.schema import TraceReceiver
from ciagent.core.trace import Span
from ciagent.ingest.plugin.importer import SHAPE_ERRORS
from ciagent.ingest.protobuf import OtlpMessage

_LARGEST_EXPORT = 32 * 2**20
_QUIET_S = 0.1
_POLL_S = 0.02
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


class Arrivals:
    """The spans of one turn."""

    def __init__(self, parent_id: str) -> None:
        self._parent_id = parent_id
        self._spans: list[Span] = []
        self._last_at = 0.0

    def add(self, span: Span) -> None:
        self._last_at = time.monotonic()
        if span.parent_id == self._parent_id:
            span.parent_id = None
        if span not in self._spans:  # exporters retry
            self._spans.append(span)

    def spans(self) -> list[Span]:
        """Empty unless one is of a known kind."""
        spans = list(self._spans)
        return spans if any(span.kind for span in spans) else []

    async def wait(self, longest_s: float) -> list[Span]:
        """Until the spans form a whole tree and no more have come for a moment."""
        started = time.monotonic()
        while (now := time.monotonic()) < started + longest_s:
            spans = list(self._spans)
            parents = {span.parent_id for span in spans} - {span.span_id for span in spans}
            if parents == {None} and now > max(self._last_at, started) + _QUIET_S:
                break
            await asyncio.sleep(_POLL_S)
        return self.spans()


class Receiver:
    """Listens for as long as an agent refers to it."""

    def __init__(self, host: str, port: int) -> None:
        try:
            self._server = _Server(host, port)
        except OSError as error:
            raise CiagentError(
                f"the trace receiver cannot listen on {host}:{port}: {error.strerror}",
                hint="Stop what listens there, or set another trace_receiver.port.",
            ) from None
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        weakref.finalize(self, self._server.stop).atexit = False

    @contextmanager
    def expecting(self, trace_id: str, parent_id: str) -> Iterator[Arrivals]:
        self._server.expected[trace_id] = Arrivals(parent_id)
        try:
            yield self._server.expected[trace_id]
        finally:
            del self._server.expected[trace_id]


_listening: weakref.WeakValueDictionary[tuple[str, int], Receiver] = weakref.WeakValueDictionary()


def receiver_at(settings: TraceReceiver) -> Receiver:
    place = ("127.0.0.1" if settings.host == "localhost" else settings.host, settings.port)
    receiver = _listening[place] = _listening.get(place) or Receiver(*place)
    return receiver


class _Server(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.expected: dict[str, Arrivals] = {}
        super().__init__((host, port), _OtlpHandler)

    def stop(self) -> None:
        # The collector may call this on the serving thread, which cannot wait for itself.
        threading.Thread(target=self.shutdown, daemon=True).start()
        self.server_close()


class _Refused(Exception):
    def __init__(self, status: HTTPStatus) -> None:
        self.status = status


class _OtlpHandler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_POST(self) -> None:
        kind = self.headers.get_content_type()
        try:
            spans = self._spans(kind)
        except _Refused as refused:
            self.send_error(refused.status)
            return
        except (*SHAPE_ERRORS, CiagentError, RecursionError, zlib.error):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        for span in spans:
            if arrivals := self.server.expected.get(span.trace_id):
                arrivals.add(span)
        accepted = b"{}" if kind == _JSON else b""
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(accepted)))
        self.end_headers()
        self.wfile.write(accepted)

    def _spans(self, kind: str) -> list[Span]:
        body = self._body()
        if kind not in (_JSON, _PROTOBUF):
            raise _Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if self.path.rstrip("/").endswith("/v1/metrics"):
            return []
        if self.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate"):
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, _LARGEST_EXPORT + 1)
            _check_size(len(body))
        return translated(parse_json(body) if kind == _JSON else OtlpMessage(body).decode())

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(_check_size(int(self.headers.get("Content-Length", 0))))
        body = bytearray()
        while size := _check_size(int(self.rfile.readline(100).partition(b";")[0], 16)):
            _check_size(len(body) + size)
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline(100)
        return bytes(body)

    def handle(self) -> None:
        with suppress(OSError):  # the exporter gave up
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _check_size(size: int) -> int:
    if not 0 <= size <= _LARGEST_EXPORT:
        raise _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return size
