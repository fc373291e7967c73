import json
from datetime import datetime
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from tests.ingest.exports import EXPECTED, SUMMARY, Talk, langsmith, write

ROOT, *CHILDREN = RUNS = langsmith(Talk())


def omit(run, *keys):
    return {key: value for key, value in run.items() if key not in keys}


def dotted(run):
    def segment(of):
        return datetime.fromisoformat(of["start_time"]).strftime("%Y%m%dT%H%M%S%fZ") + of["id"]

    return segment(ROOT) if run is ROOT else f"{segment(ROOT)}.{segment(run)}"


def post(run):
    return omit(run, "outputs", "end_time")


def patch(run):
    return {"dotted_order": dotted(run), "outputs": run["outputs"], "end_time": run["end_time"]}


def v2(run):
    parents = [run["parent_run_id"]] if "parent_run_id" in run else []
    moved = {"parent_run_ids": parents, "metadata": run.get("extra", {}).get("metadata")}
    return omit(run, "parent_run_id", "extra") | moved | {"run_type": run["run_type"].upper()}


def from_javascript(run):
    times = ("start_time", "end_time")
    return run | {key: datetime.fromisoformat(run[key]).timestamp() * 1000 for key in times}


ROLLED_UP = ROOT | {"prompt_tokens": 210, "completion_tokens": 27}
LAYOUTS = {
    "flat": [RUNS[::-1]],
    "a page": [{"runs": RUNS, "cursors": {"next": None}}],
    "nested": [ROOT | {"child_runs": [omit(c, "trace_id", "parent_run_id") for c in CHILDREN]}],
    "post and patch": [{"post": list(map(post, RUNS))}, {"patch": list(map(patch, RUNS))}],
    "patch first": [
        *(patch(run) | {"operation": "patch"} for run in RUNS),
        *(post(run) | {"operation": "post"} for run in RUNS),
    ],
    "v2": [{"items": list(map(v2, RUNS)), "next_cursor": None}],
    "epoch milliseconds": list(map(from_javascript, RUNS)),
    "rolled-up usage": [ROLLED_UP, *CHILDREN],
    "only dotted_order": [
        omit(run, "id", "trace_id", "parent_run_id", "start_time") | {"dotted_order": dotted(run)}
        for run in RUNS
    ],
    "only parent ids": [
        *(omit(child, "trace_id") | {"parent_run_id": "middle"} for child in CHILDREN),
        omit(ROOT, "trace_id", "outputs") | {"id": "middle", "parent_run_id": ROOT["id"]},
        omit(ROOT, "trace_id"),
    ],
}
WITH_IDS = SUMMARY.replace("SELECT", "SELECT trace_id, session_id, duration_ms,")
WHOLE = [EXPECTED | {"trace_id": Talk.trace_id, "session_id": "s1", "duration_ms": 3000}]


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, imported, sql):
    imported(*LAYOUTS[name])
    assert sql(WITH_IDS) == WHOLE


def test_a_patch_in_a_later_import_completes_its_post(imported, ciagent, sql):
    imported(*map(post, RUNS))
    imported(*map(patch, RUNS))
    again = ciagent("import", write("posts.jsonl", *map(post, RUNS)), "--format", "json")
    assert again.json["spans"] == {"new": 0, "updated": 0, "already_stored": 4}
    assert sql(WITH_IDS) == WHOLE


def test_a_bulk_export_whose_trace_crosses_files(ciagent, sql):
    for day, runs in enumerate((RUNS[:2], RUNS[2:])):
        folder = Path(f"export_id=1/session_id=2/runs/day={day}")
        folder.mkdir(parents=True)
        rows = [
            {"parent_run_id": None, "total_cost": "0E-8"}
            | run
            | {key: json.dumps(run.get(key)) for key in ("inputs", "outputs", "extra")}
            | {key: datetime.fromisoformat(run[key]) for key in ("start_time", "end_time")}
            for run in runs
        ]
        parquet.write_table(
            pyarrow.Table.from_pylist(rows), folder / "0.parquet", compression="zstd"
        )
    assert ciagent("import", "export_id=1").code == 0
    assert sql(WITH_IDS) == WHOLE


def test_a_root_without_its_children_leaves_tool_use_unknown(imported):
    [trace] = imported(ROLLED_UP | {"child_runs": None, "total_cost": "0.0125"})
    assert (trace["tools"], trace["llm_calls"]) == (None, None)
    assert (trace["input_tokens"], trace["cost_usd"]) == (210, 0.0125)


def test_runs_without_inputs_and_outputs_are_not_answers(ciagent, sql):
    run = ciagent("import", write("t.json", [r | {"inputs": None, "outputs": None} for r in RUNS]))
    assert "1 trace has no content" in run.text
    assert sql("SELECT answer FROM traces") == [{"answer": None}]


def test_a_structured_answer_is_kept_whole(imported):
    [trace] = imported(
        ROOT | {"inputs": {"ticket": 7}, "outputs": {"team": "Café", "urgent": True}}
    )
    assert (trace["question"], trace["answer"]) == ('{"ticket":7}', '{"team":"Café","urgent":true}')


def test_feedback_becomes_judgments_and_labels(imported, sql):
    def feedback(number, source, **opinion):
        own = {"id": f"f{number}", "key": "right", "run_id": ROOT["id"]}
        return own | {"feedback_source": {"type": source, "user_id": "u1"}} | opinion

    on_last_call = feedback(2, "auto_eval", score=0.2, run_id=CHILDREN[-1]["id"])
    imported(RUNS, feedback(1, "model", score=True), on_last_call, feedback(3, "app", value="no"))
    assert sql("SELECT trace_id, verdict FROM judgments WHERE about_answer ORDER BY repeat") == [
        {"trace_id": Talk.trace_id, "verdict": verdict} for verdict in ("pass", "fail")
    ]
    assert sql("SELECT label, rater FROM labels") == [{"label": "fail", "rater": "u1"}]
