from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciagent.checks.cost import Usage
from ciagent.checks.layers import check_layers
from ciagent.checks.spans import check_spans
from ciagent.checks.tool_use import sequence_similarity
from ciagent.core.outcome import worst_status
from ciagent.core.spec.schema import Layers, SpanAssertion
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import ToolUse, Turn


def turn(tools="", answer="You have 30 days.", **more):
    used = None if tools is None else tuple(ToolUse(t) if isinstance(t, str) else t for t in tools)
    return Turn("t", "q", answer, used, **more)


def status(layer, fields, *arguments, **more):
    outcomes = check_layers(Layers.model_validate({layer: fields, **more}), *arguments)
    return worst_status(outcome.status for outcome in outcomes if outcome.layer == layer)


@pytest.mark.parametrize(
    ("fields", "good", "bad", "then"),
    [
        ({"forbidden_tools": ["x"]}, "ab", "ax", "fail"),
        ({"expected_tools": ["a", "b"]}, "bca", "a", "warn"),
        ({"expected_tools": []}, "", "a", "warn"),
        ({"expected_tools": ["a", "b"], "min_tool_recall": 0.5}, "a", "c", "warn"),
        ({"expected_tools": ["a"], "min_tool_precision": 0.5}, "abb", "abc", "warn"),
        ({"max_tool_calls": 2}, "ab", "aba", "warn"),
        ({"max_loops": 2}, "aabbab", "aaabb", "warn"),
        ({"expected_tool_sequence": ["a", "b"]}, "ab", "ba", "warn"),
        ({"expected_handoff": "Billing Agent"}, ["transfer_to_billing_agent"], "a", "warn"),
        ({"max_handoff_count": 0}, "a", ["transfer_to_x"], "warn"),
    ],
)
def test_path(fields, good, bad, then):
    assert (status("path", fields, turn(good)), status("path", fields, turn(bad))) == ("pass", then)
    assert status("path", fields, turn(None)) == ("error" if then == "fail" else "skip")


def test_checks_that_say_nothing_of_the_answer_are_not_plain_passes():
    assert status("correctness", {"not_in_answer": ["sorry"]}, turn(answer=" ")) == "warn"
    layers = Layers(correctness={"refutes_premise": True, "facts": ["30 days"]})
    assert [(o.check, o.status) for o in check_layers(layers, turn())] == [("facts", "skip")]


def test_an_expected_tool_that_was_not_seen_warns_beside_a_check_of_the_answer():
    checks = {"facts": ["30 days"]}
    assert status("path", {"expected_tools": ["a"]}, turn(None), correctness=checks) == "warn"


@pytest.mark.parametrize(
    ("fields", "good", "bad"),
    [
        ({"match_mode": "strict"}, "ab", "ba"),
        ({"match_mode": "unordered"}, "bba", "abc"),
        ({}, "cab", "a"),
        ({"match_mode": "superset"}, "a", "abc"),
        ({"min_sequence_similarity": 0.8}, "acb", "ba"),
    ],
)
def test_path_against_the_baseline(fields, good, bad):
    assert [status("path", fields, turn(t), turn("ab")) for t in (good, bad)] == ["pass", "warn"]


def test_handoffs_on_offer():
    fields = {"expected_handoffs_available": ["billing"], "expected_handoff": "billing"}

    def handing(offered):
        attributes = {"to_agent": "billing", "handoffs": offered}
        return turn(
            spans=(Span(trace_id="", span_id="", kind=SpanKind.HANDOFF, attributes=attributes),)
        )

    assert [status("path", fields, handing([name])) for name in ("billing", "x")] == [
        "pass",
        "warn",
    ]


@given(st.text("abc", max_size=6), st.text("abc", min_size=1, max_size=6))
def test_similarity_is_by_the_longest_common_subsequence(first, second):
    def parts(text):
        return {part for size in range(len(text) + 1) for part in combinations(text, size)}

    longest = max(map(len, parts(first) & parts(second)))
    assert sequence_similarity(first, second) == 2 * longest / (len(first) + len(second))


