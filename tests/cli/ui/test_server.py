"""What needs no browser: who gets in, bad input, and sharing the store."""

import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from ciagent.cli.ui.app import _TABS
from ciagent.cli.ui.traces import span_tree
from ciagent.cli.ui.web import key_of
from ciagent.core.trace import Span
from ciagent.store import Store

ROUTES = [line.split() for views in _TABS.values() for line in views]
SCENARIO = key_of("asks about returns")


def edit_spec(old, new):
    spec = Path("ciagent_spec.yaml")
    spec.write_text(spec.read_text().replace(old, new))


def test_every_route_needs_the_token_its_own_host_and_its_own_origin(client):
    def answers(routes, **headers):
        return {client.request(*route, headers=headers).status_code for route in routes}

    routes = [*ROUTES, ("GET", "/simulation/progress"), ("GET", "/ui.js"), ("GET", "/nothing")]
    [(name, token)] = client.cookies.items()
    assert answers(routes, Cookie="") == answers(routes, Cookie=f"{name}={token[:-1]}") == {401}
    assert answers(routes, Host="rebound.test", Origin="http://rebound.test") == {403}
    assert answers(routes, Origin="http://127.0.0.1:1") == answers(routes, Origin="null") == {403}
    del client.headers["Origin"]
    assert answers([route for route in routes if route[0] == "POST"]) == {403}
    assert client.get("/?token=é", headers={"Cookie": ""}).status_code == 401
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_an_empty_folder_says_what_to_do_and_stays_empty(client):
    said = {tab: client.get(next(iter(views)).split()[1]).text for tab, views in _TABS.items()}
    assert all('class="empty"' in page and "ciagent " in page for page in said.values())
    assert all("ciagent import" in page and "ciagent demo" in page for page in said.values())
    assert list(Path().iterdir()) == []


def test_bad_fields_get_a_reason_and_change_nothing(shop, client, sql):
    Path("outside.json").write_text("{}")
    start = {"scenario": SCENARIO}
    for path, fields, status, reason in [
        ("/traces?page=0", None, 400, "whole number"),
        ("/traces?page=99", None, 200, "past the end"),
        ("/traces?order=1", None, 400, "newest"),
        ("/traces?q=%25%27%00", None, 200, "No trace matches"),
        ("/trace?id=%27%00", None, 404, "no such trace"),
        ("/span?trace=x&id=y", None, 404, "no such trace"),
        ("/audit?of=python:os:abort", None, 404, "no such judge"),
        ("/label", {"id": "answer-1", "label": "pass"}, 404, "no such answer"),
        ("/label", {"label": "maybe"}, 400, "pass, fail"),
        ("/label", {"label": "pass", "target": "[]"}, 400, "what is rated"),
        ("/label/draw", {"size": "501"}, 400, "1 to 500"),
        ("/checks", {"id": "x", "decision": "accept"}, 404, "no such check"),
        ("/staged/promote", {"id": "outside.json"}, 409, "Nothing is staged as"),
        ("/simulate", {}, 400, "No scenario is chosen"),
        ("/simulate", start | {"judge": "python:judges:kind"}, 400, "only in the spec"),
        ("/simulate", start | {"max_cost": "nan"}, 400, "above 0"),
        ("/simulate", start | {"runs": "2", "quorum": "3"}, 400, "1 to 2"),
        ("/simulate", {"scenario": "x" * 2**21}, 413, "too large"),
    ]:
        reply = client.get(path) if fields is None else client.post(path, data=fields)
        assert (reply.status_code, reason in reply.text) == (status, True), path
    assert (len(sql("FROM runs")), sql("FROM labels"), sql("FROM draws")) == (3, [], [])


