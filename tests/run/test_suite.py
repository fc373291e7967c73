import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pytest

from ciagent.cli.schemas import schemas
from tests.judge.llm.server import KEY, Answer, serving
from tests.run.project import by_query, plan, project, says

ROOT = Path(__file__).parents[2]
RIGHT, WRONG = "You have thirty days.", "You have 130 days."
JSON = ("--format", "json")


@pytest.mark.slow
def test_upstreams_example_runs_unchanged(ciagent, sql, monkeypatch):
    shutil.copytree(ROOT / "fixtures/peers/ciagent", "shop")
    spec = ("-c", "shop/ciagent_spec.yaml", *JSON)
    with serving(monkeypatch) as server:
        server.respond = lambda call: '{"reason": "Fine.", "verdict": "pass", "score": 5}'
        run = ciagent("test", "--runs", 2, *spec)
        assert (run.code, len(server.calls)) == (0, 6), run.text
        for answers in ((), ("--live",)):
            audit = ciagent("judge-audit", *answers, "--labels", "shop/labels.yaml", *spec).json
            assert audit["labels"]["both_pass"] == 3
    jsonschema.validate(run.json, schemas()["test.schema.json"])
    first = run.json["results"][0]
    statuses = [first[layer]["status"] for layer in ("correctness", "path", "retrieval")]
    assert statuses == ["pass"] * 3
    assert {"span_assertions", "llm_judge"} < first["correctness"]["details"].keys()
    assert "match_mode" in first["path"]["details"]  # it found the golden
    assert run.json["stability"]["verdict"] == "STABLE"
    assert sql("SELECT DISTINCT tools FROM traces WHERE source = 'live'") == [
        {"tools": ["search_kb"]}
    ]


def test_what_was_not_measured_stays_in_the_report_and_out_of_the_rate(ciagent, sql):
    project(
        [says("ok"), says("crashes"), says("sometimes"), {"query": "unchecked"}, says("TODO x")]
    )
    plan(ok=[RIGHT], crashes=["crash"], sometimes=[RIGHT, "crash"], unchecked=["Hello."])
    run = ciagent("test", "-n", 2, *JSON)
    assert run.code == 2
    summary = run.json["summary"]
    assert [summary[key] for key in ("total", "passed", "errors", "skipped")] == [4, 1, 2, 1]
    assert (summary["attempts_scored"], summary["attempts"]) == (3, 8)
    crashed = by_query(run.json["results"])["crashes"]
    assert "RuntimeError: the agent broke" in crashed["error"]["message"]
    assert (crashed["hard_fail"], crashed["correctness"]["status"]) == (False, "error")
    histories = by_query(run.json["stability"]["queries"])
    assert histories["sometimes"]["verdicts"] == [True, None]
    assert histories["sometimes"]["flip_source"] == "infra-error"
    assert histories["crashes"]["pass_rate"] is None
    assert sql("SELECT count(*) AS n FROM attempts WHERE status = 'error'") == [{"n": 3}]


def test_a_suite_that_checks_nothing_has_not_passed(ciagent):
    project([{"query": "q", "path": {"forbidden_tools": ["refund"]}}], "answer = str.upper")
    run = ciagent("test")
    assert (run.code, run.out.split("  ")[0]) == (2, "NOT MEASURED")
    assert "tool use was not captured" in run.text


def test_flips_are_gated_on_request_and_stability_reads_them_back(ciagent):
    project([says("a"), says("b"), says("c")])
    plan(a=[WRONG, RIGHT, RIGHT], b=[RIGHT, WRONG, RIGHT], c=[RIGHT, RIGHT, WRONG])
    run = ciagent("test", "--runs", 3)
    assert run.code == 0
    assert "67% 67% 67% The score held steady, yet 3 queries flipped" in run.text
    assert "pass@" not in run.text
    report = ciagent("stability", *JSON).json
    assert (report["flipped"], report["pass_at_k"]["2"], report["pass_pow_k"]["3"]) == (3, 1, 0)
    assert ciagent("stability", "--flaky-sources", "judge,infra").code == 0
    assert ciagent("stability", "--flaky-sources", "real").code == 1
    gated = ciagent("test", "--rescore", "latest", "--fail-on-flaky", *JSON)
    assert (gated.code, gated.json["stability"]["gated_by"]) == (1, ["agent-variance"])


