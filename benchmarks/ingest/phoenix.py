"""Arize Phoenix as a peer for the import: the same OTLP spans, sent to its collector.

Phoenix is installed into an environment of its own, `.venv/phoenix`, and only ever run. It has its
default SQLite database. Its start and the conversion to protobuf, which it needs, are not timed.
"""

import base64
import http.client
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.harness import ROOT, Run, Unmeasured

VERSION = "20.26.1"
# It does not start with OpenTelemetry 1.46. These are the versions of its container image.
_PACKAGES = (
    f"arize-phoenix=={VERSION}",
    "opentelemetry-sdk==1.45.0",
    "opentelemetry-exporter-otlp==1.45.0",
)
_HOST = "127.0.0.1"
_POLL_S, _PATIENCE_S = 0.1, 300
_SETTINGS = {
    "PHOENIX_HOST": _HOST,
    "PHOENIX_PORT": "0",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    # Each of these would otherwise download something or call another host when it starts.
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
# Phoenix opens its gRPC port on every interface whatever its host is, and has no setting for that.
_SERVE_WITHOUT_GRPC = """
from phoenix.server import app, main
server = app.GrpcServer
app.GrpcServer = lambda *args, **options: server(*args, **options | {"disabled": True})
main.main()
"""


def install() -> Path:
    """Returns the Python that has Phoenix."""
    programs = ROOT / ".venv" / "phoenix" / "bin"
    if not (programs / "phoenix").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        if subprocess.run([programs / "pip", "install", "--quiet", *_PACKAGES]).returncode:
            raise Unmeasured("Phoenix could not be installed")
    return programs / "python"


def as_protobuf(path: Path) -> list[bytes]:
    """One request for each line of an OTLP JSON file."""

    def with_base64_ids(fields: dict[str, object]) -> dict[str, object]:
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    with path.open("rb") as lines:
        requests = (json.loads(line, object_hook=with_base64_ids) for line in lines)
        return [ParseDict(request, TracesData()).SerializeToString() for request in requests]


def load(python: Path, requests: list[bytes], totals: dict[str, int]) -> Run:
    """The time from the first request until a new Phoenix's database holds every span."""
    with (
        tempfile.TemporaryDirectory(prefix="ciagent-bench-") as folder,
        _serving(python, Path(folder)) as (server, port),
        closing(sqlite3.connect(f"file:{folder}/phoenix.db?mode=ro", uri=True)) as db,
    ):
        cpu_before, started = sum(server.cpu_times()[:2]), time.perf_counter()
        for request in requests:
            _wait_for("room in its queue", lambda request=request: _is_accepted(port, request))
        # Phoenix replies before it stores. Counting the rows this often would slow it down.
        stored = 0
        while stored < totals["spans"]:
            stored = _wait_for("more spans", lambda stored=stored: _last_id_above(db, stored))
            time.sleep(_POLL_S * (stored < totals["spans"]))
        run = Run(time.perf_counter() - started, sum(server.cpu_times()[:2]) - cpu_before)
        for table in ("spans", "traces"):
            [(found,)] = db.execute(f"SELECT count(*) FROM {table}")
            if found != totals[table]:
                raise Unmeasured(f"Phoenix holds {found} {table}, not {totals[table]}")
    return run


@contextmanager
def _serving(python: Path, folder: Path) -> Iterator[tuple[psutil.Process, int]]:
    # Nothing else is inherited, since a variable could name a collector or a database.
    places = {"HOME": str(folder), "PHOENIX_WORKING_DIR": str(folder), "PATH": os.defpath}
    log = folder / "log.txt"
    with (
        log.open("w") as out,
        psutil.Popen(
            [python, "-c", _SERVE_WITHOUT_GRPC, "serve"],
            env=_SETTINGS | places,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
        ) as server,
    ):

        def listening() -> list[tuple[str, int]]:
            if server.poll() is not None:
                raise Unmeasured(f"Phoenix did not start: {log.read_text()[-2000:]}")
            return [c.laddr for c in server.net_connections() if c.status == psutil.CONN_LISTEN]

        try:
            addresses = _wait_for("its port", listening)
            if [host for host, _ in addresses] != [_HOST]:
                raise Unmeasured(f"Phoenix listens on {addresses}, and not only on loopback")
            yield server, addresses[0][1]
        finally:
            if server.poll() is None:
                server.kill()


def _is_accepted(port: int, request: bytes) -> bool:
    with closing(http.client.HTTPConnection(_HOST, port, timeout=_PATIENCE_S)) as connection:
        connection.request(
            "POST", "/v1/traces", request, {"Content-Type": "application/x-protobuf"}
        )
        status = connection.getresponse().status
    if status not in (http.client.OK, http.client.SERVICE_UNAVAILABLE):
        raise Unmeasured(f"Phoenix answered a request with {status}")
    return status == http.client.OK


def _last_id_above(db: sqlite3.Connection, known: int) -> int | None:
    return db.execute("SELECT max(id) FROM spans WHERE id > ?", [known]).fetchall()[0][0]


def _wait_for(what: str, look: Callable):
    deadline = time.monotonic() + _PATIENCE_S
    while not (found := look()):
        if time.monotonic() > deadline:
            raise Unmeasured(f"Phoenix did not have {what} within {_PATIENCE_S} s")
        time.sleep(_POLL_S)
    return found
