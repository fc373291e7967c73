import json
from pathlib import Path

import pytest

STALE = """SELECT (SELECT list(stale) FROM judgments) AS judgments,
                  (SELECT list(stale) FROM labels) AS labels"""


def run_record(run_id, answer, **more):
    record = {"id": run_id, "trace_id": "root", "run_type": "llm", "name": run_id}
    record |= {"inputs": {"input": "How long?"}, "outputs": {"output": answer}} | more
    Path(f"{run_id}.json").write_text(json.dumps(record))
    return f"{run_id}.json"


@pytest.fixture
def files():
    Path("rated.csv").write_text("trace_id,verdict,label\nroot,pass,pass\n")
    return {
        "draft": run_record("draft", "One year.", parent_run_id="root"),
        "final": run_record("root", "Two years.", run_type="chain"),
        "same": run_record("extra", "x", parent_run_id="root", run_type="tool"),
        "rated": "rated.csv",
    }


@pytest.mark.parametrize(
    ("order", "stale"),
    [
        ("draft rated final", True),
        ("draft rated final rated", True),
        ("draft final rated", False),
        ("rated draft final", False),
        ("final rated same", False),
    ],
)
def test_a_score_is_stale_once_its_answer_has_changed(order, stale, files, ciagent, sql):
    for name in order.split():
        assert ciagent("import", files[name]).code == 0
    assert sql(STALE) == [{"judgments": [stale], "labels": [stale]}]


@pytest.mark.parametrize(
    "again",
    [
        "trace_id,verdict,label\nroot,fail,fail\n",
        "trace_id,answer,verdict,label\nroot,Two years.,pass,pass\n",
    ],
)
def test_rating_the_new_text_ends_staleness(again, files, ciagent, sql):
    Path("again.csv").write_text(again)
    for path in (files["draft"], files["rated"], files["final"], "again.csv"):
        assert ciagent("import", path).code == 0
    assert sql(STALE) == [{"judgments": [False], "labels": [False]}]


@pytest.mark.parametrize(("into", "exported"), [("early", "late"), ("late", "early")])
def test_merging_stores_keeps_scores_with_the_text_they_rated(into, exported, files, ciagent, sql):
    assert ciagent("import", files["draft"], files["rated"], "--store", "early").code == 0
    assert ciagent("import", files["draft"], files["final"], "--store", "late").code == 0
    assert ciagent("export", "out", "--store", exported).code == 0
    assert ciagent("import", "out", "--store", into).code == 0
    assert sql(STALE, "--store", into) == [{"judgments": [True], "labels": [True]}]
