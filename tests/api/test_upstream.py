"""Upstream CIAgent's Python interface."""

import asyncio
import inspect
from pathlib import Path

import pytest

import ciagent as package
from ciagent.assertions import assert_budget, assert_golden_match, evaluate_assertion
from ciagent.models import LLMCall, Span, ToolCall, Trace

SPEC = """
agent: shop
queries:
  - {query: Returns, correctness: {facts: [30 days]}, path: {expected_tools: [other]}}
  - {query: Shipping, correctness: {facts: [$5]}}
  - {query: Crash, correctness: {facts: [$5]}}
"""


def trace(answer="You have 30 days.", tools=("search", "search")):
    calls = [ToolCall(tool_name=name, arguments={"q": "Big Cat", "n": 2}) for name in tools]
    agent = Span(tool_calls=calls, llm_calls=[LLMCall(tokens_in=5, cost_usd=0.1)])
    agent.metadata["handoffs"] = ["billing", "sales"]
    handoff = Span(kind="handoff", to_agent="billing")
    return Trace(spans=[agent, handoff], metadata={"final_output": answer})


@pytest.fixture
def spec():
    Path("spec.yaml").write_text(SPEC)
    return package.load_spec("spec.yaml")


def test_a_spec_runs_and_a_crash_is_a_hard_failure(spec, sql):
    results = package.run_spec(spec, lambda query: 1 / 0 if query == "Crash" else trace())
    assert [(r.correctness.status, r.hard_fail, r.has_warnings) for r in results] == [
        (package.LayerStatus.PASS, False, True),
        ("fail", True, False),
        ("error", True, False),
    ]
    assert results[0].trace.tool_call_sequence == ["search", "search"]
    assert len(sql("FROM attempts")) == 3
    assert [r.query for r in package.run_spec(spec, str, query_indices=[1])] == ["Shipping"]


def test_given_traces_are_graded_and_a_missing_one_is_an_error(spec):
    results = package.evaluate_spec(spec, {"Returns": trace(), "Shipping": trace()})
    assert [result.correctness.status for result in results] == ["pass", "fail", "error"]
    assert not Path(".ciagent").exists()


def test_a_rubric_needs_a_judge_and_gets_its_verdict():
    query = package.GoldenQuery(query="q", correctness={"llm_judge": [{"rule": "Has days"}]})
    with pytest.raises(package.CiagentError, match="no judge is named"):
        package.evaluate_query(query, trace())
    Path("days_judge.py").write_text("def judge(case): return 'days' in case.answer")
    config = {"model": "python:days_judge:judge"}
    results = [package.evaluate_query(query, trace(a), judge_config=config) for a in ("days", "x")]
    assert [result.hard_fail for result in results] == [False, True]


@pytest.mark.parametrize(
    ("assertion", "holding", "failing"),
    [
        ({"type": "tool_called"}, {"tool": "search"}, {"tool": "refund"}),
        ({"type": "tool_not_called"}, {"tool": "refund"}, {"tool": "search"}),
        ({"type": "tool_call_count", "tool": "search"}, {"value": 2}, {"value": 3}),
        ({"type": "arg_equals", "tool": "search", "field": "n"}, {"value": 2}, {"value": "2"}),
        (
            {"type": "arg_contains", "tool": "search", "field": "q"},
            {"value": "Cat"},
            {"value": "cat"},
        ),
        ({"type": "cost_under"}, {"threshold": 0.1}, {"threshold": 0.09}),
        ({"type": "steps_under"}, {"threshold": 1}, {"threshold": 0}),
        ({"type": "output_contains"}, {"value": "30 days"}, {"value": "90"}),
        ({"type": "output_not_contains"}, {"value": "90"}, {"value": "days"}),
        ({"type": "handoff_target"}, {"value": "billing"}, {"value": "sales"}),
        ({"type": "handoff_targets_available"}, {"value": ["sales"]}, {"value": ["legal"]}),
        ({"type": "handoff_count"}, {"value": 1}, {"threshold": 2}),
    ],
)
def test_each_assertion_can_hold_and_fail_and_needs_evidence(assertion, holding, failing):
    assert evaluate_assertion(assertion | holding, trace())[0]
    assert not evaluate_assertion(assertion | failing, trace())[0]
    assert not evaluate_assertion(assertion | holding, Trace())[0]


def test_the_decorator_enforces_its_assertions():
    decorate = package.test(input="Hi", assertions=[{"type": "output_contains", "value": "Hi"}])

    async def echo(input):
        return input

    assert asyncio.run(decorate(echo)()) is None
    assert list(inspect.signature(decorate(echo)).parameters) == []
    with pytest.raises(AssertionError, match="output_contains"):
        decorate(lambda: trace())()
    with pytest.raises(AssertionError, match="not captured"):
        package.test(max_cost_usd=1)(lambda: "An answer.")()
    with pytest.raises(package.CiagentError, match="tool_called"):
        package.test(assertions=[{"type": "tool_caled", "tool": "x"}])


def test_budgets_and_goldens():
    assert assert_budget(max_cost=0.2)(trace)().spans
    with pytest.raises(AssertionError, match="cost_usd"):
        assert_budget(max_cost=0.05)(trace)()
    assert_golden_match(trace(), "golden.json", update_golden=True)
    assert_golden_match(trace("Other words."), "golden.json")
    with pytest.raises(AssertionError, match="refund"):
        assert_golden_match(trace(tools=["refund"]), "golden.json")


@pytest.mark.parametrize(
    "statement",
    [
        "from ciagent import save_baseline",
        "from ciagent.mocks import MockTool",
        "from ciagent.adapters.langgraph import LangGraphAdapter",
        "from ciagent.assertions import truncate_tokens",
        "from ciagent.models import TestCase",
    ],
)
def test_a_name_that_is_left_out_says_what_to_use(statement):
    with pytest.raises(ImportError, match=r"not available here\. \w|has no truncate_tokens\. \w"):
        exec(statement)
