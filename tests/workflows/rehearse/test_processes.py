"""Agents behind HTTP, agents in an environment of their own, and agents without a model."""

import compileall
import subprocess
import venv
from pathlib import Path

import pytest

from tests.workflows.rehearse.conftest import RETURNS, contents

ONCE = ("--runs", 1)
ENDPOINT = {"url": "http://127.0.0.1:${port}/chat"}
SERVER = """
import importlib, json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

module, name = sys.argv[1].split(":")
answer = getattr(importlib.import_module(module), name)

class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": answer(asked["messages"][-1]["content"])}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

HTTPServer(("127.0.0.1", int(sys.argv[2])), Chat).serve_forever()
"""


def served(function, **more):
    command = f"python3 server.py {function} ${{port}}"
    return {"command": command, "endpoint": ENDPOINT, **more}


def statuses(report):
    return {each["agent"]: each["status"] for each in report["scenarios"][0]["questions"]}


@pytest.mark.slow
def test_a_server_is_started_in_each_copy_and_ends_with_it(live):
    live.write("server.py", SERVER)
    live.write("index/pages.txt", RETURNS)
    reindex = "python3 -c 'import bot; bot.reindex()'"
    model = {"primary": "gpt-4o-mini"}
    agents = {
        "stale": served("bot:indexed", **model),
        "rebuilt": served("bot:indexed", refresh=reindex, **model),
        "careful": served("bot:careful", fallback="gpt-4o", **model),
    }
    live.profile(agents=agents, copy=["."], derived=["index"])
    live.scenario()
    before = contents(".")
    _, report = live.report(*ONCE, "--failover", "auth")
    assert statuses(report) == {"stale": "fail", "rebuilt": "pass", "careful": "pass"}
    assert [each["fallback_answered"] for each in report["failover"]] == [1]
    assert (report["untried_fallbacks"], report["scenarios"][0]["cost_usd"] > 0) == ([], True)
    running = subprocess.check_output(["ps", "-eo", "args"], text=True)
    assert ("server.py bot:" in running, contents(".")) == (False, before)


@pytest.mark.slow
def test_a_servers_own_faults_are_not_blamed_on_a_provider_or_graded(live):
    live.write("server.py", SERVER)
    live.write(
        "odd.py", f"def live(_): return open({str(Path('kb/returns.md').resolve())!r}).read()"
    )
    agents = {"crashes": served("os:rmdir"), "strays": served("odd:live")}
    live.profile(agents=agents, copy=["."])
    live.scenario()
    code, report = live.report(*ONCE)
    crashes, strays = (q["attempts"][0]["error"] for q in report["scenarios"][0]["questions"])
    assert (code, report["incidents"], crashes["kind"]) == (2, [], "crash")
    assert "read the live kb/returns.md" in strays["message"]

    live.profile(agents={"support": served("nowhere:answer")}, copy=["."])
    run = live.rehearse()
    assert (run.code, "No module named 'nowhere'" in run.text) == (2, True)


@pytest.mark.parametrize(
    "agent",
    [
        {"command": "serve"},
        {"command": "serve", "endpoint": {"url": "http://127.0.0.1:8000/chat"}},
        {"adapter": "bot:honest", "command": "serve", "endpoint": ENDPOINT},
        {"adapter": "bot:honest", "fallback": "gpt-4o"},
        {"adapter": "bot:honest", "python": "missing/bin/python"},
        served("bot:honest") | {"endpoint": ENDPOINT | {"headers": {"Key": "${NOT_SET}"}}},
    ],
)
def test_an_incomplete_agent_is_refused_with_its_line(live, agent):
    live.profile(agents={"support": agent})
    live.scenario()
    run = live.rehearse("--dry-run")
    assert (run.code, "rehearsal.yaml:" in run.text) == (2, True)


@pytest.mark.slow
def test_an_editable_install_with_bytecode_runs_the_copys_code(live):
    live.write("server.py", SERVER)
    live.write("src/shop/__init__.py", "")
    live.write("src/shop/policy.py", 'TEXT = "Returns take 30 days."\n')
    live.write("src/shop/agent.py", "from shop.policy import TEXT\ndef answer(_): return TEXT\n")
    compileall.compile_dir("src", quiet=1)
    venv.create("env")  # ciagent is not installed there
    live.write(
        next(Path("env/lib").glob("*/site-packages")) / "shop.pth", f"{Path('src').resolve()}"
    )
    agents = {"function": {"adapter": "shop.agent:answer"}, "server": served("shop.agent:answer")}
    live.profile(agents=agents, copy=["."], python="env/bin/python", env={"M": "${primary.model}"})
    change = {"replace": {"file": "src/shop/policy.py", "old": "30 days", "new": "14 days"}}
    live.scenario(changes=[change | {"replace": change["replace"] | {"allow_leftovers": True}}])
    code, report = live.report(*ONCE, "--strict")
    assert (code, statuses(report)) == (0, {"function": "pass", "server": "pass"})
    assert report["live"]["files"] < 10
