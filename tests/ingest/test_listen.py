"""`import --listen`, with the real OpenTelemetry exporter and with hand-made requests."""

import gzip
import json
import queue
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ciagent import CiagentError
from ciagent.ingest import listen
from ciagent.ingest.options import ImportOptions
from ciagent.store import Store
from tests.ingest.exports import RESULT, chat, request, span, tool


@contextmanager
def listening(monkeypatch, **options):
    """The listener merges only when it starts and when it stops."""
    monkeypatch.setattr(listen, "_MERGE_INTERVAL_S", 600)
    lines, stop = queue.Queue(), threading.Event()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(listen.listen, Store(), 0, ImportOptions(**options), lines.put, stop)
        try:
            url = re.search(r"http://[\d.:]+\d", lines.get(timeout=60))[0]
            yield SimpleNamespace(url=f"{url}/v1/traces", result=done.result)
        finally:
            stop.set()


def post(url, body, content_type="application/json", **headers):
    try:
        with urlopen(Request(url, body, {"Content-Type": content_type, **headers})) as reply:
            return reply.status, json.load(reply)
    except HTTPError as error:
        error.close()
        return error.code, None


def test_the_real_exporter_sends_a_trace_span_by_span(monkeypatch, sql):
    with listening(monkeypatch) as listener:
        provider = TracerProvider()
        exporter = OTLPSpanExporter(listener.url, compression=Compression.Gzip)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        tracer = provider.get_tracer("shop")
        with tracer.start_as_current_span("POST /chat"):
            tracer.start_span("search", attributes=tool("search_kb")).end()
            tracer.start_span("chat", attributes=chat("Q", "A", (9, 1))).end()
        provider.shutdown()
        assert sql("SELECT 1 AS free") == [{"free": 1}]
        with pytest.raises(CiagentError, match="another"):
            listen.listen(Store(), 0, ImportOptions(), stop=threading.Event())
    result = listener.result()
    assert (result.traces.total, result.spans.new, result.left_out, result.notes) == (1, 3, [], [])
    assert sql("SELECT question, answer, context FROM answers") == [
        {"question": "Q", "answer": "A", "context": RESULT}
    ]


def test_what_was_acknowledged_survives_a_crash_and_is_redacted_on_disk(monkeypatch, sql):
    body = json.dumps(request(span(1, chat("I am ana@example.com", "A")))).encode()
    with listening(monkeypatch, redact=True) as listener:
        assert post(listener.url, gzip.compress(body), **{"Content-Encoding": "gzip"}) == (200, {})
        shutil.copytree(".ciagent", "crashed")
    on_disk = b"".join(path.read_bytes() for path in Path("crashed").rglob("*.parquet"))
    assert (b"[EMAIL_" in on_disk, b"ana@example.com" in on_disk) == (True, False)
    listen.import_leftover_requests(Store("crashed/store.duckdb"))
    assert sql("SELECT answer FROM answers", "--store", "crashed/store.duckdb") == [{"answer": "A"}]


def test_bad_requests_are_refused_and_named(monkeypatch):
    half_good = request(span(1, chat("Q", "A")), span(2, spanId=""))
    packed = gzip.compress(json.dumps(half_good).encode())
    with listening(monkeypatch) as listener:
        statuses = [
            post(listener.url, b"{")[0],
            post(listener.url, b'{"question": "Q", "answer": "A"}')[0],
            post(listener.url, b"[1]")[0],
            post(listener.url, packed[:-9], **{"Content-Encoding": "gzip"})[0],
            post(listener.url, b"\xff\xff", "application/x-protobuf")[0],
            post(listener.url, b"x", "text/plain")[0],
        ]
        _, reply = post(listener.url, json.dumps(half_good).encode())
    assert statuses == [400, 400, 400, 400, 400, 415]
    assert reply["partialSuccess"]["rejectedSpans"] == "1"
    result = listener.result()
    assert (result.spans.new, sum(group.records for group in result.left_out)) == (1, 7)
