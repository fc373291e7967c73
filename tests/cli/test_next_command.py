"""Commands end by naming the next one, which must work as it is printed."""

import shlex
from pathlib import Path

import pytest

SPEC = """
agent: shop
adapter: next_command_agent:answer
queries:
  - query: What does shipping cost?
    correctness: {expected_in_answer: ["$5"]}
"""
ATTEMPTS = "case,run,passed\na,1,true\na,2,false\n"
RECORD_TWO = ["record", "record --version v2"]


@pytest.fixture(autouse=True)
def _project(monkeypatch):
    Path("ciagent_spec.yaml").write_text(SPEC)
    Path("next_command_agent.py").write_text("def answer(question):\n    return 'It is $5.'\n")
    Path("night runs.csv").write_text(ATTEMPTS)
    monkeypatch.setattr("ciagent.cli.output.open_in_browser", lambda address: None)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["validate"], "doctor"),
        (["doctor"], "test"),
        (["test"], "report"),
        (["test", "test", "stability"], "test"),
        (["import 'night runs.csv'", "stability"], "report"),
        (["record"], "test"),
        (["record", "baselines"], "record"),
        ([*RECORD_TWO, "baselines"], "diff"),
        ([*RECORD_TWO, "diff -b v1 -c v2"], "diff"),
        (["record", "test", "diff -b v1 -c latest"], "diff"),
        (["calibrate --yes"], "test"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else value,
)
def test_the_last_line_names_a_command_that_works(ciagent, commands, expected):
    for command in commands:
        run = ciagent(*shlex.split(command))
        assert run.code == 0, run.text

    last_line = (run.err if command.startswith("calibrate") else run.out).splitlines()[-1]
    named = shlex.split(last_line.partition(": ciagent ")[2])

    assert named[0] == expected
    following = ciagent(*named)
    assert following.code == 0, following.text


def test_doctor_names_import_without_a_spec_and_itself_after_a_problem(ciagent):
    Path("ciagent_spec.yaml").write_text("agent: [")
    assert ciagent("doctor", "--format", "json").json["next_command"] == "ciagent doctor"

    Path("ciagent_spec.yaml").unlink()
    assert ciagent("doctor").out.endswith("Next: ciagent import PATH\n")
