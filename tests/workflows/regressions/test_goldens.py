import json
import shutil
from pathlib import Path

import pytest

from ciagent.core.spec.edit import add_queries, set_limits
from ciagent.core.spec.load import load_spec_file
from ciagent.store import Store
from tests.ingest.exports import Talk, otlp, write
from tests.run.project import by_query, plan, project, says

EXAMPLE = Path(__file__).parents[3] / "fixtures/peers/ciagent"
JSON = ("--format", "json")
LONG = "Could you please tell me, if it is no trouble, "
CARD = "4242 4242 4242 4242"


def results(run):
    return [saved["result"] for saved in run.json["goldens"]]


def test_record_keeps_what_passes_and_diff_finds_what_broke(ciagent):
    a, b = LONG + "a", LONG + "b"
    project([says(a), says(b, "care@shop.example"), says("wrong"), says("crashes")])
    private = f"Mail care@shop.example about card {CARD}."
    found = [["find", [{"owner": "ann@home.example"}]]]
    plan(wrong=["90 days"], crashes=["crash"], **{a: [["30 days", found]], b: [private]})
    first = ciagent("record", *JSON)
    assert (first.code, results(first)) == (1, ["written", "written", "refused", "error"])
    committed = "".join(path.read_text() for path in Path("golden/shop").iterdir())
    assert [text in committed for text in (CARD, "ann@", "care@shop.example")] == [
        False,
        False,
        True,
    ]

    plan(wrong=["90 days"], crashes=["crash"], **{a: [["90 days", [["guess", 1]]]], b: [private]})
    assert (
        results(ciagent("record", "--version", "v10", "--force-save", *JSON))[:3] == ["written"] * 3
    )
    used = {golden["version"] for golden in ciagent("baselines", *JSON).json if golden["in_use"]}
    assert used == {"v10"}
    diff = ciagent("diff", "-b", "v1", "-c", "v10", *JSON)
    broke, same = diff.json["queries"]
    assert (diff.code, broke["correctness"], broke["tools_changed"]) == (1, "broke", True)
    assert (same["correctness"], same["answer_changed"]) == ("same", False)
    assert (diff.json["pass_rate"]["exceeds_noise"], diff.json["only_in_compare"]) == (
        False,
        ["wrong"],
    )
    back = ciagent("diff", "-b", "v10", "-c", "v1")  # "wrong" had never passed, so is not missed
    assert (back.code, "- 90 days + 30 days tools: guess → find" in back.text) == (0, True)
    assert "The versions are: v1, v10" in ciagent("diff", "-b", "v1", "-c", "v3").text


def save(ciagent, version, query, answer, *flags, **span):
    write("trace.json", {"test_name": query, "spans": [{"output_data": answer, **span}]})
    return ciagent("save", "--trace-file", "trace.json", "--version", version, *JSON, *flags)


def test_diff_does_not_pass_what_the_later_side_lacks_or_no_judge_saw(ciagent):
    judged = {"query": "j", "correctness": {"facts": ["30 days"], "llm_judge": [{"rule": "Kind"}]}}
    project([says("a"), says("b"), judged])
    for version, b in (("v1", "30 days"), ("v2", "90 days")):
        for query, answer in (("a", "30 days"), ("b", b), ("j", "30 days")):
            saved = save(ciagent, version, query, answer).json["goldens"][0]
    assert "not judged" in saved["reason"]
    diff = ciagent("diff", "-b", "v1", "-c", "v2", *JSON)
    assert (diff.code, diff.json["only_in_baseline"]) == (2, ["b"])
    assert [query["correctness"] for query in diff.json["queries"]] == ["same", "not compared"]
    assert [ciagent("diff", "-b", "v1", "-c", "v2", "--query", q).code for q in "aj"] == [0, 2]


def test_save_holds_a_trace_to_its_span_assertions(ciagent):
    asserts = [{"type": "equals", "field": "output_data", "value": "ok"}]
    steps = [{"selector": {"kind": "NODE", "name": "plan"}, "asserts": asserts}]
    project([{"query": "q", "span_assertions": steps}])
    assert results(save(ciagent, "v1", "q", "ok", name="other")) == ["refused"]
    [saved] = save(ciagent, "v1", "q", "ok", name="plan").json["goldens"]
    assert (saved["result"], saved["reason"]) == ("written", None)


