"""Context, history and the release of whole traces, and the notes about what is doubtful."""

import json
from pathlib import Path

import duckdb
import pytest

from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pipeline import import_paths
from ciagent.store import Store, migrate
from ciagent.store.turns import read_turns
from tests.ingest.exports import Talk, atif, chat, iso, request, span, tool, write

RETURNS, WARRANTY = "Café returns take 45 days.", "The warranty lasts 2 years."
AGENT = {"gen_ai.operation.name": "invoke_agent"}


def call(*messages, answer="A", **more):
    sent = [{"role": role, "content": content} for role, content in messages]
    return chat(answer=answer, **more) | {"gen_ai.input.messages": json.dumps(sent)}


def chain(question, answer):
    return {"openinference.span.kind": "CHAIN", "input.value": question, "output.value": answer}


def retrieval(**texts):
    found = [{"content": text, "metadata": {"source": name}} for name, text in texts.items()]
    return {"openinference.span.kind": "RETRIEVER", "retrieval.documents": json.dumps(found)}


def under_a_root(*steps, root=None):
    children = [span(n, step, parent=1, start=n) for n, step in enumerate(steps, 2)]
    return [span(1, root, end=99), *children]


def agent_messages():
    use = {"type": "tool_call", "id": "c1", "name": "find", "arguments": {"q": "returns"}}
    result = {"type": "tool_call_response", "id": "c1", "response": RETURNS}
    given = [{"role": "user", "content": "Q"}, {"role": "user", "parts": [result]}]
    made = [{"role": "assistant", "parts": [use]}, {"role": "assistant", "content": "A"}]
    return {"gen_ai.input.messages": json.dumps(given), "gen_ai.output.messages": json.dumps(made)}


TRACES = {
    "pasted": under_a_root(
        retrieval(a=RETURNS, b=WARRANTY),
        call(
            ("system", f"Shipping is $5.\n{RETURNS}\n{WARRANTY}"),
            *(("user", "Hi"), ("assistant", "Hello"), ("user", "Q")),
        ),
        root={"service.version": "1.4"},
    ),
    "persona": [span(1, call(("system", "Be brief."), ("user", "Q")))],
    "template": under_a_root(call(("user", f"Use this: {RETURNS} Why?")), root=chain("Why?", "A")),
    "title": under_a_root(
        call(("system", RETURNS), ("user", "Why?")),
        call(("system", "Write a title:\nA"), ("user", "Why?"), answer="Title"),
        root=chain("Why?", "A"),
    ),
    "runs": under_a_root(
        *(retrieval(a=RETURNS), chat("Returns?", "45 days.")),
        *(retrieval(b=WARRANTY), chat("Warranty?", "2 years.")),
    ),
    "pipeline": under_a_root(chat("warranty pls", "Warranty?"), chat("Warranty?", "2 years.")),
    "turn 1": [span(1, chat("First?", "One.") | {"session.id": "s"})],
    "turn 2": [span(1, chat("Second?", "Two.") | {"session.id": "s"}, start=5)],
    "agent messages": under_a_root(
        tool("find", "") | {"gen_ai.tool.call.id": "c1"}, root=AGENT | agent_messages()
    ),
    "unknown": [span(1, {"acme.kind": "llm", "acme.prompt": "Q"})],
    "plain": [span(1, {"http.method": "GET", "url.path": "/"})],
    "cut off": [span(1, chat("Q") | {"gen_ai.output.messages": '[{"role": "assistant", "par'})],
    "mismatch": under_a_root(chat("Q", "A", (10, 1)), root=chat(tokens=(30, 3)) | AGENT),
    "three calls": under_a_root(*(chat("Q", "A", (100 * n, 10 * n)) for n in (1, 2, 3))),
    "thinking": [span(1, chat("Q", "A", (100, 20)) | {"gen_ai.usage.total_tokens": 420})],
}


def flattened_langfuse():
    """Two instrumentations record one call, and only flattened metadata tells them apart."""
    row = {"traceId": "flattened", "type": "GENERATION", "startTime": iso(0), "endTime": iso(1)}
    row |= {"input": "Q", "output": "A", "usageDetails": {"input": 9, "output": 1}, "release": "r7"}
    return [row | {"id": scope, "metadata": {"scope.name": scope}} for scope in "ab"]


def two_turn_trajectory():
    first = atif(Talk(trace_id="two turns")) | {"final_metrics": {"total_prompt_tokens": 999}}
    more = [{"source": "user", "message": "And toasters?"}, {"source": "agent", "message": "No."}]
    return first | {"steps": [{"source": "system", "message": RETURNS}, *first["steps"], *more]}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """The result of one import of all the traces, the store, and its rows by trace id."""
    folder = tmp_path_factory.mktemp("context")
    spans = [one | {"traceId": f"{name}!"} for name, trace in TRACES.items() for one in trace]
    export = write(
        folder / "t.jsonl", request(*spans), *flattened_langfuse(), two_turn_trajectory()
    )
    store = Store(folder / "store.duckdb")
    return import_paths(store, [export], ImportOptions()), store, rows_of(store)