@pytest.mark.slow
def test_a_quorum_keeps_a_watchlist_across_runs(ciagent):
    project([says("narrow"), says("solid"), says("hiccup")])
    plan(narrow=[RIGHT, WRONG, RIGHT], solid=[RIGHT], hiccup=[RIGHT, "crash", RIGHT])
    first, second = (ciagent("test", "--quorum", "2/3", *JSON) for _ in range(2))
    assert (first.code, first.json["watchlist"], second.code) == (0, [], 0)
    assert second.json["watchlist"] == [
        {"case_id": "narrow", "title": "narrow", "narrow_passes": 2, "of_last": 2}
    ]


@pytest.mark.slow
def test_single_runs_are_pooled_unless_the_query_was_edited(ciagent):
    project([says("a"), says("b")])
    plan(a=[RIGHT, WRONG], b=[RIGHT])
    assert ciagent("test").code == 0
    assert ciagent("stability").code == 2
    project([says("a"), says("b", "14 days")])
    assert ciagent("test").code == 1
    histories = by_query(ciagent("stability", *JSON).json["queries"])
    assert (histories["a"]["verdicts"], histories["a"]["flipped"]) == ([True, False], True)
    assert (histories["b"]["verdicts"], histories["b"]["flipped"]) == ([None, False], False)


def test_rescoring_calls_no_agent_and_grades_no_other_question(ciagent):
    project([says("a"), says("b", id="one")])
    plan(a=[RIGHT], b=[RIGHT])
    run_id = ciagent("test", *JSON).json["run_id"]
    project([says("a", "14 days"), says("another", id="one")])
    Path("shop.py").unlink()
    again = ciagent("test", "--rescore", run_id[:-2], *JSON)
    assert (again.code, again.json["rescored_from"]) == (1, run_id)
    assert [result["status"] for result in again.json["results"]] == ["fail", "skip"]


def test_the_judge_comes_after_the_checks_and_a_dead_one_passes_nothing(ciagent, monkeypatch):
    judged = {"correctness": {"llm_judge": [{"rule": "Is polite"}]}}
    project([says("a"), says("b")], defaults=judged)
    plan(a=[RIGHT], b=[WRONG])
    unnamed = ciagent("test")
    assert (unnamed.code, "no judge is named" in unnamed.text) == (2, True)
    assert not Path(".ciagent").exists()
    with serving(monkeypatch) as server:
        server.respond = lambda call: Answer(f"bad key {KEY}", status=401)
        run = ciagent("test", "--judge", "openai:m", *JSON)
    assert [RIGHT in call.prompt for call in server.calls] == [True]
    assert (run.code, [result["status"] for result in run.json["results"]]) == (
        1,
        ["error", "fail"],
    )
    assert "401" in run.out
    assert KEY not in run.text


def test_an_ensemble_votes_and_a_judge_reads_a_step(ciagent):
    asserts = [{"type": "llm_judge", "field": "output_data", "rule": "kettle"}]
    project(
        [
            {"query": "two", "correctness": {"safety_check": {"rule": "kettle"}}},
            {
                "query": "step",
                "span_assertions": [
                    {"selector": {"kind": "TOOL", "name": "find"}, "asserts": asserts}
                ],
            },
        ],
        """
        answer = scripted
        yes, no = (lambda case: True), (lambda case: False)
        reads = lambda case: case.rubric in case.answer
        """,
        judge_config={
            "ensemble": {
                "enabled": True,
                "models": [f"python:shop:{name}" for name in ("yes", "no", "reads")],
            }
        },
    )
    plan(two=["A kettle."], step=[["A kettle.", [["find", "a toaster"]]]])
    two, step = ciagent("test", *JSON).json["results"]
    assert two["correctness"]["messages"] == ['2 of 3 judges passed "kettle"']
    assert step["correctness"]["messages"] == [
        '2 of 3 judges failed "kettle" for output_data of TOOL find'
    ]


def test_a_cost_spike_against_recent_runs_warns(ciagent):
    project([says("a", cost={"max_llm_calls": 2})])
    plan(a=[[RIGHT, [], {"tokens": tokens}] for tokens in (99, 109, 89, 999)])
    assert ciagent("test", "-n", 3, *JSON).json["summary"]["warnings"] == 0
    run = ciagent("test")
    assert (run.code, "token use is 10.0× the recent median" in run.text) == (0, True)