def test_rescoring_keeps_the_gate_and_takes_no_quorum_of_other_runs(ciagent):
    scenarios = [{"turns": ["Hello"]}]
    project([says("a"), {"query": "b"}], scenarios=scenarios)
    plan(a=["30 days", "90 days", "90 days"], b=["anything"])
    run = ciagent("test", "--quorum", "2/3", "--no-stage", *JSON)
    unchecked, left = run.json["notes"]
    assert "no check on the answer" in unchecked and "ciagent simulate" in left
    assert (run.code, ciagent("test", "--rescore", "latest").code) == (1, 1)
    laxer = ciagent("test", "--rescore", "latest", "--quorum", "1/1")
    assert (laxer.code, "Write it as K/3" in laxer.text) == (2, True)
    with Store().write() as db:
        db.execute("DELETE FROM data.attempts WHERE run <> '1'")
        db.execute("UPDATE data.runs SET ended_at = NULL")
    partial = ciagent("test", "--rescore", run.json["run_id"])
    assert (partial.code, "was interrupted" in partial.text) == (2, True)


@pytest.mark.slow
def test_a_fall_that_breaks_no_query_fails_if_it_exceeds_noise(ciagent):
    names = "abcdef"
    project([says(name) for name in names])
    right, dear = ["30 days", [], {"tokens": 10}], ["no", [], {"tokens": 50}]
    plan(**{name: [right] * 5 + [dear] * 3 for name in names})
    before, after = (ciagent("test", "-n", 4, *JSON).json["run_id"] for _ in range(2))
    diff = ciagent("diff", "-b", before, "-c", "latest", *JSON)
    assert (diff.code, diff.json["compare"], diff.json["pass_rate"]["compare"]) == (
        1,
        "latest",
        0.25,
    )
    assert {query["correctness"] for query in diff.json["queries"]} == {"worse"}
    assert diff.json["measures"]["total_tokens"]["exceeds_noise"]
    assert ciagent("diff", "-b", after, "-c", before).code == 0
    assert "both sides are" in ciagent("diff", "-b", after, "-c", "latest").text


def test_upstreams_goldens_have_a_version_and_are_replaced_in_place(ciagent):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    path = Path("golden/kettle-shop/v1-how-long-is-the-warranty.json")
    trace = json.loads(path.read_text())["trace"] | {"trace_id": "another"}
    saving = ("save", "--trace-file", "trace.json", *JSON, "--version")
    write("trace.json", trace | {"metadata": {"final_output": "It is 3 years."}})
    assert results(ciagent(*saving, "v2")) == ["refused"]
    assert results(ciagent(*saving, "v2", "--force-save")) == ["written"]
    assert ciagent("diff", "-b", "v1", "-c", "v2", "-a", "kettle-shop").code == 1
    write("trace.json", trace)
    assert ciagent(*saving, "v1").json["goldens"][0]["path"] == str(path)
    assert ciagent(*saving, "../v1").code == 2


def talks(*pairs):
    made = (
        Talk(question, answer, trace_id=f"{n + 1:032x}")
        for n, (question, answer) in enumerate(pairs)
    )
    write("traces.jsonl", *map(otlp, made))


def test_production_traces_become_goldens_and_queries(ciagent):
    project([says("Returns?")], defaults={"correctness": {"not_in_answer": ["sorry"]}})
    before = Path("ciagent_spec.yaml").read_text()
    talks(
        (f"Refund my card {CARD}: # now", "Done, ann@home.example."),
        ("returns", "You have 90 days."),
        ("Warranty?", "Sorry, no idea."),
        ("Hello?", ""),
    )
    rehearsed = ciagent("import", "traces.jsonl", "--golden", "--dry-run", *JSON)
    assert [path.name for path in Path().glob("[.g]*")] == []
    run = ciagent("import", "traces.jsonl", "--golden", *JSON)
    assert rehearsed.json["goldens"]["goldens"] == run.json["goldens"]["goldens"]
    saved = run.json["goldens"]["goldens"]
    assert (run.code, [each["result"] for each in saved]) == (1, ["written"] + ["refused"] * 3)
    causes = ('not "30 days"', 'contains "sorry"', "holds no answer")
    assert all(cause in each["reason"] for cause, each in zip(causes, saved[1:], strict=True))
    after = Path("ciagent_spec.yaml").read_text()
    assert after.startswith(before)
    committed = after + Path(saved[0]["path"]).read_text()
    assert (CARD in committed, "ann@" in committed, "4242" in saved[0]["path"]) == (False,) * 3
    added = load_spec_file(Path("ciagent_spec.yaml")).spec.queries[-1]
    assert (added.query, added.tags) == (saved[0]["query"], ["imported"])
    assert added.path.expected_tools == ["search_kb"]

    again = ciagent("import", "--golden", "--where", "question ILIKE '%card%'", *JSON)
    assert (again.code, results_of(again)) == (0, ["unchanged"])
    assert Path("ciagent_spec.yaml").read_text() == after
    for where in ("no_such_column > 1", "true; DELETE FROM data.traces", "false"):
        assert ciagent("import", "--golden", "--where", where).code == 2
    Path("own.csv").write_text("a\n1\n")
    for source in ("'own.csv'", "own.csv", "read_text('own.csv')", "query('FROM own.csv')"):
        outside = ciagent("import", "--golden", "--where", f"EXISTS (FROM {source})")
        assert (outside.code, "only the store" in outside.text) == (2, True)
    within = "question ILIKE '%card%' AND trace_id IN (SELECT trace_id FROM spans, unnest([1]))"
    assert ciagent("import", "--golden", "--where", within).code == 0


