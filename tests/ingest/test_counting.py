"""The tree, the totals and the choice of question and answer, which all formats share."""

import json

import pytest

from tests.ingest.exports import (
    EXPECTED,
    RESULT,
    SUMMARY,
    Talk,
    chat,
    otel_spans,
    otlp,
    pairs,
    request,
    said,
    span,
    tool,
    write,
)

AGENT = {"gen_ai.operation.name": "invoke_agent"}
FAILED = {"code": "STATUS_CODE_ERROR", "message": "rate limited"}


def usage(given, made):
    return {"gen_ai.usage.input_tokens": given, "gen_ai.usage.output_tokens": made}


def totals(trace):
    return trace["llm_calls"], trace["input_tokens"], trace["output_tokens"]


def test_importing_twice_changes_nothing(ciagent, imported, sql):
    before = imported(otlp(Talk())), sql("FROM spans ORDER BY ALL")
    again = ciagent("import", "export.jsonl", "--format", "json")
    assert again.json["spans"] == {"new": 0, "updated": 0, "already_stored": 4}
    assert (imported(otlp(Talk())), sql("FROM spans ORDER BY ALL")) == before


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0)])
def test_spans_that_arrive_in_later_imports_make_the_trace_whole(order, ciagent, sql):
    spans = otel_spans(Talk())
    for place in order:
        assert ciagent("import", write("part.json", request(spans[place]))).code == 0
    assert sql(SUMMARY) == [EXPECTED]


def test_no_attribute_is_lost(imported, sql):
    attributes = chat("Q é", "A", (1, 2), **{"a/b~c": "x", "ratio": 0.5})
    imported(request(span(1, attributes)))
    [row] = sql("SELECT attributes, input, output FROM spans")
    assert json.loads(row["attributes"]) == attributes
    assert (row["input"], row["output"]) == (said("user", "Q é"), said("assistant", "A"))


def test_a_parents_usage_counts_only_if_no_descendant_has_any(imported):
    root = span(1, AGENT | usage(30, 3), end=9)
    [alone] = imported(request(root))
    assert totals(alone) == (None, 30, 3)
    calls = [span(n, chat(tokens=(10, 1)), parent=2, start=n) for n in (3, 4)]
    [whole] = imported(request(span(2, parent=1, end=9), *calls))
    assert totals(whole) == (2, 20, 2)


def test_one_call_recorded_three_times_nested_counts_once(imported):
    spans = [span(n, chat(tokens=(10, 1)), parent=n - 1) for n in (1, 2)]
    [trace] = imported(request(*spans, span(3, chat(), parent=2)))
    assert totals(trace) == (1, 10, 1)


def test_a_sub_agent_under_a_call_is_separate_work(imported):
    [trace] = imported(
        request(
            span(1, chat("Outer?", "Outer.", (10, 1)), end=9),
            span(2, tool("delegate"), parent=1, start=1, end=8),
            span(3, chat("Inner?", "Inner.", (20, 2)), parent=2, start=2),
        )
    )
    assert (trace["question"], trace["answer"], totals(trace)) == ("Outer?", "Outer.", (2, 30, 3))


@pytest.mark.slow
def test_twins_on_separate_branches_count_once_but_parallel_calls_do_not(imported):
    call = chat(tokens=(10, 1))
    [trace] = imported(request(span(1, call), span(2, call)))
    assert totals(trace) == (2, 20, 2)
    [trace] = imported(request(span(3, call), scope="another"))
    assert totals(trace) == (2, 20, 2)


def test_a_call_without_usage_makes_the_total_unknown_unless_it_failed(imported):
    [trace] = imported(
        request(span(1, chat(), status=FAILED), span(2, chat("Q", "A", (9, 1)), start=1))
    )
    assert (totals(trace), trace["error"]) == ((2, 9, 1), None)
    [trace] = imported(request(span(3, chat(), start=2)))
    assert (totals(trace), trace["cost_usd"]) == ((3, None, None), None)


def test_half_a_usage_is_no_total_and_no_price(imported):
    half = span(2, chat() | {"gen_ai.usage.output_tokens": 5}, start=1)
    [trace] = imported(request(span(1, chat(tokens=(9, 1))), half))
    assert (totals(trace), trace["cost_usd"]) == ((2, None, 6), None)


