import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from tests.run.project import plan, project, says

ODD = '[/INST] <b>"a"</b> \\ | `x` 100%,\x1b[2J\x00\n::error::made up ![](http://x.invalid/a)'


@pytest.mark.slow
def test_every_format_tells_the_same_story_and_keeps_text_as_text(ciagent, monkeypatch):
    odd = ODD.replace("\x00", "")
    warns = says("warns", path={"expected_tools": ["search"]})
    project([says("ok"), says(odd), says("crashes"), warns, says("flips")])
    plan(
        ok=["30 days"],
        crashes=["crash"],
        warns=["30 days"],
        flips=["30 days", "no"],
        **{odd: [ODD]},
    )
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    github = ciagent("test", "-n", 2, "--format", "github")
    assert (github.code, "\x1b" in github.out) == (1, False)
    token = re.match(r"::stop-commands::(\w+)", github.out)[1]
    commands = github.out.partition(f"::{token}::\n")[2].splitlines()
    assert [line.split()[0] for line in commands] == ["::error"] * 2 + ["::warning"] * 2
    line = int(re.search(r"file=ciagent_spec.yaml,line=(\d+)", commands[1])[1])
    assert "crashes" in Path("ciagent_spec.yaml").read_text().splitlines()[line - 1]
    page = MarkdownIt("commonmark").enable("table").render(Path("summary.md").read_text())
    assert (page.count("<td>"), "<img" in page, "<b>" in page) == (16, False, False)

    again = ("test", "--rescore", "latest", "--format")
    assert ciagent(*again, "junit", "-o", "junit.xml").code == 1
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "1", "1"]
    assert "the agent broke" in suite.find("testcase/error").get("message")

    families = text_string_to_metric_families(ciagent(*again, "prometheus").out)
    samples = {family.name: family.samples for family in families}
    passed = {s.labels["query"][:7]: s.value for s in samples["ciagent_query_pass"]}
    assert passed == {"ok": 1, "[/INST]": 0, "warns": 1, "flips": 1}
    assert "ciagent_cost_usd" not in samples


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-rA", *arguments]
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "ciagent.pytest_plugin"}
    return subprocess.run(command, capture_output=True, text=True, env=only_ours).stdout


@pytest.mark.slow
def test_pytest_collects_a_spec_with_every_layer():
    empty = says("empty", retrieval={"tool": "find", "forbid_empty": True})
    refunds = says("refunds", path={"forbidden_tools": ["refund"]})
    project([says("ok"), refunds, says("crashes"), empty, says("left out", tags=["slow"])])
    plan(
        ok=["30 days"],
        refunds=[["30 days", [["refund", 1]]]],
        crashes=["crash"],
        empty=[["30 days", [["find", []]]]],
    )
    shown = run_pytest("-k", "not slow", "-m", "ciagent")
    assert "1 failed, 2 passed, 1 deselected, 1 warning, 1 error" in shown, shown
    assert "FAILED ciagent_spec.yaml::02_refunds" in shown
    assert "find found nothing, and the agent answered anyway" in shown


def test_the_plug_in_loads_nothing_heavy_when_unused():
    Path("test_light.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    assert 'ciagent.pytest_plugin' in sys.modules\n"
        "    assert not {'duckdb', 'pydantic', 'yaml', 'click', 'msgspec'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest()
