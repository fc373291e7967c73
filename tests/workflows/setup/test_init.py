import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ciagent.workflows.setup import ci_files
from ciagent.workflows.setup.examples import example_names
from ciagent.workflows.setup.questions import read_questions
from ciagent.workflows.setup.scan import scan_code

ROOT = Path(__file__).parents[3]
WORKFLOW = Path(".github/workflows/ciagent.yml")
AGENT = """
import openai
from langchain_core.tools import tool

raise SystemExit("the scan must not run this")
REFUND = {"name": "refund", "parameters": {}}

@tool("search_docs")
def find(query): ...
def run_step(text): ...
def answer(question, verbose=False):
    return run_step(question)
"""
KB = """# Plans

| Plan | Monthly fee |
|---|---|
| Casual | $4 |
| Regular | $15 |

## How long does a refund take?

It takes 6-9 business days.

Unrelated orders ship within 48 hours.

## What can I do about a fee?

Write to us.

## Want to know more?

Write to help@club.example.
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def spec():
    return yaml.safe_load(Path("ciagent_spec.yaml").read_text())


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["custom", "chat_completions", "a2a"])
def test_what_it_writes_is_valid_and_can_be_mocked(ciagent, kind):
    assert ciagent("init", "--agent-type", kind).code == 0
    assert Path("ciagent_adapter.py").exists() == (kind == "custom") != ("endpoint" in spec())
    assert ciagent("validate").code == 0
    assert ciagent("test", "--mock").code == 0
    if kind == "custom":
        assert ciagent("simulate", "--mock").code == 0
        run = ciagent("test")
        assert (run.code, "call your agent here" in run.text) == (2, True)


def test_nothing_is_overwritten_and_force_keeps_a_copy(ciagent):
    write({"ciagent_spec.yaml": "mine", "ciagent_spec.yaml.bak": "older", WORKFLOW: "ours"})
    before = everything()
    run = ciagent("init", "--generate", "--format", "json")
    assert ({file["result"] for file in run.json["files"]}, everything()) == ({"kept"}, before)
    assert "Not used, since there is a spec already: --generate." in run.json["notes"]
    assert ciagent("init", "--force").code == 0
    copies = [path.read_text() for path in sorted(Path().glob("ciagent_spec.yaml.bak*"))]
    assert (copies, spec()["queries"] != []) == (["older", "mine"], True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--hook"], "git init"),
        (["--adapter", "nowhere:answer"], "no Python module 'nowhere'"),
        (["--kb-path", "missing"], "no such knowledge base"),
        (["--golden-file", "missing.csv"], "cannot be read"),
        (["--example", "shopp"], "Did you mean 'shop'"),
        (["--example", "../tests"], "There are:"),
    ],
)
def test_a_refusal_writes_nothing(ciagent, flags, said):
    run = ciagent("init", *flags)
    assert (run.code, said in run.text, everything()) == (2, True, {})


def test_generate_reads_the_code_and_the_knowledge_base(ciagent):
    write({"app/bot.py": AGENT, "old.py": "print 'x'", "kb/plans.md": KB})
    write({"env/pyvenv.cfg": "", "env/agent.py": AGENT, "tests/agent.py": AGENT})
    assert [e.reference for e in scan_code(Path()).entry_points] == [
        "app.bot:answer",
        "app.bot:run_step",
    ]
    assert "old.py" in ciagent("init", "--generate").text
    made = spec()
    assert (made["adapter"], made["defaults"]["retrieval"]["tool"]) == (
        "app.bot:answer",
        "search_docs",
    )
    checks = [q.get("correctness", {}).get("facts", [{}])[0].get("value") for q in made["queries"]]
    assert checks == ["6-9 business days", "$4", "$15", None, None]
    assert made["queries"][-1]["query"].startswith("TODO")
    assert [ciagent(*words).code for words in (["validate"], ["test", "--mock"])] == [0, 0]
    assert ciagent("mine-checks", "--check").code == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", "\ufeffQuestion;Expected answer\r\nno: [a] #1?;1.10\r\n;\r\nWhy?;\r\n"),
        ("q.jsonl", '{"input": "no: [a] #1?", "output": 1.10}\n\n"Why?"\n"why"\n'),
        ("q.json", '{"cases": [{"query": "no: [a] #1?", "answer": "1.10"}, "Why?"]}'),
        ("q.json", '{"input": "no: [a] #1?", "output": 1.10}\n{"input": "Why?"}\n'),
        ("q.jsonl", '[\n{"input": "no: [a] #1?", "output": 1.10},\n"Why?"]'),
        ("q.yaml", '"no: [a] #1?": 1.10\nWhy?:\n'),
    ],
)
def test_questions_come_from_any_list_and_stay_text(ciagent, name, text):
    write({name: text})
    expected = [{"query": "no: [a] #1?", "reference": "1.10"}, {"query": "Why?"}]
    assert read_questions(Path(name)) == expected
    assert ciagent("init", "--golden-file", name).code == 0
    assert spec()["queries"][:2] == expected


def test_a_list_loses_its_marks_but_a_question_keeps_its_number():
    write({"a.md": "## Plans\n1. How?\n- Why?\n", "b.txt": "1. FC Köln won?\nWhy?\n"})
    assert read_questions(Path("a.md")) == [{"query": "How?"}, {"query": "Why?"}]
    assert read_questions(Path("b.txt"))[0] == {"query": "1. FC Köln won?"}


def test_an_agent_in_a_package_under_src_can_import_its_neighbours(ciagent):
    agent = "from .words import A\nfrom srcbot.words import B\ndef answer(query): return A + B\n"
    write({"src/srcbot/__init__.py": "", "src/srcbot/words.py": "A = B = 'a'"})
    write({"src/srcbot/agent.py": agent})
    assert "Write src/srcbot/agent.py" in ciagent("init", "--adapter", "srcbot.agent:answer").text
    assert [ciagent(*words).code for words in (["init", "--generate"], ["doctor"])] == [0, 0]
    assert spec()["adapter"] == "src/srcbot/agent.py:answer"


def test_every_example_is_copied_whole(ciagent):
    assert {"shop", "rehearsal", "openai_agent"} <= {*example_names()}
    for name in example_names():
        said = ciagent("init", "--example", name, "--format", "json").json
        assert said["next_steps"][0].startswith(f"cd {name} && ciagent ")
        assert ("pip install" if name.endswith("_agent") else " ") in said["notes"][0]
        assert len([*Path(name).rglob("*.yaml")]) == len(
            [*(ROOT / "examples" / name).rglob("*.yaml")]
        )


def test_the_hook_stops_a_push_from_a_project_in_a_subfolder(ciagent, monkeypatch):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init"], ["init", "--bare", "far"], ["commit", "--allow-empty", "-m", "x"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    root = Path.cwd()
    Path("my $bot").mkdir()
    monkeypatch.chdir("my $bot")
    assert ciagent("init", "--hook").code == 0
    job = yaml.safe_load((root / WORKFLOW).read_text())["jobs"]["test"]
    assert job["defaults"]["run"]["working-directory"] == "my $bot"
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    push = subprocess.run([*git, "push", root / "far", "HEAD"], capture_output=True, text=True)
    assert (push.returncode, "call your agent here" in push.stdout) == (1, True)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///somewhere", "dir_info": {}}, None),
        (
            {"url": "https://me:pw@host.example/r", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            "git+https://host.example/r@ab",
        ),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came(monkeypatch, origin, source):
    write({"ciagent-1.dist-info/direct_url.json": json.dumps(origin)})
    monkeypatch.syspath_prepend(Path.cwd())
    assert ci_files.install_source() == source


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflows_and_the_action(ciagent):
    """It reads no action.yml by itself, so the action's steps are also linted as a workflow's."""
    subprocess.run(["git", "init", "-q"], check=True)
    ciagent("init", "--mode", "mock")
    WORKFLOW.rename(WORKFLOW.with_name("mock.yml"))
    ciagent("init")
    shutil.copy(ROOT / "action.yml", "action.yml")
    action = yaml.safe_load(Path("action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    use = {"id": "it", "uses": "./", "with": {"command": "test"}}
    steps = [*action["runs"]["steps"], use, {"run": "echo ${{ steps.it.outputs.exit-code }}"}]
    job = {"runs-on": "ubuntu-latest", "steps": steps}
    flow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"gate": job}}
    WORKFLOW.with_name("action.yml").write_text(yaml.safe_dump(flow))
    lint = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


def test_the_actions_gate_fails_posts_its_summary_and_leaves_a_report():
    check = {"query": "Price?", "tags": ["a b;"], "correctness": {"facts": ["$5"]}}
    write({"bot.py": "def answer(query): return '$6'"})
    write(
        {
            "ciagent_spec.yaml": json.dumps(
                {"agent": "a", "adapter": "bot:answer", "queries": [check]}
            )
        }
    )
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1]["run"]
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COMMAND": "test --tags 'a b;'",
        "RUNNER_TEMP": str(Path.cwd()),
        "GITHUB_ACTIONS": "true",
        "GITHUB_OUTPUT": "outputs",
        "GITHUB_STEP_SUMMARY": "summary",
    }
    run = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=env, capture_output=True)
    outputs = dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())
    assert (run.returncode, outputs["exit-code"], b"::error" in run.stdout) == (1, "1", True)
    assert "Price?" in Path("summary").read_text()
    assert "Price?" in Path(outputs["report"]).read_text()


def test_bash_completes_commands_and_flags():
    script = """
        eval "$(ciagent completion bash)"
        COMP_WORDS=(ciagent ju); COMP_CWORD=1; _ciagent_completion ciagent
        COMP_WORDS=(ciagent test --quo); COMP_CWORD=2; _ciagent_completion ciagent
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    said = subprocess.check_output(["bash", "-c", script], env=env, text=True)
    assert said.split() == ["judge-audit", "--quorum"]
