import csv
import gzip
import json
import re
from datetime import datetime
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from tests.ingest.exports import EXPECTED, SUMMARY, Talk, iso, langfuse, observations, write

TRACE = {"id": Talk.trace_id, "name": "shop", "timestamp": iso(0), "userId": None}


def score(name, value, number=1, **more):
    target = {} if "subject" in more else {"traceId": Talk.trace_id}
    own = {"id": f"{name}-{number}", "name": name, "value": value, "timestamp": iso(number)}
    return own | {"source": "EVAL", "dataType": "NUMERIC"} | target | more


def snake(row):
    return {re.sub("[A-Z]", lambda m: "_" + m[0].lower(), key): cell for key, cell in row.items()}


def blob_rows():
    blank = {"input": "", "model": "", "usageDetails": {}, "parentObservationId": ""}
    rows = [snake(blank | row) for row in observations(Talk())]
    for row in rows:
        row["provided_model_name"] = row.pop("model")
        for key in ("start_time", "end_time"):
            row[key] = row[key].replace("T", " ").replace("+00:00", ".000000")
    return rows


def write_csv(name, rows, encode_strings=False):
    def cell(value):
        return value if isinstance(value, str) and not encode_strings else json.dumps(value)

    with Path(name).open("w", newline="", encoding="utf-8") as file:
        sheet = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        sheet.writeheader()
        sheet.writerows({key: cell(value) for key, value in row.items()} for row in rows)


def write_parquet(name, rows):
    kinds = {"usage_details": pyarrow.map_(pyarrow.string(), pyarrow.int64())}
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    for key in ("start_time", "end_time"):
        columns[key] = list(map(datetime.fromisoformat, columns[key]))
    table = pyarrow.table(
        {key: pyarrow.array(cells, kinds.get(key)) for key, cells in columns.items()}
    )
    parquet.write_table(table, name)


WRITERS = {
    "older API": lambda: write("x", TRACE | {"observations": observations(Talk()), "scores": []}),
    "v2 page": lambda: write(
        "x", {"data": observations(Talk()), "meta": {}}, {"data": [], "meta": {}}
    ),
    "UI JSON": lambda: write("x", observations(Talk())),
    "UI CSV": lambda: write_csv("x", observations(Talk())),
    "older UI CSV": lambda: write_csv("x", observations(Talk()), encode_strings=True),
    "blob JSONL": lambda: write("x", *blob_rows()),
    "blob CSV": lambda: write_csv("x", blob_rows()),
    "blob Parquet": lambda: write_parquet("x", blob_rows()),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_container(name, ciagent, sql):
    WRITERS[name]()
    run = ciagent("import", "x")
    assert run.code == 0, run.text
    assert sql(SUMMARY.replace("SELECT", "SELECT trace_id, source, started_at, cost_usd,")) == [
        EXPECTED
        | {"trace_id": Talk.trace_id, "source": "langfuse", "started_at": "2026-03-01T09:00:00"}
        | {"cost_usd": pytest.approx(0.0000477)}
    ]
    assert sql("FROM judgments") == []


def test_a_blob_export_with_overlapping_windows(ciagent, sql):
    write("blob/manifests/1.json", {"version": 1, "files": [{"key": "observations_v2/1.parquet"}]})
    write("blob/scores/1.jsonl", snake(score("right", 1)))
    older = write("blob/observations/1.jsonl.gz", *blob_rows()[1:])
    older.write_bytes(gzip.compress(older.read_bytes()))
    Path("blob/observations_v2").mkdir()
    write_parquet("blob/observations_v2/1.parquet", blob_rows())
    run = ciagent("import", "blob")
    assert run.code == 0, run.text
    assert sql(SUMMARY) == [EXPECTED]
    assert sql("SELECT verdict FROM judgments") == [{"verdict": "pass"}]


def test_trace_rows_alone_say_nothing_of_tools_and_bring_their_score_columns(ciagent, sql):
    content = {
        "input": '{"question": "Q?"}',
        "output": json.dumps(json.dumps({"answer": "Caf\xe9"})),
    }
    extra = {"tags": ["a"], "is_right": [1, 0], "tone": None, "promptLabels": ["production"]}
    extra |= {"latency": 1.5, "inputTokens": 40, "outputTokens": 4}
    write_csv("traces.csv", [TRACE | content | extra])
    assert ciagent("import", "traces.csv").code == 0
    assert sql("SELECT question, answer, tools, llm_calls FROM traces") == [
        {"question": "Q?", "answer": "Café", "tools": None, "llm_calls": None}
    ]
    assert sql("SELECT duration_ms, input_tokens FROM traces") == [
        {"duration_ms": 1500, "input_tokens": 40}
    ]
    assert sql("SELECT judge, repeat, verdict FROM judgments ORDER BY 2") == [
        {"judge": "is_right", "repeat": 1, "verdict": "pass"},
        {"judge": "is_right", "repeat": 2, "verdict": "fail"},
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"input": 106, "input_cache_read": 1152, "output": 149, "total": 1407}, (1258, 149)),
        ({"input": 10, "output": 5, "total": 15, "cache_read_input_tokens": 2}, (10, 5)),
        (
            {"input": 10, "output": 5, "output_reasoning": 7, "input_cache_read": 4, "total": 22},
            (10, 12),
        ),
        ({"input": 3, "cache_creation_input_tokens": 90, "output": 5}, (93, 5)),
        (
            {
                "prompt_tokens": 9,
                "completion_tokens": 2,
                "prompt_tokens_details": {"cached_tokens": 4},
            },
            (9, 2),
        ),
        ({"input": 0, "output": 0, "total": 0}, (None, None)),
    ],
)
def test_usage_buckets(usage, tokens, imported):
    [trace] = imported(observations(Talk())[0] | {"usageDetails": usage})
    assert (trace["input_tokens"], trace["output_tokens"]) == tokens


