"""The public exports give the values recorded beside them."""

import json

import pytest

UNORDERED_TOOLS = {"langfuse/pydantic_ai.json"}


def _expected(corpus):
    return json.loads((corpus / "traces" / "expected.json").read_text())


def _faults(name, expected, ciagent, sql, corpus):
    store = ("--store", name.replace("/", "-") + ".duckdb")
    run = ciagent("import", corpus / "traces" / name, "--format", "json", *store)
    assert run.code == 0, run.text
    traces = sql("FROM traces", *store)
    [trace] = [t for t in traces if expected["trace_id"] in (None, t["trace_id"])]
    steps = "WHERE parent_id IS NULL" if expected["format"] == "atif" else ""
    found = trace | {
        "format": trace["source"],
        "traces": len(traces),
        "spans": sql(f"SELECT count(*) AS n FROM spans {steps}", *store)[0]["n"],
    }
    if name in UNORDERED_TOOLS:
        found["tools"], expected["tools"] = sorted(found["tools"]), sorted(expected["tools"])
    for key in ("format", "traces", "spans", "tools", "llm_calls", "input_tokens", "output_tokens"):
        if found[key] != expected[key]:
            yield f"{name}: {key} is {found[key]}, not {expected[key]}"
    for column, key in (("question", "input_contains"), ("answer", "output_contains")):
        if expected[key] is None:
            if column == "answer" and trace[column] is not None:
                yield f"{name}: has the answer {trace[column]!r}"
        elif expected[key] not in (trace[column] or "") or trace[column].startswith(("{", "[")):
            yield f"{name}: {column} is {trace[column]!r}"


@pytest.mark.parametrize(
    ("source", "files"), [("otel", 15), ("langfuse", 7), ("langsmith", 3), ("atif", 6)]
)
def test_every_export_matches(source, files, ciagent, sql, corpus):
    cases = {name: case for name, case in _expected(corpus).items() if case["format"] == source}
    assert len(cases) == files
    assert [f for n, case in cases.items() for f in _faults(n, case, ciagent, sql, corpus)] == []
