import json
from pathlib import Path

import duckdb
import pytest

from ciagent.store import migrate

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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(("into", "exported"), [("early", "late"), ("late", "early")])
def test_merging_stores_keeps_scores_with_the_text_they_rated(into, exported, files, ciagent, sql):
    assert ciagent("import", files["draft"], files["rated"], "--store", "early").code == 0
    assert ciagent("import", files["draft"], files["final"], "--store", "late").code == 0
    assert ciagent("export", "out", "--store", exported).code == 0
    assert ciagent("import", "out", "--store", into).code == 0
    assert sql(STALE, "--store", into) == [{"judgments": [True], "labels": [True]}]


def test_a_version_1_store_is_marked_where_it_proves_an_earlier_text(sql):
    with duckdb.connect("old.duckdb") as db:
        migrate.apply_steps(db, 0, 1)
        db.execute("""
            INSERT INTO data.traces (trace_id, source, answer)
            VALUES ('t', 'otel', 'It is **$7**.'), ('u', 'otel', 'It is **$7**.');
            INSERT INTO data.spans (trace_id, span_id, source, ended_at, answer, digests)
            VALUES ('t', 's', 'otel', '2026-03-02', 'It is **$7**.', []);
            INSERT INTO data.judges (judge_id, name) SELECT j, j FROM unnest(['a', 'b', 'c']) t(j);
            INSERT INTO data.judgments
                (trace_id, judge_id, repeat, verdict, judged_at, content_hash)
            VALUES ('t', 'a', 1, 'pass', '2026-03-01', 'x'),
                   ('t', 'b', 1, 'pass', '2026-03-03', 'x'),
                   ('t', 'b', 2, 'pass', '2026-03-04', 'y'),
                   ('t', 'c', 1, 'pass', '2026-03-01', NULL);
            INSERT INTO data.outcomes
                (trace_id, found, origin, check_name, status, reason, layer, by_judge)
            SELECT *, 'screen', 'facts', 'fail', '', 'correctness', false
            FROM (VALUES ('t', '$9'), ('u', 'is $7'));
        """)

    def stale(query):
        return [row["stale"] for row in sql(query, "--store", "old.duckdb")]

    assert stale("SELECT stale FROM judgments ORDER BY judge, repeat") == [True, True, False, False]
    assert stale("SELECT stale FROM outcomes ORDER BY trace_id") == [True, False]