def test_an_open_observation_never_replaces_the_finished_one(imported):
    finished = observations(Talk())[-1]
    imported(finished)
    [trace] = imported(finished | {"endTime": None, "output": "It is"})
    assert trace["answer"] == Talk.answer


def verdicts(sql, view="judgments"):
    column = "judge, verdict" if view == "judgments" else "name, label"
    return [tuple(row.values()) for row in sql(f"SELECT {column} FROM {view} ORDER BY ALL")]


def test_scores_become_judgments_and_labels(imported, sql):
    subject = {"kind": "trace", "id": Talk.trace_id}
    imported(
        langfuse(Talk(), [score("correctness", 0.9), score("toxicity", 0.9)]),
        score("hallucinated", False, dataType="BOOLEAN", subject=subject),
        score("tone", 2, dataType="CATEGORICAL", stringValue="Fail"),
        score("topic", "billing", dataType="CATEGORICAL", subject=subject),
        score("correctness", 0, 2, source="ANNOTATION", authorUserId="u1"),
    )
    assert verdicts(sql) == [
        *[("correctness", "pass"), ("hallucinated", "pass"), ("tone", "fail")],
        *[("topic", "error"), ("toxicity", "fail")],
    ]
    assert verdicts(sql, "labels") == [("correctness", "fail")]


def test_a_scale_that_is_not_0_to_1_waits_for_its_cutoff(ciagent, sql):
    path = write("t.json", langfuse(Talk(), [score("stars", 1), score("stars", 4, 2)]))
    assert "--pass-at stars=NUMBER" in ciagent("import", path).text
    assert verdicts(sql) == [("stars", "error")] * 2
    assert ciagent("import", path, "--pass-at", "stars=4").code == 0
    assert ciagent("import", path).code == 0
    assert verdicts(sql) == [("stars", "fail"), ("stars", "pass")]


def test_later_scores_are_further_repeats_and_inner_steps_are_not_the_answer(imported, sql):
    imported(langfuse(Talk(), [score("right", 1)]))
    tool_id = observations(Talk())[1]["id"]
    imported(score("right", 0, 2), score("right", 1), score("fetch", 1, observationId=tool_id))
    assert sql("SELECT judge, repeat, about_answer FROM judgments ORDER BY ALL") == [
        {"judge": "fetch", "repeat": 1, "about_answer": False},
        {"judge": "right", "repeat": 1, "about_answer": True},
        {"judge": "right", "repeat": 2, "about_answer": True},
    ]


def test_scores_without_their_traces_are_kept_and_pointed_out(ciagent):
    run = ciagent("import", write("scores.json", score("right", 1)))
    assert (run.code, "1 score has no trace in the store yet" in run.text) == (0, True)
