import json
import os
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from ciagent.workflows.setup import ci_files
from tests.workflows.setup.actions import GitHub
from tests.workflows.setup.test_init import ROOT, WORKFLOW, write

QUERY = {"query": "Price?", "tags": ["a b;"], "correctness": {"facts": ["$5"]}}
OTHER = {"query": "Hello?", "correctness": {"expected_in_answer": ["$"]}}


def project(folder, price, queries, **more):
    spec = {"agent": "a", "adapter": "bot:answer", "baseline_dir": "kept", "queries": queries}
    bot = f"def answer(query): return {price!r}"
    write({f"{folder}/bot.py": bot, f"{folder}/ciagent_spec.yaml": json.dumps(spec | more)})


def promote_as_the_summary_says(ciagent, job, folder):
    """On a laptop, which has never seen the runner's store."""
    lines = job.summary.splitlines()
    download = shlex.split(next(line for line in lines if "gh run download" in line))
    name, place = (download[download.index(flag) + 1] for flag in ("--name", "--dir"))
    shutil.copytree(job.artifacts[name], Path(folder, place))
    step = next(line for line in lines if "Next: " in line).partition("Next: ciagent ")[2]
    with chdir(folder):
        run = ciagent(*shlex.split(step.replace("\\", "")))
    assert run.code == 0, run.text


@pytest.mark.slow
@pytest.mark.parametrize("how", ["workflow", "action"])
def test_a_failure_in_ci_becomes_a_gate_and_the_history_is_kept(ciagent, how):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    project("repo/bot", "$6", [QUERY, OTHER])
    with chdir("repo/bot"):
        ciagent("init")
    github = GitHub(Path("github"), Path("repo"))
    inputs = {"command": "test --runs 2", "working-directory": "bot"}
    run = github.run_workflow if how == "workflow" else lambda: github.run_action(ROOT, inputs)

    first = run()
    assert (first.failed, "::error" in first.log, "::notice" in first.log) == (True, True, True)
    assert "Price?" in (first.artifacts["ciagent-report"] / "report.html").read_text()
    promote_as_the_summary_says(ciagent, first, "repo/bot")

    project("repo/bot", "$6", [OTHER])  # only the promoted failure can stop it now
    second = run()
    assert (second.failed, "::notice" in second.log) == (True, False)
    assert "Price?" in (second.artifacts["ciagent-report"] / "replay.html").read_text()
    store = second.workspace / "bot/.ciagent/store.duckdb"
    query = "SELECT command FROM data.runs ORDER BY started_at"
    rows = ciagent("sql", query, "--store", store, "--format", "json").json
    assert [row["command"] for row in rows] == ["test", "test", "replay"]

    project("repo/bot", "$5", [OTHER])
    with chdir("repo/bot"):
        assert ciagent("simulate", "--replay").code == 0


@pytest.mark.slow
def test_the_action_leaves_a_store_of_an_earlier_step_out_of_the_cache(ciagent):
    project("repo", "$6", [QUERY, OTHER])
    with chdir("repo"):
        ciagent("test", "--store", "own.duckdb")
    github = GitHub(Path("github"), Path("repo"))
    inputs = {"command": "test --tags 'a b;' --store own.duckdb", "replay": "false"}
    job = github.run_action(ROOT, inputs)
    assert (github.cache, job.values["steps.gate.outputs.exit-code"]) == ({}, "1")
    assert "Price?" in Path(job.values["steps.gate.outputs.report"]).read_text()


def test_with_nothing_promoted_only_a_named_folder_is_an_error(ciagent):
    project(".", "$5", [QUERY])
    run = ciagent("simulate", "--replay", "--format", "json")
    assert (run.code, run.json["replayed"]) == (0, 0)
    assert ciagent("simulate", "--replay", "kept").code == 2


def test_the_workflow_follows_an_existing_spec(ciagent):
    judge = {"model": "bedrock:some-model"}
    project(".", "$5", [], scenarios=[{"turns": ["Hello?"]}], judge_config=judge)
    assert ciagent("init").code == 0
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["test"]["steps"]
    scripts = {step["name"]: step["run"] for step in steps if "run" in step}
    assert "--with 'pydantic-ai-slim[bedrock]'" in scripts["Install ciagent"]
    assert scripts["Test"].startswith("ciagent simulate --runs 3 ")


@pytest.mark.slow
def test_the_hook_stops_a_push_from_a_project_in_a_subfolder(ciagent, monkeypatch):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init"], ["init", "--bare", "far"], ["commit", "--allow-empty", "-m", "x"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    root = Path.cwd()
    Path("my $bot").mkdir()
    monkeypatch.chdir("my $bot")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    assert ciagent("init", "--hook").code == 0
    job = yaml.safe_load((root / WORKFLOW).read_text())["jobs"]["test"]
    assert job["defaults"]["run"]["working-directory"] == "my $bot"
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(shutil.which("git")).parent), os.defpath]))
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
