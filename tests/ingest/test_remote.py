"""Files and exports at URLs, with moto's S3 server and a web server on loopback."""

import gzip
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.ingest import exports
from tests.ingest.exports import EXPECTED, SUMMARY, Talk, write
from tests.ingest.stores import contents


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