@pytest.mark.parametrize(
    ("fields", "results", "answer", "expected"),
    [
        ({"forbid_empty": True}, [[], ["x"]], "30 days", "pass"),
        ({"forbid_empty": True}, [[], " ", "null", {"results": []}], "30 days", "warn"),
        ({"forbid_empty": True}, [[]], "Sorry, I couldn’t find that.", "pass"),
        ({"forbid_empty": True}, [[]], "We don't ship to Mars.", "warn"),
        ({"forbid_empty": True}, [[]], " ", "pass"),
        ({"forbid_empty": True}, [[], None], "30 days", "skip"),
        ({"forbid_empty": True}, [], "30 days", "skip"),
        ({"forbid_empty": True, "empty_markers": ["No hits."]}, ["no hits."], "30 days", "warn"),
        ({"forbid_empty": True, "refusal_markers": ["Leider"]}, [[]], "leider nein", "pass"),
        ({"forbid_empty": True, "refusal_markers": ["Leider"]}, [[]], "I don't know", "warn"),
        ({"min_results": 3}, [[1, 2], [3]], "", "pass"),
        ({"min_results": 3}, [[1, 2], []], "", "warn"),
        ({"min_results": 3}, [[1, 2], "text"], "", "skip"),
        ({"min_results": 2}, [str([{"text": "it's"}, {"score": None}])], "", "pass"),
        ({"min_results": 2}, [str(["it's", "b"])], "", "pass"),
        ({"min_results": 3}, ["[Doc(id=1, tags=['a', 'b']), Doc(id=2)]"], "", "warn"),
        ({"min_results": 1}, ["[error]"], "", "skip"),
        ({"expected_sources": ["kb\\Café.md"]}, [[{"source": "KB\\café.md"}]], "", "pass"),
        ({"expected_sources": ["a.md"]}, ["b.md"], "", "warn"),
        ({"expected_sources": ["a.md"], "result_format": "list"}, ["b.md"], "", "skip"),
        ({"facts_in_context": True}, ["Returns: thirty days."], "", "pass"),
        ({"facts_in_context": True}, ["Returns: 130 days."], "", "skip"),
    ],
)
def test_retrieval(fields, results, answer, expected):
    seen = turn([ToolUse("other"), *(ToolUse("find", {}, result) for result in results)], answer)
    facts = {"facts": ["30 days"]}
    assert status("retrieval", {"tool": "find", **fields}, seen, correctness=facts) == expected


@pytest.mark.parametrize(
    ("key", "limit"),
    [("max_llm_calls", 2), ("max_total_tokens", 30), ("max_cost_usd", 0.3), ("max_latency_ms", 5)],
)
def test_cost_may_equal_its_limit_and_is_never_guessed(key, limit):
    used = turn(llm_calls=2, input_tokens=20, output_tokens=10, cost_usd=0.1 + 0.2, duration_ms=5)
    assert status("cost", {key: limit}, used) == "pass"
    assert status("cost", {key: type(limit)(limit * 0.9)}, used) == "warn"
    assert status("cost", {key: limit}, turn()) == "skip"


def test_spikes():
    fields, dear = {"max_cost_multiplier": 2}, turn(cost_usd=0.5)
    found = [status("cost", fields, dear, turn(cost_usd=cost)) for cost in (0.25, 0.2, 0, None)]
    assert found == ["pass", "warn", "skip", "skip"]
    assert status("cost", fields, dear, None, Usage(0.2, None)) == "warn"


@pytest.mark.parametrize(
    ("selector", "kind", "field", "value", "expected"),
    [
        ("TOOL find", "contains", "attributes.tool.args.q", "return", "pass"),
        ("TOOL find", "contains", "attributes.tool.args.q", "Return", "fail"),
        ("TOOL find", "contains", "input_data.q", "policy", "fail"),  # every call must pass
        ("TOOL find", "not_contains", "attributes.tool.args.missing", "x", "fail"),
        ("TOOL find", "regex", "output_data.0.source", r"\.md$", "pass"),
        ("TOOL absent", "not_contains", "output_data", "x", "fail"),
        ("NODE plan", "equals", "metadata.retry", "False", "pass"),
        ("NODE plan", "equals", "metadata.retry", "false", "pass"),
        ("NODE plan", "equals", "metadata.retry", "true", "fail"),
        ("LLM plan", "contains", "name", "plan", "fail"),
    ],
)
def test_span_assertions(selector, kind, field, value, expected):
    node = Span(trace_id="", span_id="", kind=SpanKind.CHAIN, name="plan")
    node.attributes = {"metadata": '{"retry": false}'}
    calls = [ToolUse("find", {"q": q}, [{"source": "a.md"}]) for q in ("return policy", "returns")]
    assertion = SpanAssertion.model_validate(
        {
            "selector": dict(zip(("kind", "name"), selector.split(), strict=True)),
            "asserts": [{"type": kind, "field": field, "value": value}],
        }
    )
    assert (
        worst_status(o.status for o in check_spans([assertion], turn(calls, spans=(node,))))
        == expected
    )
    assert [outcome.status for outcome in check_spans([assertion], turn(None))] == ["error"]