def test_a_key_in_an_answer_fails_and_is_never_stored(ciagent, sql):
    Path(".env").write_text(f"SHOP_TEST_API_KEY={KEY}\n", encoding="utf-8-sig")
    project(
        [says("a")], "answer = lambda query: '30 days \\ud83d ' + os.environ['SHOP_TEST_API_KEY']"
    )
    try:
        run = ciagent("test", *JSON)
    finally:
        del os.environ["SHOP_TEST_API_KEY"]
    assert (run.code, "reveals the value of SHOP_TEST_API_KEY" in run.out) == (1, True)
    assert KEY not in run.text + json.dumps(sql("FROM traces"))


def test_the_mock_needs_nothing_and_claims_nothing(ciagent, sql, monkeypatch):
    monkeypatch.setenv("CIAGENT_MOCK_FLAKY", "1")
    run = ciagent("test", "--mock", "--runs", 3)
    assert run.code == 0
    assert "No agent was tested" in run.text
    assert "90% 90% 90% The score held steady, yet 3 queries flipped" in run.text
    assert sql("FROM answers") == []
    monkeypatch.delenv("CIAGENT_MOCK_FLAKY")
    shutil.copy(ROOT / "fixtures/peers/ciagent/ciagent_spec.yaml", ".")
    run = ciagent("test", "--mock", *JSON)
    assert (run.code, run.json["mock"], run.json["summary"]["failed"]) == (0, True, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--tags", "smok"), "Did you mean 'smoke'?"),
        (("--quorum", "4/3"), "Write 2/3"),
        (("--quorum", "2/3", "--runs", "5"), "needs 3 runs"),
        (("--runs", "1000000"), "Choose 1 to 1,000"),
        (("--flaky-sources", "judje"), "Did you mean 'judge'?"),
        (("--resume",), "no run of shop was interrupted"),
        (("--rescore", "latest"), "no such run"),
        (("--judge", "mystery"), "cannot be asked"),
        (("--baseline-dir", "nowhere"), "no such folder"),
    ],
)
def test_bad_options_stop_it_before_the_agent_is_called(ciagent, arguments, cause):
    project([says("a", tags=["smoke"])], "answer = lambda query: open('called', 'w')")
    run = ciagent("test", *arguments)
    assert (run.code, cause in run.text, Path("called").exists()) == (2, True, False), run.text


HANGS = """
    from concurrent.futures import ThreadPoolExecutor

    def answer(query):
        print("noise"); os.system("echo more noise")
        with open("asked", "a") as log:
            log.write(query)
        if query == "c" and os.path.exists("hang"):
            ThreadPoolExecutor().submit(time.sleep, 600).result()
        return "30 days"
"""


def start(*arguments):
    command = [sys.executable, "-m", "ciagent", "test", "-w", "1", *arguments]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.slow
def test_a_hung_agent_meets_its_deadline_and_its_prints_stay_out_of_the_json():
    project([says("c"), says("d")], HANGS, timeout_s=2)
    Path("hang").touch()
    process = start(*JSON)
    report = json.loads(process.communicate(timeout=120)[0])
    assert [result["status"] for result in report["results"]] == ["error", "pass"]
    assert (process.returncode, report["results"][0]["error"]["kind"]) == (2, "timeout")


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on_where_it_was(ciagent, sql, stop, code):
    project([says(name) for name in "abcd"], HANGS)
    Path("hang").touch()
    Path("asked").touch()
    process = start("--quorum", "1/2")
    while "c" not in Path("asked").read_text():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    process.send_signal(stop)
    process.communicate(timeout=120)
    assert process.returncode == code
    assert sql("SELECT ended_at FROM runs") == [{"ended_at": None}]
    Path("hang").unlink()
    run = ciagent("test", "--resume", "-w", 1, *JSON)
    assert (run.code, run.json["quorum"], run.json["summary"]["attempts_passed"]) == (0, 1, 8)
    assert Path("asked").read_text() == "abc" + "cd" + "abcd"


def test_tau_bench_has_the_papers_figures(ciagent, corpus):
    source = corpus / "judged/tau_airline_gpt4o.jsonl"
    assert ciagent("import", source, "--column", "case=task_id", "--column", "run=trial").code == 0
    run = ciagent("stability", *JSON)
    assert (run.code, run.json["flipped"]) == (0, 26)
    assert run.json["per_run_scores"] == [0.42, 0.44, 0.4, 0.42]
    assert [round(value, 3) for value in run.json["pass_pow_k"].values()] == [
        0.42,
        0.273,
        0.22,
        0.2,
    ]
    jsonschema.validate(run.json, schemas()["stability.schema.json"])
