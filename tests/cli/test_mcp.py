import asyncio
import json
import os
import re
import shlex
import sys
from pathlib import Path

import psutil
import pytest
import yaml
from mcp import Client, StdioServerParameters

from ciagent.cli.main import cli
from ciagent.cli.mcp.arguments import Signature
from ciagent.cli.mcp.child import Ended
from ciagent.cli.mcp.reply import MAX_CHARACTERS, as_text, reply_for
from ciagent.cli.mcp.server import make_server
from ciagent.cli.mcp.tools import TOOLS
from ciagent.core.consent import NO_CALLS
from ciagent.core.errors import CiagentError
from ciagent.run.result import FlipSource

ROOT = Path(__file__).parents[2]
UPSTREAMS = (
    "test simulate stage_list stage_show stage_verify stage_drop promote flip world_freeze "
    "world_show world_mutate world_operators import"
)
SPEC = {
    "agent": "shop",
    "adapter": "mcp_bot:answer",
    "queries": [{"query": "Price?", "correctness": {"facts": ["$5"]}}],
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    Path("secret.csv").write_text("question,answer\nPIN?,7391\n")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Path("ciagent_spec.yaml").write_text(json.dumps(SPEC))
    Path("mcp_bot.py").write_text("def answer(q):\n    open('called', 'w')\n    return '$6'\n")
    return tmp_path / "project"


def talk(server, calls):
    async def run():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            results = [await client.call_tool(f"ciagent_{name}", given) for name, given in calls]
        return tools, [json.loads(r.content[0].text) | {"is_error": r.is_error} for r in results]

    return asyncio.run(run())


@pytest.mark.slow
def test_a_real_client_over_stdio(project):
    Path("ciagent").mkdir()
    Path("ciagent/__init__.py").write_text("raise SystemExit('the wrong package')")
    Path("-a.csv").write_text("question,answer,verdict,label\nA?,a,pass,fail\n")
    command = ["-m", "ciagent", "mcp", "--project", str(project)]
    server = StdioServerParameters(command=sys.executable, args=command, cwd=project.parent)
    tools, (imported, audit, live, rows, file) = talk(
        server,
        [
            ("import", {"paths": "-a.csv"}),
            ("judge_audit", {}),
            ("test", {"mock": False, "allow_live": True, "runs": 2}),
            ("sql", {"query": "SELECT answer FROM traces ORDER BY 1"}),
            ("sql", {"query": "FROM '../secret.csv'"}),
        ],
    )
    wanted = {*UPSTREAMS.split(), "mine_checks", "judge_audit", "sql"}
    assert wanted <= {tool.name.removeprefix("ciagent_") for tool in tools}
    assert (imported["ok"], audit["data"]["labels"]["false_pass"]) == (True, 1)
    assert (live["ok"], live["exit_code"], live["is_error"]) == (False, 1, False)
    assert rows["data"] == [{"answer": "$6"}, {"answer": "$6"}, {"answer": "a"}]
    assert (file["is_error"], "7391" in json.dumps(file)) == (True, False)


@pytest.mark.slow
def test_nothing_is_spent_and_no_path_leads_out(project):
    for folder in ("linked", "deep/er"):
        Path(folder).mkdir(parents=True)
    Path("deep/er/a.csv").symlink_to(project.parent / "secret.csv")
    Path("linked/up").symlink_to(project.parent)
    Path("far.yaml").write_text(json.dumps(SPEC | {"kb": ".."}))
    Path("code.yaml").write_text(json.dumps(SPEC | {"adapter": "../bot.py:answer"}))
    refused = [
        ("test", {"config": "code.yaml"}, "outside"),
        ("test", {"mock": False}, "allow_live"),
        ("test", {"mock": "false"}, "boolean"),
        ("test", {"output": "x"}, "The arguments are"),
        ("simulate", {"mock": False}, "max_cost"),
        ("judge_audit", {"offline": False, "judge": "gpt-4o"}, "allow_live"),
        ("stage_verify", {"stage_id": "x", "mock": False}, "allow_live"),
        *(
            ("import", {"paths": [path]}, "outside the project")
            for path in ("../secret.csv", "deep", "deep/*/*.csv", "linked", "~", "-", "memory://a")
        ),
        ("sql", {"query": "SELECT 1", "store": "../other.duckdb"}, "outside"),
        ("sql", {"query": "SELECT '\0'"}, "null"),
        ("mine_checks", {"config": "far.yaml", "facts": True}, "outside"),
        ("world_freeze", {"source": "x", "output": "linked/up/new.json"}, "outside"),
        ("tset", {}, "ciagent_test"),
    ]
    calls = [(name, given) for name, given, _ in refused]
    *replies, mock = talk(make_server(cli, project, 60), [*calls, ("test", {})])[1]
    for (*call, said), reply in zip(refused, replies, strict=True):
        assert (reply["is_error"], reply["exit_code"], said in reply["error"]) == (
            True,
            None,
            True,
        ), call
    assert (mock["ok"], "--mock" in mock["command"], Path("called").exists()) == (True, True, False)


def test_without_consent_no_command_calls_an_agent_or_a_judge(ciagent, project, monkeypatch):
    Path("a.csv").write_text("question,answer\nA?,a\n")
    ciagent("import", "a.csv")
    monkeypatch.setenv(NO_CALLS, "1")
    for words in (["test"], ["record"], ["judge-audit", "--judge", "python:mcp_bot:answer"]):
        run = ciagent(*words)
        assert (run.code, "not allowed" in run.text, Path("called").exists()) == (2, True, False)


def test_a_call_is_stopped_at_its_deadline(project, ciagent):
    ciagent("test", "--mock")
    before = {child.pid for child in psutil.Process(os.getpid()).children()}
    endless = {"query": "SELECT sum(hash(range)) FROM range(1e15::BIGINT)"}
    [reply] = talk(make_server(cli, project, 0.5), [("sql", endless)])[1]
    assert (reply["ok"], "stopped after 0.5 s" in reply["error"]) == (False, True)
    assert {child.pid for child in psutil.Process(os.getpid()).children()} <= before


def test_every_argument_is_described_and_rescoring_is_free_but_no_mock():
    signatures = {name: Signature(tool, cli) for name, tool in TOOLS.items()}
    for name, signature in signatures.items():
        assert all("description" in each for each in signature.schema["properties"].values()), name
    call = signatures["ciagent_test"].call({"rescore": "latest"})
    assert (call.is_live, "--mock" in call.words) == (False, False)


def test_an_error_reads_as_on_the_command_line():
    error = CiagentError("it is wrong", file="a.py", line=3, hint="Mend it.")
    ended = Ended(2, json.dumps({"error": error.to_json()}).encode(), "")
    assert reply_for(["test"], ended, 1)["error"] == "a.py:3: it is wrong. Mend it."


def test_a_long_reply_is_cut_says_so_and_keeps_the_failure():
    results = [{"answer": "é" * 9000, "hard_fail": number == 900} for number in range(1000)]
    data = {"summary": {"failed": 1}, "results": results}
    reply = reply_for(["test"], Ended(1, json.dumps(data).encode(), ""), 1)
    assert len(as_text(reply)) <= MAX_CHARACTERS
    assert "of 1000 entries" in reply["truncated"]["data.results"]
    assert (reply["data"]["summary"], reply["data"]["results"][0]["hard_fail"]) == (
        {"failed": 1},
        True,
    )


def test_the_plugins_skills_name_only_real_commands_and_flags():
    [entry] = json.loads((ROOT / ".claude-plugin/marketplace.json").read_text())["plugins"]
    skills = {
        path.parent.name: path.read_text() for path in (ROOT / entry["source"]).rglob("SKILL.md")
    }
    assert sorted(skills) == ["check", "onboard"]
    assert [source for source in FlipSource if f"`{source}`" not in skills["check"]] == []
    for name, text in skills.items():
        assert yaml.safe_load(text.split("---")[1])["name"] == name
        for line in re.findall(r"`ciagent ([a-z][^`]*)`", text):
            command, words = cli, shlex.split(line)
            while hasattr(command, "get_command"):
                command = command.get_command(None, words.pop(0))
            command.make_context("ciagent", words)  # raises on an unknown flag or choice
