"""A returned Trace gives the same turn with a store and without one."""

import pytest

from ciagent.core.upstream.traces import trace_of, turn_of
from ciagent.models import LLMCall, Span, ToolCall, Trace
from tests.agents.conftest import ask, function_agent

FIELDS = ("llm_calls", "input_tokens", "output_tokens", "cost_usd", "duration_ms")


def trace(*spans, **totals):
    return Trace(spans=list(spans), metadata={"final_output": "Yes."}, **totals)


def tools(*names):
    return [ToolCall(tool_name=name, arguments={"q": name}, result=[name]) for name in names]


def calls(count, **fields):
    return [LLMCall(model="gpt-4o", tokens_in=1000, tokens_out=100, **fields)] * count


MANY = [f"t{n}" for n in range(12, 0, -1)]
CASES = {
    "bare": (trace(), None, (None,) * 5),
    "order": (trace(Span(tool_calls=tools(*MANY, "t1"))), [*MANY, "t1"], (None,) * 5),
    "priced": (trace(Span(llm_calls=calls(2))), [], (2, 2000, 200, 0.007, None)),
    "own_cost": (trace(Span(llm_calls=calls(2, cost_usd=0.5))), [], (2, 2000, 200, 1.0, None)),
    "totals_only": (
        trace(Span(), total_llm_calls=7, total_cost_usd=0.25, total_duration_ms=1500.5),
        [],
        (7, None, None, 0.25, 1500.5),
    ),
    "no_split": (trace(total_tokens=900), None, (None, 900, 0, None, None)),
    "cost_only": (trace(Span(), total_cost_usd=2), [], (None, None, None, 2, None)),
    "totals_win": (
        trace(Span(llm_calls=calls(1)), total_llm_calls=4, total_cost_usd=3),
        [],
        (4, 1000, 100, 3, None),
    ),
    "span_totals": (
        trace(Span(total_tokens_in=5, total_tokens_out=6, total_cost_usd=0.1)),
        [],
        (None, 5, 6, 0.1, None),
    ),
    "no_usage": (trace(Span(llm_calls=[LLMCall()] * 3)), [], (3, None, None, None, None)),
    "kinds": (
        trace(
            Span(kind="tool_call", name="a", tool_calls=tools("a")),
            Span(kind="tool_call", name="b", output_data="found"),
            Span(kind="tool_call", name="batch", tool_calls=tools("c", "c")),
            Span(kind="llm_call", name="plan", llm_calls=calls(1)),
        ),
        ["a", "b", "c", "c"],
        (1, 1000, 100, 0.0035, None),
    ),
}


def test_totals_and_tools_are_as_stated_by_both_routes(stored):
    rows = stored(**{name: ask(function_agent(lambda _, t=c[0]: t)) for name, c in CASES.items()})
    for name, (returned, names, totals) in CASES.items():
        turn, row = turn_of(returned, "q"), rows[name]
        again = turn_of(Trace.model_validate_json(trace_of(turn, "a").model_dump_json()), "q")
        assert row.tool_names == turn.tool_names == again.tool_names == names, name
        assert row.context == turn.context == again.context, name
        for route in (row, turn, again):
            assert tuple(getattr(route, field) for field in FIELDS) == pytest.approx(totals), name


def test_a_stated_duration_is_the_replys():
    reply = ask(function_agent(lambda _: trace(total_duration_ms=0.002)))
    assert reply.ended_us - reply.started_us == 2


def test_a_golden_keeps_arguments_results_and_handoffs():
    first = turn_of(
        trace(
            Span(name="triage", tool_calls=tools("search"), metadata={"handoffs": ["billing"]}),
            Span(kind="handoff", from_agent="triage", to_agent="billing"),
        ),
        "q",
    )
    golden = trace_of(first, "shop")
    assert golden.available_handoffs == [["billing"]]
    assert [(s.from_agent, s.to_agent) for s in golden.get_handoffs()] == [("triage", "billing")]
    again = turn_of(golden, "q")
    assert (again.answer, again.tools) == ("Yes.", first.tools)
    assert (again.tools[0].arguments, again.tools[0].result) == ({"q": "search"}, ["search"])


def test_live_objects_become_plain_data():
    loop = {"nan": float("nan"), 1: {2}, "half": "\ud83d", "bytes": b"x", "lazy": iter([1])}
    loop["self"] = loop
    returned = trace(Span(tool_calls=[ToolCall(tool_name="t", result=loop)]))
    result = ask(function_agent(lambda _: returned)).spans[1].output
    assert result | {"lazy": None} == {
        "nan": None,
        "1": [2],
        "half": "\ufffd",
        "bytes": "x",
        "lazy": None,
        "self": "...",
    }
    assert next(loop["lazy"]) == 1
