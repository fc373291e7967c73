import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_paths
from ciagent.store import Store
from tests.ingest import exports
from tests.ingest.exports import Talk

CAPTURES = Path(__file__).parents[2] / "fixtures" / "captures"
FORMATS = {
    "otel": exports.otlp,
    "langfuse": exports.langfuse,
    "langsmith": exports.langsmith,
    "atif": exports.atif,
}

words = st.one_of(
    st.text(min_size=1).filter(str.strip),
    st.sampled_from(['{"role": "user"}', '"quoted"', "[1, 2]", "null", "\\u00e9", "Human: hi"]),
)
usage = st.tuples(st.integers(1, 300_000), st.integers(1, 9_000))
talks = st.builds(
    Talk,
    question=words,
    answer=words,
    tools=st.lists(st.sampled_from(["search_kb", "Web-Search", "naïve tool"]), max_size=4),
    tokens=st.tuples(usage, usage),
)


@pytest.mark.slow
@settings(max_examples=5)
@given(st.lists(talks, min_size=18, max_size=24))
def test_one_conversation_gives_one_row_in_every_format(conversations):
    with tempfile.TemporaryDirectory() as folder:
        documents = []
        for number, talk in enumerate(conversations):
            for place, export in enumerate(FORMATS.values()):
                talk.trace_id = f"a{number:030x}{place}"
                documents.append(json.loads(json.dumps(export(talk))))
        store = Store(Path(folder, "store.duckdb"))
        path = exports.write(Path(folder, "all.jsonl"), *documents)
        assert import_paths(store, [path], ImportOptions()).left_out == []
        with store.read() as db:
            rows = db.sql("SELECT * EXCLUDE (trace_id) FROM traces ORDER BY trace_id").fetchall()
    for number, talk in enumerate(conversations):
        group = rows[4 * number : 4 * number + 4]
        assert [row[0] for row in group] == list(FORMATS)
        assert [row[1:] for row in group] == [group[0][1:]] * 4
        assert group[0][4:10] == (
            *(talk.question, talk.answer, talk.tools, 2),
            *map(sum, zip(*talk.tokens, strict=True)),
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "capture",
    sorted(p for ending in ("pb", "jsonl", "console.txt") for p in CAPTURES.glob(f"*.{ending}")),
    ids=lambda path: path.name,
)
def test_what_real_sdks_export(capture, ciagent, sql):
    assert ciagent("import", capture).code == 0
    answer = {"answer": "The Café kettle is covered for 2 years."}
    assert sql(exports.SUMMARY) == [exports.EXPECTED | answer]
    assert sql("SELECT context FROM answers") == [{"context": exports.RESULT}]


@pytest.mark.slow
def test_the_benchmark_workload_adds_up_across_workers(ciagent, sql, monkeypatch):
    from benchmarks.ingest.make_traces import write_traces
    from ciagent.ingest import bundles

    monkeypatch.setattr(bundles, "BUNDLE_BYTES", 2**16)  # each line, so that a pool is worth it
    totals = write_traces(Path("big.jsonl"), 600)
    assert ciagent("import", "big.jsonl", "--workers", 2).code == 0
    assert sql(
        """SELECT count(*) AS traces, (SELECT count(*) FROM spans) AS spans,
                  sum(llm_calls) AS llm_calls, sum(len(tools)) AS tool_calls,
                  sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
           FROM traces
           WHERE regexp_extract(question, '^Question (\\d+):', 1)
               = regexp_extract(answer, '^Answer (\\d+):', 1) AND starts_with(answer, 'Answer')"""
    ) == [totals]
