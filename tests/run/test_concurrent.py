"""Other commands neither disturb a running run nor take its missing attempts for passes."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.run.project import by_query, plan, project, says

JSON = ("--format", "json")
WAITS = """
    def answer(query):
        if query == "q2":
            pathlib.Path("reached").touch()
            while not os.path.exists("go"):
                time.sleep(0.02)
        return "30 days" if query > "q1" else "90 days"
"""


@pytest.mark.slow
def test_a_running_run_is_left_alone_and_a_killed_one_is_named(ciagent, sql):
    project([says(f"q{number}") for number in range(4)], WAITS)
    command = [sys.executable, "-m", "ciagent", "test", "-w", "1", *JSON]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        while not Path("reached").exists():
            assert running.poll() is None
            time.sleep(0.02)
        for words in ("test --rescore latest", "test --resume", "report", "stability"):
            run = ciagent(*words.split(), *JSON)
            assert (run.code, "still running" in run.json["error"]["cause"]) == (2, True), words
        Path("go").touch()
        summary = json.loads(running.communicate()[0])["summary"]
    assert (running.returncode, summary["failed"], summary["passed"]) == (1, 2, 2)
    assert list(Path(".ciagent/store.duckdb.attempts").iterdir()) == []


@pytest.mark.slow
def test_an_attempt_that_went_missing_is_an_error_and_can_be_made_again(ciagent, sql):
    code = """
        def answer(query):
            if query == "b" and not os.path.exists("done"):
                pathlib.Path("done").touch()
                [log] = pathlib.Path(".ciagent").glob("*/*.jsonl")
                log.write_bytes(b"x" * log.stat().st_size)
            return "90 days" if query == "a" else "30 days"
    """
    project([says("a"), says("b")], code)
    lost = ciagent("test", "-w", 1, *JSON)
    [run] = sql("SELECT run_id, ended_at FROM runs")
    assert (lost.code, run["ended_at"]) == (2, None)
    assert ".jsonl:1 was damaged" in lost.json["error"]["cause"]
    assert f"ciagent test --resume {run['run_id']}" in lost.json["error"]["hint"]
    assert f"--resume {run['run_id']}" in ciagent("report", *JSON).json["error"]["hint"]
    resumed = ciagent("test", "--resume", *JSON)
    assert (resumed.code, resumed.json["summary"]["failed"]) == (1, 1)


@pytest.mark.slow
def test_a_forbidden_call_in_one_run_fails_the_query(ciagent):
    project([{"query": "q", "path": {"forbidden_tools": ["refund"]}}])
    plan(q=[["Fine.", [["look", "x"]]], ["Fine.", [["refund", "x"]]], ["Fine.", [["look", "x"]]]])
    for gate in (("--runs", 3), ("--quorum", "2/3")):
        assert ciagent("test", *gate).code == 1


@pytest.mark.slow
def test_a_mock_run_is_never_a_pass_of_the_agent(ciagent):
    project([says("q")])
    plan(q=["90 days"])
    real = ciagent("test", *JSON).json["run_id"]
    mock = ciagent("test", "--mock", *JSON)
    assert (mock.code, mock.json["status"]) == (0, "skip")
    for words in ("report", "test --rescore latest"):
        shown = ciagent(*words.split(), *JSON).json
        assert (shown["status"], any(real in note for note in shown["notes"])) == ("skip", True)


@pytest.mark.slow
def test_an_empty_search_is_blamed_on_the_retriever_however_it_was_worded(ciagent):
    code = """
        def answer(query):
            found = ["Returns: 30 days."] if nth(query) == 1 else []
            search = ToolCall(tool_name="search_kb", arguments={"q": str(found)}, result=found)
            said = "30 days" if found else "90 days"
            return Trace(spans=[Span(name="a", tool_calls=[search], output_data=said)])
    """
    project([says("q")], code)
    histories = by_query(ciagent("test", "--runs", 2, *JSON).json["stability"]["queries"])
    assert histories["q"]["flip_source"] == "retrieval-variance"


def test_annotations_name_only_the_checks_that_failed(ciagent):
    project([{"query": "q", "correctness": {"facts": ["30 days"], "not_in_answer": ["gladly"]}}])
    plan(q=["30 days", "90 days"])
    lines = ciagent("test", "--runs", 2, "--format", "github").out.splitlines()
    [annotation] = [line for line in lines if line.startswith("::warning")]
    assert ("90 days" in annotation, "gladly" in annotation) == (True, False)
