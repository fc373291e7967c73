import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


@pytest.mark.slow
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
        (["--kb-path", "missing"], "knowledge base does not exist"),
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
    names = [example["name"] for example in ciagent("examples", "--format", "json").json]
    assert {"shop", "rehearsal", "openai_agent"} <= {*names}
    assert (ciagent("examples", "shop", "--list").code, everything()) == (0, {})
    assert (ciagent("examples", "shop").code, Path("shop/agent.py").exists()) == (0, True)
    for name in names:
        said = ciagent("init", "--example", name, "--format", "json").json
        assert said["next_steps"][0].startswith(f"cd {name} && ciagent ")
        assert ("pip install" if name.endswith("_agent") else " ") in said["notes"][0]
        assert len([*Path(name).rglob("*.yaml")]) == len(
            [*(ROOT / "examples" / name).rglob("*.yaml")]
        )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["custom", "chat_completions", "a2a"])
def test_an_arksim_project_runs_as_it_is_written(ciagent, kind):
    assert ciagent("init", "--arksim", "--agent-type", kind).code == 0
    expected = {"config.yaml", "scenarios.json", *["my_agent.py"] * (kind == "custom")}
    assert {path.name for path in everything()} == expected
    assert ciagent("simulate-evaluate", "config.yaml", "--mock").code == 0


@pytest.mark.parametrize(
    ("files", "variables", "python"),
    [
        (["../../.venv"], {}, None),  # outside the repository
        (["a-env", ".venv"], {}, ".venv/bin/python"),
        (["a-env", ".venv"], {"VIRTUAL_ENV": "a-env"}, "a-env/bin/python"),
        (["../venv"], {}, "../venv/bin/python"),
        ([], {"CONDA_PREFIX": "../../envs/bot"}, "python3"),
        ([], {"VIRTUAL_ENV": sys.prefix}, None),
    ],
)
def test_the_spec_names_the_projects_python(ciagent, monkeypatch, files, variables, python):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    Path("repo/bot").mkdir()
    monkeypatch.chdir("repo/bot")
    write({f"{venv}/pyvenv.cfg": "home = /usr\nversion_info = 3.10.4\n" for venv in files})
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert (ciagent("init").code, spec().get("python")) == (0, python)
    if python and "/" in python:
        steps = yaml.safe_load((".." / WORKFLOW).read_text())["jobs"]["test"]["steps"]
        assert steps[1]["with"]["python-version"] == "3.10"
        assert f"python -m venv {Path(python).parents[1].name}\n" in steps[3]["run"]
        assert steps[3]["run"].startswith("cd ..\n") == python.startswith("..")


def test_bash_completes_commands_and_flags():
    script = """
        eval "$(ciagent completion bash)"
        COMP_WORDS=(ciagent judge-au); COMP_CWORD=1; _ciagent_completion ciagent
        COMP_WORDS=(ciagent test --quo); COMP_CWORD=2; _ciagent_completion ciagent
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    said = subprocess.check_output(["bash", "-c", script], env=env, text=True)
    assert said.split() == ["judge-audit", "--quorum"]
