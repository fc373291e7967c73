import json
import subprocess
from pathlib import Path

import pytest
import yaml

AGENT = """
from pathlib import Path
from ciagent.models import Span, ToolCall, Trace

def answer(query):
    if "down" in query and not Path("mended").exists():
        raise ConnectionError("no route")
    step = Span(name="shop", tool_calls=[ToolCall(tool_name="search", result=["x"])])
    return Trace(spans=[step], metadata={"final_output": "Shipping costs $6.50."})
"""
BOOTSTRAP = ("bootstrap", "--queries", "questions.txt", "--adapter", "shop_bot:answer")


@pytest.fixture
def project():
    Path("shop_bot.py").write_text(AGENT)
    Path("questions.txt").write_text(
        "# support\nHow much is shipping?\n\nAre you down?\nI am ann@mail.example.org, hello?\n"
    )


def queries():
    return yaml.safe_load(Path("ciagent_spec.yaml").read_text())["queries"]


@pytest.mark.slow
def test_from_questions_to_a_gate(ciagent, project):
    assert (ciagent(*BOOTSTRAP).code, Path(".ciagent").exists()) == (2, False)
    run = ciagent(*BOOTSTRAP, "--yes", "--format", "json")
    assert (run.code, [g["result"] for g in run.json["goldens"]]) == (
        2,
        ["written", "error", "written"],
    )
    assert queries()[0] == {
        "query": "How much is shipping?",
        "path": {"expected_tools": ["search"]},
    }
    written = [Path("ciagent_spec.yaml"), *Path("baselines").rglob("*.json")]
    assert (len(written), [p for p in written if "ann@" in p.read_text()]) == (3, [])

    Path("mended").touch()
    again = ciagent(*BOOTSTRAP, "--yes", "--format", "json")
    assert (again.code, [g["query"] for g in again.json["goldens"]]) == (0, ["Are you down?"])
    assert len(queries()) == 3
    assert "its agent is not 'other'" in ciagent(*BOOTSTRAP, "-y", "--agent", "other").text

    Path("kb").mkdir()
    Path("kb/shipping.md").write_text("Shipping costs $6.50.\n")
    ciagent("mine-checks", "--yes")
    assert queries()[0]["correctness"]["facts"][0]["value"] == "$6.50"
    assert ciagent("test").code == 0


def test_questions_that_the_spec_has_get_their_goldens_too(ciagent, project):
    Path("kb").mkdir()
    Path("kb/faq.md").write_text(
        "## How much is shipping?\n\nIt costs $6.50.\n\n## How much is a kettle?\n\nIt costs $40.\n"
    )
    ciagent("init", "--generate")
    before = queries()
    Path("questions.txt").write_text("how much is shipping\nHow much is a kettle?\nHello?\n")
    run = ciagent(*BOOTSTRAP, "--yes", "--format", "json")
    assert [(golden["query"], golden["result"]) for golden in run.json["goldens"]] == [
        ("How much is shipping?", "written"),
        ("How much is a kettle?", "refused"),  # by the spec's own check
        ("Hello?", "written"),
    ]
    assert (queries()[:-1], queries()[-1]["query"]) == (before, "Hello?")
    again = ciagent(*BOOTSTRAP, "--yes", "--format", "json").json
    assert [golden["query"] for golden in again["goldens"]] == ["How much is a kettle?"]


def test_a_declined_answer_is_no_golden(ciagent, project, monkeypatch):
    monkeypatch.setattr("ciagent.cli.shared.can_prompt", lambda: True)
    run = ciagent("bootstrap", "--adapter", "shop_bot:answer", stdin="One?\nTwo?\n\nn\ny\n")
    [golden] = Path("baselines").rglob("*.json")
    assert (run.code, json.loads(golden.read_text())["query"]) == (0, "Two?")
    assert [query["query"] for query in queries()] == ["One?", "Two?"]


def findings(ciagent, status):
    run = ciagent("doctor", "--format", "json")
    found = [check for check in run.json["checks"] if check["status"] == status]
    assert all(check["fix"] for check in found)
    return run.code, {check["area"]: f"{check['finding']} {check['fix']}" for check in found}


def test_doctor_names_each_fix_and_changes_nothing(ciagent, monkeypatch):
    assert findings(ciagent, "error") == (0, {})
    assert list(Path().iterdir()) == []
    ciagent("init")
    with Path("ciagent_spec.yaml").open("a") as file:
        file.write("judge_config: {model: gpt-4o}\n")
    Path(".ciagent").mkdir()
    Path(".ciagent/store.duckdb").write_text("not a database")
    code, problems = findings(ciagent, "error")
    assert (code, list(problems)) == (2, ["agent", "judge", "store"])
    assert "calls no agent yet" in problems["agent"] and "OPENAI_API_KEY" in problems["judge"]

    Path(".ciagent/store.duckdb").unlink()
    Path("ciagent_adapter.py").write_text("def chat(messages): raise SystemExit('was called')")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdefghij")
    Path(".env").write_text("")
    subprocess.run(["git", "init", "-q"], check=True)
    code, warnings = findings(ciagent, "warn")
    assert (code, ".gitignore" in warnings["keys"]) == (0, True)
    assert "0123456789" not in ciagent("doctor").text

    Path("ciagent_spec.yaml").write_text("agent: a\nqueris: []\n")
    assert "ciagent_spec.yaml:2" in findings(ciagent, "error")[1]["spec"]
