"""Audits that call a judge: a model on a loopback server, or a function."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.judge.llm.server import KEY, Answer

MODEL = ("--judge", "openai:gpt-4o-mini")
PASS, FAIL = '{"verdict": "pass"}', '{"verdict": "fail"}'


def write_spec(queries, **more):
    Path("ciagent_spec.yaml").write_text(json.dumps({"agent": "shop", "queries": queries, **more}))


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["gpt-4o", "claude-sonnet-4-6", "google:gemini-3.5-flash-lite"])
def test_only_missing_repeats_are_asked_and_offline_asks_nothing(server, audit, results, judge):
    flags = (*results(3), "--judge", judge)
    first = audit(*flags, "-r", 2)
    assert (first["spending"]["calls"], len(server.calls), first["flip_rate"]) == (6, 6, 0)
    assert first["spending"]["cost_usd"] > 0
    server.respond = lambda call: FAIL
    second = audit(*flags, "-r", 3)
    assert (second["spending"]["replayed"], len(server.calls), second["flip_rate"]) == (6, 9, 1)
    offline = audit(*flags, "-r", 5, "--offline")
    assert (offline["measures"], len(server.calls)) == (second["measures"], 9)
    assert audit()["measures"] == second["measures"]


def test_a_temperature_that_the_sdk_drops_is_reported(server, audit, results):
    found = audit(*results(1), "--judge", "claude-sonnet-4-6", "--temperature", 0.5)
    assert "temperature" not in server.calls[0].body
    assert "temperature" in " ".join(found["notes"])


@pytest.mark.slow
def test_another_rubric_is_another_judge(server, audit, results):
    answers = results(8)[:2]
    server.respond = lambda call: PASS if "Lax" in call.prompt else FAIL
    found = audit(*answers, *MODEL, "--rubric", "Lax", "--rubric", "Strict", "-r", 2)
    assert [judge["flip_rate"] for judge in found["judges"]] == [0, 0]
    assert found["comparisons"][0]["disagreements"] == 8
    lacking = audit(*answers, *MODEL, "--rubric", "New", "--offline")
    assert (lacking["verdict"], lacking["exit"]) == ("ERROR", 2)
    versions = [judge["judge"] for judge in audit()["judges"]]
    assert all(name in lacking["next_step"] and "@" in name for name in versions)
    assert audit("--judge", versions[0], "--judge", versions[1])["comparisons"][0]["answers"] == 8
    assert "no judge" in audit("--judge", versions[0] + "x")["error"]["cause"]
    assert len(server.calls) == 32


def test_twins_are_two_answers_but_one_call_and_one_observation(server, audit, table):
    table([{"id": n, "question": "Q", "answer": "A", "label": "pass"} for n in range(30)])
    found = audit(*MODEL, "--rubric", "Is right", "-r", 2)
    assert (found["labels"]["both_pass"], len(server.calls)) == (30, 2)
    assert found["intervals"]["false_fail_rate"] == pytest.approx([0, 0.975])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "cause"),
    [(Answer("Hmm."), "no verdict"), (Answer(PASS, truncated=True), "cut off at 50 tokens")],
)
def test_an_unreadable_reply_is_an_error_that_is_kept(server, audit, results, sql, answer, cause):
    server.respond = lambda call: answer
    for _ in range(2):
        found = audit(*results(2), *MODEL, "--max-tokens", 50, "--temperature", "none")
    assert (found["verdict"], found["exit"], found["judge_errors"]) == ("ERROR", 2, 6)
    assert cause in next(iter(found["error_causes"])) and len(server.calls) == 6
    assert "temperature" not in server.calls[0].body
    assert sql("SELECT DISTINCT verdict, reply FROM judgments") == [
        {"verdict": "error", "reply": answer.text}
    ]


@pytest.mark.slow
def test_a_lost_call_is_an_error_until_it_is_made_again(server, audit, results):
    server.respond = lambda call: Answer(PASS, delay_s=60 * ("$3." in call.prompt))
    flags = (*results(10), *MODEL, "-r", 1, "--timeout", 3)
    for found in (audit(*flags), audit(*flags, "--offline")):
        assert (found["answers_judged"], found["error_causes"]) == (9, {"no reply within 3 s": 1})
    server.respond = lambda call: PASS
    assert (audit(*flags)["judge_errors"], len(server.calls)) == (0, 11)


@pytest.mark.slow
def test_a_bad_key_stops_early_and_is_written_nowhere(server, ciagent, audit, results):
    server.respond = lambda call: Answer(f"Incorrect API key provided: {KEY}", 401)
    run = ciagent("judge-audit", *results(50), *MODEL, "-w", 2)
    assert run.code == 2 and "401: Incorrect API key" in run.text and "OPENAI_API_KEY" in run.text
    assert len(server.calls) <= 2 and KEY not in run.text
    assert not any(
        KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file()
    )
    server.respond = lambda call: PASS
    assert audit(*results(50), *MODEL, "-r", 1)["judge_errors"] == 0


def test_a_server_that_is_down_is_not_asked_everything(server, audit, results):
    server.respond = lambda call: Answer("Down", 503, {"Retry-After": "999"})
    found = audit(*results(100), *MODEL)
    assert "20 calls in a row failed" in found["reasons"][0] and found["exit"] == 2
    assert len(server.calls) < 25


def test_calls_are_bounded_by_workers(server, audit, results):
    server.respond = lambda call: Answer(PASS, delay_s=0.2)
    audit(*results(9), *MODEL, "-r", 1, "-w", 3)
    assert server.most_in_flight == 3


@pytest.mark.slow
def test_the_budget_holds_before_and_during_the_calls(server, ciagent, audit, results):
    refused = audit(*results(20), *MODEL, "--max-cost", 0.0001)
    assert "none was made" in refused["error"]["cause"]
    unpriced = audit(*results(20), "--judge", "openai:mine", "--max-cost", 5)
    assert "no price is known" in unpriced["error"]["cause"] and not server.calls
    server.respond = lambda call: Answer(PASS, output_tokens=4000)
    run = ciagent(
        "judge-audit", *results(20), *MODEL, "--max-cost", 0.01, "-w", 16, "--format=json"
    )
    assert "60 calls, about $0.00" in run.err
    assert 0.005 < run.json["spending"]["cost_usd"] <= 0.01
    assert (run.json["verdict"], run.code) == ("ERROR", 2)


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_after_a_kill_only_the_calls_in_flight_are_repeated(server, audit, results, stop, code):
    stalled = threading.Event()

    def respond(call):
        if len(server.calls) == 13:
            stalled.set()
        return Answer(PASS, delay_s=60 * (len(server.calls) > 10))

    server.respond = respond
    flags = (*results(10), *MODEL, "-r", "2", "-w", "3")
    command = [sys.executable, "-m", "ciagent", "judge-audit", *flags]
    with subprocess.Popen(command, env=os.environ, stderr=subprocess.PIPE) as process:
        reached = stalled.wait(50)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert reached and process.returncode == code
    for journal in Path(".ciagent").glob("*.journal/*"):
        journal.write_bytes(journal.read_bytes() + b'["judgments", {"trace_id": "to')
    server.respond = lambda call: PASS
    found = audit(*flags)
    assert (found["spending"]["replayed"], len(server.calls)) == (10, 23)
    assert found["measures"]["verdicts_readable"] == 20
    assert not list(Path(".ciagent").glob("*.journal/*"))


def test_an_ensemble_votes_on_each_rubric_and_every_rubric_must_pass(server, audit, table):
    # Each answer spells out the three models' replies to the first rubric, then to the second.
    votes = {
        "ppf ppp": "pass",
        "ppe ppp": "pass",
        "pff ppp": "fail",
        "ppp ffe": "fail",
        "pfe ppp": "",
    }
    table([{"question": "Q", "answer": text, "label": label} for text, label in votes.items()])
    write_spec(
        [{"query": "Q", "correctness": {"llm_judge": [{"rule": "First"}, {"rule": "Second"}]}}],
        judge_config={"ensemble": {"enabled": True, "models": [f"openai:{n}" for n in range(3)]}},
    )

    def respond(call):
        replies = call.prompt.split("<answer>")[1].split()["Second" in call.prompt]
        return {"p": PASS, "f": FAIL, "e": "?"}[replies[int(call.body["model"])]]

    server.respond = respond
    found = audit("-r", 1)
    assert found["labels"] == {"both_pass": 2, "false_pass": 0, "false_fail": 0, "both_fail": 2}
    assert (found["judge_errors"], len(server.calls)) == (1, 30)


def test_the_users_own_prompt_is_what_is_sent(server, audit, results):
    Path("prompt.txt").write_text("Is {answer} right for {question}")
    server.respond = lambda call: '{"score": 0, "pass": true}'
    found = audit(*results(1)[:2], *MODEL, "--prompt-file", "prompt.txt", "-r", 1)
    assert server.calls[0].body["messages"] == [
        {"role": "user", "content": "Is It costs $0. right for Item 0?"}
    ]
    assert (found["measures"]["judge_pass_rate"]["count"], found["contradictions"]) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--labels", "none.csv"], "cannot be read"),
        (["--to-label", 5], "needs a file"),
        (["--label-name", "x"], "no labels named"),
        (["--plant"], "known to be right"),
        (["--judge", "python:nowhere:judge"], "no Python module"),
        (["--judge", "opnai:gpt-4o"], "unknown provider"),
        (["--temperature", "warm"], "--temperature"),
        (["--dataset", "x"], "give one"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, audit, results, flags, cause):
    found = audit(*results(2), *MODEL, *flags)
    assert cause in found["error"]["cause"] and found["exit"] == 2 and not server.calls


def test_a_model_needs_a_rubric(server, audit, results):
    assert "no rubric" in audit(*results(2)[:2], *MODEL)["error"]["cause"]


RETURNS = """
import asyncio, sys, time, numpy
calls = []
def judge(case):
    print("judging", case.question, case.rubric, case.context)
    calls.append(case)
    return [
        lambda: True, lambda: numpy.bool_(True), lambda: 0.5, lambda: asyncio.sleep(0, True),
        lambda: False, lambda: 0.49,
        lambda: "pass", lambda: None, lambda: 4, lambda: float("nan"),
        lambda: 1 / 0, lambda: sys.exit(0), lambda: next(iter(())), lambda: time.sleep(60),
    ][int(case.answer.strip("It cos$."))]()
