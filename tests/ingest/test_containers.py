"""However an export is packed or saved, it gives the same trace."""

import base64
import gzip
import io
import json
import os
import zipfile
from pathlib import Path

import pytest
import zstandard
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.ingest.exports import EXPECTED, SUMMARY, Talk, iso, otel_spans, otlp, request, write

SPANS = otel_spans(Talk())
IDS = ("traceId", "spanId", "parentSpanId")


def text(document, **layout):
    return json.dumps(document, ensure_ascii=False, **layout)


def respelled(spell):
    return [span | {key: spell(span[key]) for key in IDS if span[key]} for span in SPANS]


def as_base64(hex_id):
    return base64.b64encode(bytes.fromhex(hex_id)).decode()


def protobuf(spans):
    spans = [s for s, raw in zip(respelled(as_base64), SPANS, strict=True) if raw in spans]
    return ParseDict(request(*spans), ExportTraceServiceRequest()).SerializeToString()


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def plain(span):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}


def seconds(span, key):
    return (int(span[key]) - int(SPANS[0]["startTimeUnixNano"])) // 10**9


def console(span):
    return {
        "name": span["name"],
        "context": {"trace_id": "0x" + span["traceId"], "span_id": "0x" + span["spanId"]},
        "kind": "SpanKind.INTERNAL",
        "parent_id": span["parentSpanId"] and "0x" + span["parentSpanId"],
        "start_time": iso(seconds(span, "startTimeUnixNano")),
        "end_time": iso(seconds(span, "endTimeUnixNano")),
        "status": {"status_code": "UNSET"},
        "attributes": plain(span),
    }


def javascript(span):
    return {
        "name": span["name"],
        "spanContext": {"traceId": span["traceId"], "spanId": span["spanId"]},
        "parentSpanContext": {"spanId": span["parentSpanId"]},
        "startTime": divmod(int(span["startTimeUnixNano"]), 10**9),
        "endTime": divmod(int(span["endTimeUnixNano"]), 10**9),
        "attributes": plain(span),
    }


def integer_ids(span):
    context = {"trace_id": int(span["traceId"], 16), "span_id": int(span["spanId"], 16)}
    parent = {"span_id": int(span["parentSpanId"], 16) if span["parentSpanId"] else None}
    times = {"start_time": int(span["startTimeUnixNano"]), "end_time": int(span["endTimeUnixNano"])}
    return {"name": "step", "context": context, "parent": parent, "attributes": plain(span)} | times


def jaeger(span):
    trace_id, started = span["traceId"].lstrip("0"), int(span["startTimeUnixNano"]) // 1000
    parent = {"refType": "CHILD_OF", "traceID": trace_id, "spanID": span["parentSpanId"]}
    return {
        "traceID": trace_id,
        "spanID": span["spanId"].lstrip("0"),
        "operationName": span["name"],
        "references": [parent] if span["parentSpanId"] else [],
        "startTime": started,
        "duration": int(span["endTimeUnixNano"]) // 1000 - started,
        "tags": [{"key": key, "type": "string", "value": v} for key, v in plain(span).items()],
        "processID": "p1",
    }


LINES = "".join(text(request(span)) + "\n" for span in reversed(SPANS))
PRETTY = text(otlp(Talk()), indent=2)
ZSTD = zstandard.ZstdCompressor().compress
CONTAINERS = {
    "one line": text(otlp(Talk())),
    "a span on each line": LINES,
    "pretty": PRETTY,
    "tabs and CRLF": text(otlp(Talk()), indent="\t").replace("\n", "\r\n"),
    "blank lines": "\n\n\n" + LINES.replace("\n", "\n \n"),
    "no line ends": LINES.replace("\n", ""),
    "CR": LINES.replace("\n", "\r"),
    "repeated": LINES * 3,
    "BOM": LINES.encode("utf-8-sig"),
    "a BOM on each line": b"".join(line.encode("utf-8-sig") for line in LINES.splitlines(True)),
    "UTF-16": PRETTY.encode("utf-16"),
    "UTF-16 without a BOM": LINES.encode("utf-16-be"),
    "UTF-32": LINES.encode("utf-32"),
    "Windows-1252": LINES.replace("\\\\u00e9", "é").encode("cp1252"),
    "an array of requests": text([request(span) for span in SPANS], indent=1),
    "wrapped": text({"timestamp": 1, "data": otlp(Talk())}),
    "tempo": text({"batches": [{"instrumentationLibrarySpans": [{"spans": SPANS}]}]}),
    "upper-case ids": text(request(*respelled(str.upper))),
    "base64 ids": text(request(*respelled(as_base64))),
    "console": "\n".join(text(console(span), indent=4) for span in SPANS),
    "console in an array": text([console(span) for span in SPANS]),
    "javascript": text([javascript(span) for span in SPANS]),
    "integer ids": text({"spans": [integer_ids(span) for span in SPANS]}),
    "bare spans": text(SPANS),
    "jaeger": text({"data": [{"spans": [jaeger(s) for s in SPANS], "processes": {"p1": {}}}]}),
    "protobuf": protobuf(SPANS),
    "framed protobuf": framed(protobuf([span]) for span in SPANS),
    "framed zstd protobuf": framed(ZSTD(protobuf([span])) for span in SPANS),
    "framed zstd JSON": framed(ZSTD(line.encode()) for line in LINES.splitlines()),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "gzip members": b"".join(gzip.compress(line.encode()) for line in LINES.splitlines(True)),
    "gzip protobuf": gzip.compress(protobuf(SPANS)),
    "zstd frames": b"".join(ZSTD(line.encode()) for line in LINES.splitlines(True)),
    "zip": zipped(a_json_gz=gzip.compress(LINES.encode()), README_md="notes", _DS_Store=b"\0"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTAINERS)
def test_container(name, ciagent, sql):
    content = CONTAINERS[name]
    Path("export").write_bytes(content.encode() if isinstance(content, str) else content)
    run = ciagent("import", "export")
    assert run.code == 0, run.text
    assert sql(SUMMARY.replace("SELECT", "SELECT trace_id, duration_ms,")) == [
        EXPECTED | {"trace_id": Talk.trace_id, "duration_ms": 3000}
    ]
    assert sql("SELECT count(*) AS n FROM spans s JOIN spans p ON p.span_id = s.parent_id") == [
        {"n": 3}
    ]


@pytest.mark.slow
@pytest.mark.parametrize("args", [("-",), ()])
def test_standard_input(args, ciagent, sql):
    assert ciagent("import", *args, stdin=CONTAINERS["zip"]).code == 0
    assert sql(SUMMARY) == [EXPECTED]


def test_a_trace_across_the_files_of_a_folder(ciagent, sql):
    for number, span in enumerate(SPANS):
        write(f"logs/day={number}/it's [{number}].jsonl", request(span))
    Path("logs/README.md").write_text("Exports")
    os.mkfifo("logs/live.json")
    run = ciagent("import", "logs", "logs/day=0")
    assert run.code == 0
    assert "Imported 4 files" in run.text
    assert "README.md (not a data file)" in run.text
    assert sql(SUMMARY) == [EXPECTED]


def test_spans_without_ids_are_one_trace_however_they_are_saved(ciagent, sql):
    bare = [{key: value for key, value in span.items() if key not in IDS} for span in SPANS]
    Path("a.json").write_text(json.dumps(bare, indent=2))
    write("b.jsonl", *bare)
    assert ciagent("import", "a.json").code == 0
    assert ciagent("import", "b.jsonl", "--format", "json").json["spans"]["already_stored"] == 4
    assert sql(SUMMARY) == [EXPECTED]
