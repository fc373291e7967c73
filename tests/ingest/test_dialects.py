import json

import pytest

from tests.ingest.exports import MODEL, Talk, chat, pairs, request, span

js = json.dumps
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q?"}]
REPLY = {"role": "assistant", "content": "A."}


def event(name, **attributes):
    return {"name": name, "attributes": pairs(attributes)}


def prefixed(prefix, **attributes):
    return {prefix + key.replace("__", "."): value for key, value in attributes.items()}


OLD = {"gen_ai.system": "openai", "gen_ai.request.model": MODEL}
OLD |= prefixed("gen_ai.usage.", prompt_tokens="100", completion_tokens="20")
GEMINI_USAGE = {"prompt_token_count": 100, "candidates_token_count": 5, "thoughts_token_count": 15}
GEMINI_REPLY = {"content": {"parts": [{"text": "A."}]}, "usage_metadata": GEMINI_USAGE}
LONG_CHAT = {
    f"gen_ai.prompt.{n}.{part}": value
    for n in range(11)
    for part, value in (("role", "user"), ("content", "Q?" if n == 10 else f"earlier {n}"))
}

# name: (the model call's attributes, its events, a tool span's attributes)
DIALECTS = {
    "genai, old and new keys together": (
        chat("Q?", "A.", (100, 20)) | OLD | {"gen_ai.usage.reasoning.output_tokens": "15"},
        [event("gen_ai.user.message", content="Q?")],
        {"gen_ai.tool.name": "find", "gen_ai.tool.call.result": "R"},
    ),
    "genai events": (
        OLD,
        [event("gen_ai.user.message", content="Q?"), event("gen_ai.choice", message=js(REPLY))],
        None,
    ),
    "genai content events": (
        OLD,
        [
            event("gen_ai.content.prompt", **{"gen_ai.prompt": js(ASKED)}),
            event("gen_ai.content.completion", **{"gen_ai.completion": js([REPLY])}),
        ],
        None,
    ),
    "genai details event": (
        OLD,
        [event("gen_ai.client.inference.operation.details", **chat("Q?", "A."))],
        None,
    ),
    "anthropic's cache beside the input": (
        chat("Q?", "A.", (4, 20)) | {"gen_ai.usage.cache_read_input_tokens": 96},
        [],
        None,
    ),
    "an operation of the writer's own": (
        chat("Q?", "A.", (100, 20)) | {"gen_ai.operation.name": "respond"},
        [],
        None,
    ),
    "adk with usage only in its response": (
        {"gen_ai.request.model": MODEL, "gen_ai.operation.name": "generate_content"}
        | prefixed("gcp.vertex.agent.", llm_request="Q?", llm_response=js(GEMINI_REPLY)),
        [],
        None,
    ),
    "openllmetry": (
        OLD
        | dict(sorted(LONG_CHAT.items()))
        | {"llm.request.type": "chat", "gen_ai.completion.0.content": "A."}
        | {"llm.request.functions.0.name": "only_offered"},
        [],
        prefixed("traceloop.", span__kind="tool", entity__name="find", entity__output='"R"'),
    ),
    "openinference": (
        {"openinference.span.kind": "LLM", "llm.model_name": MODEL, "output.value": "Reply(id=1)"}
        | prefixed("llm.input_messages.0.message.", role="user", content="Q?")
        | prefixed("llm.output_messages.0.message.", contents__0__message_content__text="A.")
        | prefixed("llm.token_count.", prompt=100, completion=20),
        [],
        {"openinference.span.kind": "TOOL", "tool.name": "find", "output.value": "R"},
    ),
    "adk": (
        OLD
        | prefixed(
            "gcp.vertex.agent.",
            llm_request=js({"contents": [{"role": "user", "parts": [{"text": "Q?"}]}]}),
            llm_response=js(
                {"content": {"parts": [{"text": "Hm", "thought": True}, {"text": "A."}]}}
            ),
        ),
        [],
        {"gen_ai.tool.name": "find"}
        | prefixed("gcp.vertex.agent.", tool_call_args="{}", tool_response='{"result": "R"}')
        | prefixed("gcp.vertex.agent.", llm_request="{}", llm_response="{}"),
    ),
    "vercel": (
        prefixed(
            "ai.",
            operationId="ai.streamText.doStream",
            model__id=MODEL,
            prompt__messages=js(ASKED),
            response__text="A.",
            usage__inputTokens=100,
            usage__outputTokens=20,
        ),
        [],
        prefixed("ai.", operationId="ai.toolCall", toolCall__name="find", toolCall__result='"R"'),
    ),
    "langfuse": (
        prefixed(
            "langfuse.observation.",
            type="generation",
            model__name=MODEL,
            input=js(ASKED),
            output=js(REPLY),
            usage_details=js({"input": 40, "input_cache_read": 60, "output": 20, "total": 120}),
        ),
        [],
        prefixed("langfuse.observation.", type="tool", output="R"),
    ),
    "logfire": (
        OLD
        | {"logfire.msg": "chat"}
        | {
            "events": js(
                [
                    {"event.name": "gen_ai.user.message", "role": "user", "content": "Q?"},
                    {"event.name": "gen_ai.choice", "index": 0, "message": REPLY},
                ]
            )
        },
        [],
        {"logfire.msg": "running tool: find", "gen_ai.tool.name": "find"}
        | {"tool_arguments": "{}", "tool_response": "R"},
    ),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialect(name, imported):
    attributes, events, tool = DIALECTS[name]
    tools = [span(2, tool, name="find" if name == "langfuse" else "step")] if tool else []
    [trace] = imported(request(span(1, attributes, events=events, start=1), *tools))
    assert (trace["question"], trace["answer"], trace["model"]) == ("Q?", "A.", MODEL)
    assert (trace["llm_calls"], trace["input_tokens"], trace["output_tokens"]) == (1, 100, 20)
    assert (trace["tools"], trace["context"]) == ((["find"], "R") if tool else ([], None))


def test_retrieved_documents_are_context(imported):
    documents = {f"retrieval.documents.{n}.document.content": f"Doc {n}" for n in range(2)}
    [trace] = imported(request(span(1, {"openinference.span.kind": "RETRIEVER"} | documents)))
    assert (trace["context"], trace["tools"]) == ("Doc 0\n\nDoc 1", [])


def log(name, second, **body):
    return {
        "traceId": Talk.trace_id,
        "spanId": f"{1:016x}",
        "timeUnixNano": str(1_780_000_000 * 10**9 + second),
        "attributes": pairs({"event.name": name}),
        "body": {"kvlistValue": {"values": pairs(body)}},
    }


@pytest.mark.parametrize("logs_first", [True, False])
def test_content_in_log_records_joins_its_span(logs_first, imported, sql):
    records = [
        log("gen_ai.user.message", 0, content="An earlier question"),
        log("gen_ai.assistant.message", 1, content="An earlier answer"),
        log("gen_ai.user.message", 2, content="Q?"),
        log("gen_ai.choice", 3, message=js(REPLY)),
        log("app.started", 4, content="not about a model"),
    ]
    files = [{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}, request(span(1, OLD))]
    for document in files if logs_first else reversed(files):
        [trace] = imported(document)
    assert (trace["question"], trace["answer"], trace["input_tokens"]) == ("Q?", "A.", 100)
    assert sql("SELECT kind, len(events) AS events FROM spans") == [{"kind": "llm", "events": 4}]


def test_evaluations_become_judgments_and_annotations_labels(imported, sql):
    def evaluation(name, **score):
        return event(
            "gen_ai.evaluation.result", **prefixed("gen_ai.evaluation.", name=name, **score)
        )

    events = [evaluation("relevance", score__value=0.2), evaluation("right", score__label="Pass")]
    annotation = prefixed(
        "annotations.0.annotation.", name="right", label="no", annotator_kind="HUMAN"
    )
    for _ in range(2):
        imported(request(span(1, chat("Q?", "A.") | annotation, events=events)))
    assert sql("SELECT judge, verdict, about_answer FROM judgments ORDER BY 1") == [
        {"judge": "relevance", "verdict": "fail", "about_answer": True},
        {"judge": "right", "verdict": "pass", "about_answer": True},
    ]
    assert sql("SELECT name, label FROM labels") == [{"name": "right", "label": "fail"}]