"""


def test_whatever_a_function_does_costs_only_that_verdict(audit, results, python_judge):
    write_spec([{"query": "Other"}], timeout_s=1)
    found = audit(*results(14), "--judge", python_judge(RETURNS), "-r", 1)
    passes = found["measures"]["judge_pass_rate"]
    assert (passes["count"], passes["total"], found["judge_errors"]) == (4, 6, 8)
    assert len(sys.modules["judges"].calls) == 14


@pytest.mark.slow
def test_an_edited_function_is_another_judge(audit, results, python_judge):
    for verdict in (True, False):
        found = audit(*results(2), "--judge", python_judge(f"judge = lambda case: {verdict}"))
        assert (found["measures"]["judge_pass_rate"]["value"], found["flip_rate"]) == (verdict, 0)


@pytest.mark.slow
def test_offline_never_passes_off_an_old_version_as_the_named_function(
    audit, results, python_judge
):
    answers, judge = results(2)[:2], ("--judge", python_judge("judge = lambda case: True"))
    audit(*answers, *judge)
    assert audit(*answers, *judge, "--offline")["answers_judged"] == 2
    python_judge("judge = lambda case: False")
    assert audit(*answers, *judge, "--offline")["verdict"] == "ERROR"
    Path("judges.py").unlink()
    assert audit(*judge, "--offline")["answers_judged"] == 2


def test_odd_text_reaches_the_judge_and_the_store(server, audit, sql):
    texts = ["a\x00b", "half \ud83d", "'); DROP TABLE x; --", "", None]
    Path("r.json").write_text(json.dumps([{"query": "Q", "answer": text} for text in texts]))
    server.respond = lambda call: json.dumps({"reason": texts[1], "verdict": "pass"})
    found = audit("--answers", "r.json", *MODEL, "--rubric", "It's right", "-r", 1)
    assert (found["judge_errors"], found["answers"]) == (0, {"answer": 5})
    assert len(sql("FROM judgments")) == found["answers_judged"] >= 3
    assert "no answer's text" in found["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def judeg(case): ...", "has no 'judge'"),
        ("def judge(a, b): ...", "one argument"),
        ("(", "SyntaxError"),
    ],
)
def test_a_function_that_cannot_judge_is_refused(audit, results, python_judge, source, cause):
    error = audit(*results(1), "--judge", python_judge(source))["error"]
    assert cause in error["cause"] and error["file"].endswith("judges.py")