def rows_of(store):
    with store.read() as db:
        found = db.sql(
            "SELECT a.*, tools, llm_calls, input_tokens, output_tokens "
            "FROM answers a JOIN traces USING (trace_id)"
        )
        rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
    for row in rows:
        row["documents"] = row["documents"] and [tuple(d.values()) for d in row["documents"]]
        row["history"] = row["history"] and [turn["content"] for turn in json.loads(row["history"])]
    return {row["trace_id"].removesuffix("!"): row for row in rows}


EXPECTED = {
    "pasted": {
        "documents": [
            ("Shipping is $5.", None, "system"),
            (RETURNS, "a", "retriever"),
            (WARRANTY, "b", "retriever"),
        ],
        "context": f"Shipping is $5.\n\n{RETURNS}\n\n{WARRANTY}",
        "history": ["Hi", "Hello"],
        "release": "1.4",
    },
    "persona": {"context": None, "documents": None, "history": None, "release": None},
    "template": {"question": "Why?", "documents": [(f"Use this: {RETURNS}", None, "user")]},
    "title": {"answer": "A", "context": RETURNS},
    "runs": {"question": "Warranty?", "answer": "2 years.", "context": WARRANTY, "llm_calls": 2},
    "pipeline": {"question": "warranty pls", "answer": "2 years."},
    "turn 1": {"history": None},
    "turn 2": {"history": ["First?", "One."]},
    "agent messages": {"context": RETURNS},
    "unknown": {"tools": None, "llm_calls": None},
    "plain": {"tools": [], "llm_calls": 0},
    "cut off": {"question": "Q", "answer": None},
    "mismatch": {"input_tokens": 10},
    "three calls": {"llm_calls": 3, "input_tokens": 600},
    "thinking": {"input_tokens": 100, "output_tokens": 320},
    "flattened": {"llm_calls": 1, "input_tokens": 9, "release": "r7"},
    "two turns": {
        "question": "And toasters?",
        "answer": "No.",
        "history": [Talk.question, Talk.answer],
    },
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_trace_has_its_values(name, outcome):
    row = outcome[2][name]
    assert {column: row[column] for column in EXPECTED[name]} == EXPECTED[name]


def test_each_doubt_has_a_note_that_names_an_example(outcome):
    result = outcome[0]
    for sign in ("acme", "runs!", "cut off!", "mismatch!"):
        assert sum(sign in note for note in result.notes) == 1, sign
    assert ["cut off!" in note for note in result.dropped] == [True]
    assert result.traces_without_content == 2


def test_tool_arguments_and_results_are_found_by_call_id(outcome):
    with outcome[1].read() as db:
        [use] = read_turns(db, ["agent messages!"])["agent messages!"].tools
    assert (use.name, use.arguments, use.result) == ("find", {"q": "returns"}, RETURNS)


def test_a_turn_has_the_documents_and_the_history_of_the_view(outcome):
    with outcome[1].read() as db:
        turn = read_turns(db, ["pasted!"], steps=False)["pasted!"]
    found = [(document.text, document.source, document.origin) for document in turn.documents]
    assert found == EXPECTED["pasted"]["documents"]
    assert [message.content for message in turn.history] == EXPECTED["pasted"]["history"]


def test_a_store_of_version_1_gains_context_and_history(outcome):
    _, store, rows = outcome
    with duckdb.connect("old.duckdb") as db:
        migrate.apply_steps(db, 0, 1)
        db.execute(f"ATTACH '{store.path}' AS new (READ_ONLY)")
        for table in ("spans", "traces"):
            columns = ", ".join(migrate.tables(1)[table])
            db.execute(f"INSERT INTO old.data.{table} SELECT {columns} FROM new.data.{table}")
        db.execute("UPDATE old.data.traces SET context = NULL")
    migrated = rows_of(Store("old.duckdb"))
    for name in ("pasted", "persona", "template", "title", "turn 2", "agent messages", "flattened"):
        for column in ("question", "answer", "documents", "history", "release"):
            assert migrated[name][column] == rows[name][column], (name, column)


def test_environments_choose_langfuses_traces(ciagent, sql):
    trace = {"timestamp": iso(0), "name": "chat", "input": "Q", "output": "A"}
    names = ("production", "staging", "langfuse-llm-as-a-judge")
    export = write("t.jsonl", *(trace | {"id": name, "environment": name} for name in names))
    run = ciagent("import", export, "--environment", "production", "--strict", "--format", "json")
    assert (run.code, sql("SELECT trace_id FROM traces")) == (0, [{"trace_id": "production"}])
    assert len(run.json["notes"]) == 2


def test_real_sdks_all_give_the_documents_and_the_earlier_turns(ciagent, sql):
    captures = Path(__file__).parents[2] / "fixtures" / "captures" / "rag"
    assert ciagent("import", captures).code == 0
    rows = sql("FROM answers JOIN (SELECT trace_id, input_tokens FROM traces) USING (trace_id)")
    assert len(rows) == 30
    for row in rows:
        assert (row["answer"], row["input_tokens"]) == ("It is covered for 2 years.", 100)
        assert row["question"].endswith("And how long is the warranty?")
        assert row["context"].count("Every kettle has a warranty of 2 years.") == 1
        assert "And how long" not in row["context"]
        assert "Can I return a kettle?" in str(row["history"])
