"""S3 and Dask, with moto's server and real Dask processes on loopback."""

import gzip
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from benchmarks.ingest.make_traces import write_traces
from ciagent.ingest import cluster
from tests.ingest import exports
from tests.ingest.exports import EXPECTED, SUMMARY, Talk, write
from tests.ingest.stores import contents

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def s3():
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
            patch.setenv(f"AWS_{name}", "fake")
        for name in ("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
            patch.setenv(f"AWS_{name}", os.devnull)
        patch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        server.start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(use_listings_cache=False)
        files.mkdir("evals", region_name="eu-west-1")
        yield files
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()


@pytest.mark.slow
def test_sources_and_exports_may_be_on_s3(s3, ciagent, sql):
    s3.pipe("evals/in/day=1/a.json.gz", gzip.compress(json.dumps(exports.otlp(Talk())).encode()))
    s3.pipe("evals/in/README.md", b"notes")
    run = ciagent("import", "s3://evals/in/", "s3://evals/in/*/*.gz", "--format", "json")
    assert [file["file"] for file in run.json["files"]] == ["s3://evals/in/day=1/a.json.gz"]
    assert (run.code, len(run.json["skipped"])) == (0, 1)
    for _ in range(2):
        assert ciagent("export", "s3://evals/out/1").code == 0
    assert len(s3.find("evals/out/1/spans")) == 1
    assert sql(SUMMARY, "--store", "s3://evals/out/1") == [EXPECTED]
    assert ciagent("import", "s3://evals/out", "--store", "back.duckdb").code == 0
    assert contents("back.duckdb") == contents(None)
    for command, cause in (
        (("import", "s3://evals/nothing"), "s3://evals/nothing: cannot be read"),
        (("import", "s3://evals/*.csv"), "no file matches"),
        (("import", "nosuch://evals"), "Check the URL"),
        (("export", "s3://evals/in"), "holds other files"),
        (("export", "s3://no-bucket/out"), "cannot be written"),
        (("sql", "FROM traces", "--store", "s3://evals/in"), "no export here"),
        (("sql", "FROM 's3://evals/in/day=1/a.json.gz'", "--store", "s3://evals/out/1"), "failed"),
    ):
        run = ciagent(*command)
        assert (run.code, cause in run.text) == (2, True), run.text


def test_a_signed_link_is_read_and_its_secrets_are_not_shown(ciagent, sql, monkeypatch):
    write("t.json", exports.otlp(Talk()))
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *args: None)
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=partial(server.serve_forever, 0.01)).start()
        host = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        links = (f"{host}/{name}?Signature=hunter2" for name in ("t.json", "gone.json"))
        run = ciagent("import", *links, "--format", "json")
        server.shutdown()
    assert (run.code, "gone.json" in run.err, "hunter2" in run.text) == (1, True, False)
    assert sql(SUMMARY) == [EXPECTED]


@contextmanager
def dask(*args):
    Path("elsewhere").mkdir(exist_ok=True)
    command = [Path(sys.executable).with_name("dask"), *args, *LOOPBACK]
    quiet = {"TMPDIR": str(Path("elsewhere").absolute()), "DASK_LOGGING__DISTRIBUTED": "error"}
    quiet |= {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "false"}
    with subprocess.Popen(command, cwd="elsewhere", env=os.environ | quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def awkward_input():
    """Large files that are cut into portions, with faults, and files that cannot be cut."""
    Path("in").mkdir()
    write_traces(Path("in/otlp.jsonl"), 400)
    with Path("in/otlp.jsonl").open("a") as file:
        file.write('{"resourceSpans": [\n')
    talks = [Talk(question=f"Q{n} " * 200, trace_id=f"{n + 1:032x}") for n in range(120)]
    runs = [run for talk in talks for run in exports.langsmith(talk)]
    Path("in/array.json").write_text(
        json.dumps([*runs[:300], 7, {"what": 1}, *runs[300:]], indent=1)
    )
    write(
        "in/rows.jsonl",
        *({"answer": f"A{n % 50} " * 500, "verdict": n % 3 > 0} for n in range(300)),
    )
    Path("in/packed.gz").write_bytes(gzip.compress(json.dumps(exports.atif(Talk())).encode()))


@pytest.mark.slow
def test_a_cluster_gives_what_one_machine_does_though_a_worker_is_killed(s3, ciagent, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(cluster, "JOB_BYTES", 200_000)
    with ExitStack() as stack:
        scheduler = ("--scheduler-file", Path("scheduler.json").absolute())
        process = stack.enter_context(dask("scheduler", "--port", "0", *scheduler))
        alone = ("worker", *scheduler, "--no-nanny", "--nthreads", "1", "--name")
        workers = {name: stack.enter_context(dask(*alone, name)) for name in ("a", "b")}
        awkward_input()
        s3.put("in", "evals/big", recursive=True)
        local = ciagent("import", "s3://evals/big", "--format", "json", "--workers", 1)
        while not scheduler[1].exists():
            assert process.poll() is None
            time.sleep(0.05)
        client = stack.enter_context(Client(scheduler_file=scheduler[1], set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        address = client.scheduler.address
        fetch, killed = cluster._fetch_parts, []

        def kill_a_busy_worker(*args):
            names = {at: each["name"] for at, each in client.scheduler_info()["workers"].items()}
            busy = [names[at] for at, tasks in client.processing().items() if tasks]
            if busy and not killed:
                killed.append(busy[0])
                workers[busy[0]].kill()
            fetch(*args)

        monkeypatch.setattr(cluster, "_fetch_parts", kill_a_busy_worker)
        on_cluster = ("--scheduler", address, "--store", "dask.duckdb", "--format", "json")
        run = ciagent("import", "s3://evals/big", *on_cluster, "--staging", "s3://evals/tmp")
        assert (run.code, len(killed), s3.find("evals/tmp")) == (1, 1, [])
        assert len(run.json["left_out"]) == 3
        for report in (reports := [run.json, local.json]):
            report.update(store=None, left_out=sorted(report["left_out"], key=str))
        assert reports[0] == reports[1]
        assert contents("dask.duckdb", but=["position"]) == contents(None, but=["position"])

        # A relative path, and parts beside the store.
        assert ciagent("import", "in/packed.gz", *on_cluster, "--dry-run").code == 0
        assert list(Path().glob("*.staging")) == []
        unseen = ciagent("import", "in", *on_cluster, "--staging", "memory://mine")
        assert (unseen.code, "the workers cannot see" in unseen.text) == (2, True)
        for worker in workers.values():
            worker.kill()
        monkeypatch.setattr(cluster, "WORKER_WAIT_S", 0)
        deserted = ciagent("import", "in", *on_cluster)
        assert (deserted.code, "has had no worker" in deserted.text) == (2, True)


def test_a_scheduler_that_does_not_answer(ciagent, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_WAIT_S", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        run = ciagent("import", write("t.json", exports.otlp(Talk())), "--scheduler", address)
    assert (run.code, "no Dask scheduler answers" in run.text) == (2, True)
