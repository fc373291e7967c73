"""Tool calls, with their arguments and results, come out of every layout of messages."""

import json
from statistics import fmean

from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.pipeline import store_records
from ciagent.store import Store
from ciagent.store.turns import read_turns

LAYOUTS = {
    "openai": (
        lambda id, args: {
            "role": "assistant",
            "tool_calls": [
                {
                    "id": id,
                    "type": "function",
                    "function": {"name": "find", "arguments": json.dumps(args)},
                }
            ],
        },
        lambda id, text: {"role": "tool", "tool_call_id": id, "content": text},
    ),
    "responses": (
        lambda id, args: {
            "type": "function_call",
            "id": "fc",
            "call_id": id,
            "name": "find",
            "arguments": json.dumps(args),
        },
        lambda id, text: {"type": "function_call_output", "call_id": id, "output": text},
    ),
    "anthropic": (
        lambda id, args: {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": id, "name": "find", "input": args}],
        },
        lambda id, text: {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": id, "content": text}],
        },
    ),
    "genai": (
        lambda id, args: {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": id, "name": "find", "arguments": args}],
        },
        lambda id, text: {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": id, "response": text}],
        },
    ),
}


def test_a_call_that_only_the_messages_show():
    spans = []
    for name, (call, result) in LAYOUTS.items():
        history = [{"role": "user", "content": "Returns?"}]
        # Some servers give every call the same id.
        for number, found in enumerate(('["a page"]', "", None)):
            asked = call("same", {"page": number})
            step = {"span_id": str(number), "input": list(history), "output": [asked]}
            spans.append(Span(trace_id=name, kind=SpanKind.LLM, **step))
            history += [asked, result("same", found)]
    store_records(Store(), "test", spans)
    with Store().read() as db:
        turns = read_turns(db, [*LAYOUTS, "it's missing"])
    expected = [({"page": 0}, ["a page"]), ({"page": 1}, ""), ({"page": 2}, None)]
    found = {
        key: [(use.arguments, use.result) for use in turn.tools] for key, turn in turns.items()
    }
    assert found == dict.fromkeys(LAYOUTS, expected)


def test_the_corpus_keeps_its_tools_details(ciagent, corpus):
    ciagent("import", corpus / "traces/atif", corpus / "traces/langfuse")
    with Store().read() as db:
        names = dict(db.sql("SELECT trace_id, tools FROM traces WHERE len(tools) > 0").fetchall())
        turns = read_turns(db, names)
    assert {key: turn.tool_names for key, turn in turns.items()} == names
    uses = [use for turn in turns.values() for use in turn.tools]
    assert fmean(use.arguments is not None for use in uses) > 0.9