def test_no_file_outside_the_project_is_read(shop, client, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "secret.md").write_text("The Wren costs $39.")
    Path("kb/more").symlink_to(elsewhere)
    assert "outside the project" in client.get("/checks").text
    Path("kb/more").unlink()
    edit_spec("kb: kb", f"kb: ../{elsewhere.name}")
    assert "outside the project" in client.get("/checks").text
    (elsewhere / "far.py").write_text("")
    edit_spec("shop_agent:respond", f"../{elsewhere.name}/far.py:respond")
    assert "outside the project" in client.post("/simulate", data={"scenario": SCENARIO}).text
    edit_spec(
        "\nscenarios:", f"\njudge_config: {{model: 'python:{elsewhere}/far.py:f'}}\nscenarios:"
    )
    assert "outside the project" in client.get("/label").text
    assert client.get("/ui.js/%2e%2e/ciagent_spec.yaml").status_code == 404


def test_a_page_waits_for_another_process_that_is_writing(shop, client):
    script = (
        "import duckdb; db = duckdb.connect('.ciagent/store.duckdb'); print(flush=True); input()\n"
        "db.execute(\"INSERT INTO data.traces (trace_id, source) VALUES ('newest', 'otel')\")"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        writer.stdout.readline()
        with ThreadPoolExecutor() as pool:
            page = pool.submit(client.get, "/traces?q=newest")
            with pytest.raises(TimeoutError):
                page.result(0.3)
            writer.communicate(b"\n")
    assert "/trace?id=newest" in page.result().text


@pytest.mark.slow
def test_labels_join_those_that_the_audit_already_uses(client, ciagent, sql):
    rows = "".join(f"{n},q{n},a{n},tone,pass\n" for n in range(4))
    Path("t.csv").write_text(f"id,question,answer,judge,verdict\n{rows}")
    ciagent("import", "t.csv")
    with Store().write() as db:
        db.execute("INSERT INTO data.labels (trace_id, name, label) VALUES ('t:0', 'tone', 'fail')")
    page = client.post("/label/draw", data={"size": 9}).text
    ids, [name] = re.findall('data-id="(.+?)"', page), re.findall('data-name="(.+?)"', page)
    client.post("/label", data={"id": ids[0], "name": name, "label": "pass"})
    counted = ciagent("judge-audit", "--format", "json").json["labels"]
    assert (len(ids), counted["both_pass"], counted["false_pass"]) == (3, 1, 1)


def test_the_specs_judge_is_audited_without_being_asked(shop, client, ciagent):
    Path("paid.py").write_text("judge = lambda case: bool(open('calls', 'a').write('.'))")
    edit_spec("kb: kb", "kb: kb\njudge_config: {model: 'python:paid:judge'}")
    ciagent("judge-audit", "--dataset", "otel", "--repeats", 1, "--sample", 4)
    assert "python:paid:judge on otel" in client.get("/audit").text
    assert Path("calls").read_text() == "...."


def test_a_simulation_that_cannot_start_says_why(shop, client):
    Path("shop_agent.py").write_text("raise ImportError('no such <b>library</b>')")
    client.post("/simulate", data={"scenario": SCENARIO})
    while client.get("/simulation/progress").json()["running"]:
        time.sleep(0.2)
    assert "no such &lt;b&gt;library" in client.get("/simulation").text


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_on_ctrl_c():
    command = [sys.executable, "-m", "ciagent", "ui", "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as ui:
        try:
            address = ui.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
            assert b"No traces yet" in opener.open(address).read()
        finally:
            ui.send_signal(signal.SIGINT)
        assert (ui.wait(), "Traceback" in ui.stderr.read()) == (0, False)


def test_a_port_in_use_is_named(ciagent):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = ciagent("ui", "--port", port := taken.getsockname()[1])
    assert (run.code, f"port {port} is in use" in run.text, run.out) == (2, True, "")


def test_a_tree_holds_orphans_cycles_and_any_depth():
    parents = {"child": "root", "root": None, "orphan": "lost", "a": "b", "b": "a"}
    tree = span_tree([Span(trace_id="t", span_id=k, parent_id=v) for k, v in parents.items()])
    assert [(branch.span.span_id, branch.depth) for branch in tree] == [
        *(("root", 0), ("child", 1), ("orphan", 0), ("a", 0), ("b", 1))
    ]
    chain = [Span(trace_id="t", span_id=str(n), parent_id=str(n - 1)) for n in range(3000)]
    assert span_tree(chain)[-1].depth == 2999
