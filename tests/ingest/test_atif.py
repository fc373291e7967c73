from tests.ingest.exports import EXPECTED, SUMMARY, Talk, atif, write


def without_own_id(talk):
    return {key: value for key, value in atif(talk).items() if key != "trajectory_id"}


def test_a_continuation_shares_its_session_and_counts_only_its_own_work(imported, sql):
    first = without_own_id(Talk())
    copied = [step | {"is_copied_context": True} for step in first["steps"]]
    more = {"source": "agent", "message": "Done.", "metrics": {"prompt_tokens": 7}}
    continuation = first | {"steps": [*copied, {"source": "user", "message": "Go on."}, more]}
    imported(first)
    for _ in range(2):
        earlier, later = imported(continuation, first)
    assert (earlier["trace_id"], earlier["answer"], earlier["input_tokens"]) == (
        "s1",
        Talk.answer,
        210,
    )
    assert (later["question"], later["tools"], later["input_tokens"]) == ("Go on.", [], 7)
    assert len(sql("FROM conversations WHERE session_id = 's1'")) == 2


def test_unrelated_runs_with_one_session_id_stay_apart(imported):
    traces = imported(
        without_own_id(Talk()), without_own_id(Talk(question="Other?", answer="Yes."))
    )
    assert [(t["question"], t["answer"]) for t in traces] == [
        (Talk.question, Talk.answer),
        ("Other?", "Yes."),
    ]


def test_a_trajectory_that_has_grown_is_the_same_trace(imported, sql):
    whole = atif(Talk())
    imported(whole | {"steps": whole["steps"][:2]})
    imported(whole)
    assert sql(SUMMARY) == [EXPECTED]


def test_an_embedded_sub_agent_is_stored_but_not_counted(imported, sql):
    child = atif(Talk(answer="Inner.", trace_id="child"))
    imported(atif(Talk()) | {"subagent_trajectories": [child]})
    assert sql(SUMMARY) == [EXPECTED]
    assert sql("SELECT sum(input_tokens) AS n FROM spans WHERE NOT in_totals") == [{"n": 210}]


def test_a_straying_writer(imported):
    unknown = {"prompt_tokens": 0, "completion_tokens": 0}
    steps = [
        {"source": "user", "message": "Q?"},
        {"source": "agent", "metrics": unknown, "tool_calls": [{"id": "1", "name": "ls"}]}
        | {"observation": {"results": [{"content": "a.txt"}]}},
        {"source": "agent", "metrics": unknown, "message": "A.", "llm_call_count": 3},
    ]
    document = {"schema_version": "1.4", "session_id": "s", "agent": {}, "steps": steps}
    [trace] = imported(document)
    assert (trace["tools"], trace["context"], trace["llm_calls"]) == (["ls"], "a.txt", 4)
    assert trace["input_tokens"] is None
    totals = {"total_prompt_tokens": 50, "total_completion_tokens": 5, "total_cost_usd": 0.25}
    [trace] = imported(document | {"final_metrics": totals})
    assert (trace["input_tokens"], trace["cost_usd"]) == (50, 0.25)


def test_a_later_major_version_is_refused(ciagent):
    run = ciagent("import", write("t.json", atif(Talk()) | {"schema_version": "ATIF-v2.0"}))
    assert (run.code, "ATIF-v2.0 is not ATIF 1.x" in run.text) == (2, True)
