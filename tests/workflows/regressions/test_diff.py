import pytest

from tests.run.project import plan, project, says

JSON = ("--format", "json")


def run_id(ciagent, *words):
    return ciagent(*words, *JSON).json["run_id"]


@pytest.mark.slow
def test_crashed_attempts_are_no_evidence_against_a_regression(ciagent):
    project([says("a"), says("b")])
    plan(a=["30 days"], b=["30 days"])
    before = run_id(ciagent, "test", "--runs", 2)
    plan(a=["30 days", "crash"], b=["30 days"])
    after = run_id(ciagent, "test", "--runs", 2)
    found = ciagent("diff", "-b", before, "-c", after, *JSON)
    assert (found.code, found.json["status"]) == (2, "error")
    assert "1 of 4" in ciagent("diff", "-b", before, "-c", after).text
    assert ciagent("diff", "-b", after, "-c", before).code == 0


@pytest.mark.slow
def test_the_count_of_changed_answers_matches_the_list(ciagent):
    project([says("a"), says("b")])
    plan(a=["30 days"], b=["30 days", "90 days"])
    before = run_id(ciagent, "test", "--runs", 2)
    plan(a=["30 days", "90 days"], b=["30 days"])
    after = run_id(ciagent, "test", "--runs", 2)
    shown = ciagent("diff", "-b", before, "-c", after).out
    assert ("Changed: 1 answer" in shown, shown.count("\n  + ")) == (True, 1)


def test_every_turn_of_a_conversation_is_compared(ciagent):
    scenario = {"turns": ["a", "b"], "outcome": {"correctness": {"facts": ["30 days"]}}}
    code = "def chat(messages): return scripted(messages[-1]['content'])"
    project([], code, conversation_adapter="shop:chat", scenarios=[scenario])
    plan(a=[["Hello.", [["look", "x"]], {"tokens": 9}]], b=[["30 days", [], {"tokens": 9}]])
    before = run_id(ciagent, "simulate")
    plan(a=[["Go away.", [["refund", "x"]], {"tokens": 99}]], b=[["30 days", [], {"tokens": 9}]])
    after = run_id(ciagent, "simulate")
    [query] = ciagent("diff", "-b", before, "-c", after, *JSON).json["queries"]
    assert (query["answer_changed"], query["tools_changed"]) == (True, True)
    assert (query["baseline"]["answer"], query["compare"]["answer"]) == ("Hello.", "Go away.")
    assert query["compare"]["measures"]["total_tokens"] == 110
