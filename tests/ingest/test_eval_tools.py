"""Each tool's real result files, held against the totals that the tool itself wrote."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.ingest.exports import Talk, atif, write
from tests.ingest.stores import contents

FIXTURES = Path(__file__).parents[2] / "fixtures" / "eval-tools"
WRONG_ANSWER = {"question": "How long can I return an item?", "answer": "You have 90 days."}


def document(name):
    return json.loads((FIXTURES / name).read_text(encoding="utf-8"))


@pytest.fixture
def load(ciagent):
    def twice(path):
        for _ in range(2):
            run = ciagent("import", FIXTURES / path, "--strict", "--format=json")
            assert run.code == 0, run.text
        changes = [tally for tally in run.json.values() if isinstance(tally, dict)]
        assert not any(tally["new"] or tally["updated"] for tally in changes)

    return twice


@pytest.fixture
def counts(sql):
    def of(columns, view):
        return Counter(tuple(row.values()) for row in sql(f"SELECT {columns} FROM {view}"))

    return of


@pytest.fixture
def failed(sql):
    """The answers that a judge failed."""
    return lambda judge: sql(
        "SELECT DISTINCT question, answer FROM answers JOIN judgments USING (trace_id) "
        f"WHERE judge = '{judge}' AND verdict = 'fail'"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_promptfoo(name, load, counts, failed):
    load(name)
    stats = document("promptfoo.json")["results"]["stats"]
    totals = {("pass",): stats["successes"], ("fail",): stats["failures"]}
    assert counts("status", "attempts") == totals | {("error",): stats["errors"]}
    assert counts("run", "attempts") == {("1",): 6, ("2",): 6}
    assert counts("sum(input_tokens)", "traces") == {(stats["tokenUsage"]["prompt"],): 1}
    assert failed("policy") == [WRONG_ANSWER]
    assert counts("scale.pass_at, verdict", "judgments WHERE judge = 'llm-rubric'") == {
        (0.5, "pass"): 2,
        (0.5, "fail"): 2,
        (0.95, "fail"): 2,
    }
    assert counts("check_name, status", "outcomes") == {
        ("contains", "pass"): 4,
        ("contains", "fail"): 2,
        ("not-icontains", "pass"): 6,
        ("assert-set", "pass"): 2,
    }
    assert counts("context", "answers WHERE answer LIKE '%90%'") == {
        ("Returns are free for 30 days.",): 2
    }


def test_promptfoo_s_broken_grader_is_an_error_and_not_a_fail(ciagent, counts):
    result = next(r for r in document("promptfoo.json")["results"]["results"] if r["success"])
    result["gradingResult"]["componentResults"][2] |= {
        "pass": False,
        "metadata": {"graderError": True},
    }
    assert ciagent("import", write("r.jsonl", result)).code == 0
    assert counts("verdict", "judgments WHERE judge = 'policy'") == {("error",): 1}


def test_promptfoo_s_provider_settings_are_not_stored(ciagent):
    result = next(r for r in document("promptfoo.json")["results"]["results"] if r["success"])
    provider = {"id": "openai:gpt-4o", "config": {"apiKey": "the-secret"}}
    result["testCase"]["options"]["provider"] = result["provider"] = provider
    result["gradingResult"]["componentResults"][2]["assertion"]["provider"] = provider
    assert ciagent("import", write("r.jsonl", result)).code == 0
    assert "the-secret" not in repr(contents(None))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json"])
def test_inspect(name, load, counts, failed):
    load(name)
    verdicts = counts("judge, verdict", "judgments")
    for scorer in document("inspect.json")["results"]["scores"]:
        accuracy = scorer["metrics"]["accuracy"]["value"]
        assert verdicts[scorer["name"], "pass"] / 6 == pytest.approx(accuracy)
    assert failed("model_graded_qa") == [WRONG_ANSWER]
    assert counts("run, status", "attempts") == {
        **{(epoch, "pass"): 2 for epoch in "12"},
        **{(epoch, "fail"): 1 for epoch in "12"},
    }
    # The grader's calls are not the agent's.
    assert counts("llm_calls, input_tokens", "traces") == {(1, 20): 6}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["deepeval.json", "deepeval_latest.json"])
def test_deepeval(name, load, counts, failed):
    load(name)
    run = document("deepeval.json")
    assert counts("status", "attempts") == {
        ("pass",): run["testPassed"],
        ("fail",): run["testFailed"],
    }
    verdicts = counts("judge, verdict", "judgments")
    for metric in run["metricsScores"]:
        assert verdicts[metric["metric"], "pass"] == metric["passes"]
        assert verdicts[metric["metric"], "fail"] == metric["fails"]
    assert failed("Correctness [GEval]") == [WRONG_ANSWER]
    assert counts("DISTINCT scale.pass_at, scale.lower_is_better", "judgments") == {
        (0.7, False): 1,
        (1, False): 1,
    }
    assert counts("len(documents)", "answers") == {(3,): 3}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ragas.csv", "ragas.json"])
def test_ragas(name, load, counts, failed):
    load(name)
    assert counts("judge, round(avg(score), 4)", "judgments GROUP BY judge") == {
        ("faithfulness", 0.6667): 1,
        ("string_present", 0.6667): 1,
    }
    assert failed("faithfulness") == [WRONG_ANSWER]
    assert counts("len(documents)", "answers") == {(3,): 3}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlflow.jsonl", "mlflow_frame.jsonl"])
def test_mlflow(name, load, counts, failed):
    load(name)
    assert failed("correctness") == failed("has_value") == [WRONG_ANSWER]
    assert counts("verdict", "judgments WHERE about_answer") == {("pass",): 4, ("fail",): 2}
    overridden = "labels JOIN answers USING (trace_id)"
    assert counts("name, label, reference", overridden) == {("correctness", "fail", "2 years"): 1}


def test_harbor_s_rewards_join_their_trajectories(load, counts, failed):
    job = Path(shutil.copytree(FIXTURES / "harbor", "job")).absolute()
    (job / "hello__1" / "agent").mkdir()
    write(job / "hello__1" / "agent" / "trajectory.json", atif(Talk()))
    load(job)
    [stats] = document("harbor/result.json")["stats"]["evals"].values()
    trials = stats["reward_stats"]["reward"]
    assert counts("status", "attempts") == {
        ("pass",): len(trials["1"]),
        ("fail",): len(trials["0"]),
        ("error",): stats["n_errors"],
    }
    assert failed("reward") == [{"question": Talk.question, "answer": Talk.answer}]
    assert counts("dataset", "answers") == {("shop",): 4}