def results_of(imported):
    return [saved["result"] for saved in imported.json["goldens"]["goldens"]]


def test_a_version_implies_golden_and_a_missing_spec_is_made(ciagent):
    talks(("One?", "1"), ("one?", "1 again"), ("Two?", "2"), ("Three?", "3"))
    run = ciagent("import", "traces.jsonl", "--version", "prod", "--limit", 2, *JSON)
    assert (run.code, results_of(run)) == (0, ["written"] * 2)
    assert [golden["version"] for golden in ciagent("baselines", *JSON).json] == ["prod"] * 2
    assert ciagent("validate", *JSON).json["queries"] == 2


def test_calibrated_budgets_hold_and_then_warn(ciagent):
    project([says("a", cost={"max_llm_calls": 9}), says("plain")])
    usage = [["30 days", [["find", 1]], {"tokens": n, "cost": n / 1e5}] for n in (99, 199, 399)]
    plan(a=usage, plain=["30 days"])
    assert ciagent("calibrate", "--yes").code == 0
    assert Path("ciagent_spec.yaml").read_text().startswith("# Our suite")
    a, plain = load_spec_file(Path("ciagent_spec.yaml")).spec.queries
    assert (a.cost.max_llm_calls, a.cost.max_total_tokens, a.cost.max_cost_usd) == (2, 300, 0.003)
    assert (a.path.max_tool_calls, plain.path, plain.cost.max_llm_calls) == (2, None, None)
    assert by_query(ciagent("eval", *JSON).json["results"])["a"]["cost"]["status"] == "warn"


@pytest.mark.parametrize(
    "queries",
    [
        "queries:  # none yet\nkb: kb\n",
        "queries: []  # none yet\nkb: kb\n",
        "kb: kb  # none yet",
        "queries: [{query: a, cost: {max_llm_calls: 1}}]  # none yet\r\nkb: kb\r\n",
        "queries:\n  - query: |\n      a\n    cost: &c {max_llm_calls: 1}\n"
        "  - {query: b, cost: *c}\n# none yet\n",
    ],
)
def test_edits_keep_the_rest_of_any_spec(queries):
    path = Path("spec.yaml")
    path.write_bytes(f"agent: a\n{queries}".encode("utf-8-sig"))
    add_queries(load_spec_file(path, may_be_empty=True), [{"query": 'new: "é"\n', "tags": ["x"]}])
    set_limits(
        load_spec_file(path),
        {("cost", "max_llm_calls"): {0: 5}, ("cost", "max_cost_usd"): {0: 2e-05}},
    )
    first, *others = load_spec_file(path).spec.queries
    assert (first.cost.max_llm_calls, first.cost.max_cost_usd) == (5, 2e-05)
    assert [first, *others][-1].query == 'new: "é"\n'
    assert "# none yet" in path.read_text(encoding="utf-8")


def test_validate_names_what_could_never_work_and_runs_no_code(ciagent):
    project(
        [
            {
                "query": "a",
                "correctness": {"expected_in_answer": ["no refund"], "not_in_answer": ["refund"]},
            },
            {
                "query": "b",
                "correctness": {"llm_judge": [{"rule": "r", "context_file": "gone.md"}]},
            },
            says("c", reference="90 days"),
            {"query": "d"},
        ],
        "raise SystemExit",
    )
    run = ciagent("validate", "ciagent_spec.yaml", *JSON)
    assert (run.code, [error["file"] for error in run.json["errors"]]) == (
        2,
        ["gone.md", "ciagent_spec.yaml"],
    )
    causes = [warning["cause"][:17] for warning in run.json["warnings"]]
    assert causes == ["no judge is named", "the reference say", "nothing checks th"]
    assert ciagent("validate", EXAMPLE / "ciagent_spec.yaml").code == 0