def test_dropped_attributes_and_missing_content_are_pointed_out(ciagent, sql):
    run = ciagent("import", write("t.json", request(span(1, chat(), droppedAttributesCount=7))))
    assert "1 trace has no content. Content capture was probably off" in run.text
    assert "1 span has lost attributes" in run.text
    assert sql("SELECT answer, input_tokens FROM traces") == [
        {"answer": None, "input_tokens": None}
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "cost"),
    [
        ({"gen_ai.usage.cost": 0.5}, 0.5),
        ({"gen_ai.usage.input_cost": 0.25, "gen_ai.usage.output_cost": 0.5}, 0.75),
        ({}, 0.15 + 0.06),
        ({"gen_ai.usage.cache_read.input_tokens": 400_000}, 0.09 + 0.03 + 0.06),
        ({"gen_ai.request.model": "openai/gpt-4o-mini"}, 0.21),
        ({"gen_ai.request.model": "our-own-model"}, None),
    ],
)
def test_cost_is_the_sources_else_the_list_price_else_unknown(more, cost, imported):
    [trace] = imported(request(span(1, chat(tokens=(1_000_000, 100_000)) | more)))
    assert (trace["input_tokens"], trace["cost_usd"]) == (1_000_000, pytest.approx(cost))


def test_long_prompts_are_priced_at_their_tier(imported):
    from genai_prices import Usage, calc_price

    model = "claude-sonnet-4-5"
    [trace] = imported(
        request(span(1, chat(tokens=(200_001, 50)) | {"gen_ai.request.model": model}))
    )
    price = calc_price(Usage(input_tokens=200_001, output_tokens=50), model).total_price
    assert trace["cost_usd"] == pytest.approx(float(price))


def test_one_unpriced_call_makes_the_cost_unknown(imported):
    unknown = chat(tokens=(5, 5)) | {"gen_ai.request.model": "our-own-model"}
    [trace] = imported(request(span(1, chat(tokens=(9, 1))), span(2, unknown, start=1)))
    assert trace["cost_usd"] is None


def test_a_run_that_ends_on_a_tool_call_has_no_answer(imported):
    asks = json.dumps([{"role": "assistant", "parts": [{"type": "tool_call", "name": "refund"}]}])
    last = span(2, chat("Q") | {"gen_ai.output.messages": asks}, start=1)
    [trace] = imported(request(span(1, chat("Q", "Let me see.")), last))
    assert (trace["answer"], trace["tools"]) == (None, ["refund"])


def test_a_guardrails_own_call_is_neither_question_nor_answer(imported):
    guard = {"openinference.span.kind": "GUARDRAIL"}
    [trace] = imported(
        request(
            *(span(1, guard), span(2, chat("Is this safe?", "safe"), parent=1)),
            span(3, chat("Q", "A"), start=1),
            *(span(4, guard, start=2), span(5, chat("Rate it", "ok"), parent=4, start=2)),
        )
    )
    assert (trace["question"], trace["answer"]) == ("Q", "A")


def test_only_a_failure_that_ended_the_run_is_its_error(imported):
    cancelled = [{"name": "exception", "attributes": pairs({"exception.type": "CancelledError"})}]
    [trace] = imported(
        request(
            span(1, end=9, events=cancelled),
            span(2, tool("search_kb"), parent=1, status=FAILED),
            span(3, chat("Q", "A"), parent=1, start=1),
        )
    )
    assert trace["error"] is None
    [trace] = imported(request(span(4, chat("Q"), parent=1, start=2, status={"code": 2})))
    assert (trace["error"], trace["answer"]) == ("error", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "result", "context", "empty"),
    [
        ("search_kb", json.dumps({"results": [{"text": RESULT}]}), RESULT, False),
        ("search_kb", "[]", "", True),
        ("issue_refund", "{}", "", None),
        ("search_kb", "Photo: " + "QUJD" * 2000, "Photo: [binary data]", False),
    ],
)
def test_tool_results_are_the_answers_context(name, result, context, empty, imported):
    [trace] = imported(request(span(1, tool(name, result)), span(2, chat("Q", "A"), start=1)))
    assert (trace["context"], trace["retrieval_empty"]) == (context, empty)


def test_parents_that_form_a_loop_do_no_harm(imported):
    [trace] = imported(
        request(span(1, parent=2), span(2, parent=1), span(3, chat("Q", "A"), parent=1))
    )
    assert (trace["answer"], trace["llm_calls"]) == ("A", 1)


def test_a_session_becomes_a_conversation(imported, sql):
    turns = [
        span(
            1, chat(question, "A") | {"session.id": "s"}, start=second, traceId=f"{9 - second:032x}"
        )
        for second, question in enumerate(["First?", "Second?"])
    ]
    imported(request(*turns))
    assert sql("SELECT session_id, turn, question FROM conversations ORDER BY turn") == [
        {"session_id": "s", "turn": 1, "question": "First?"},
        {"session_id": "s", "turn": 2, "question": "Second?"},
    ]
