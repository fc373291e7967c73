"""One conversation, written as each format would export it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
MODEL = "gpt-4o-mini"


@dataclass
class Talk:
    question: str = "How long is the warranty on the Café kettle?"
    answer: str = "It is covered for 2 years."
    tools: tuple = ("search_kb",)
    tokens: tuple = ((80, 15), (130, 12))
    trace_id: str = "0af7651916cd43dd8448eb211c80319c"

    def steps(self):
        """(kind, span id, start second, name) of the root's children."""
        yield "llm", "00000000000000a1", 0, "plan"
        for number, name in enumerate(self.tools):
            yield "tool", f"{0xB0 + number:016x}", 1 + number, name
        yield "llm", "00000000000000a2", 1 + len(self.tools), "reply"

    @property
    def seconds(self):
        return 2 + len(self.tools)

    def usage(self, name):
        return self.tokens[name == "reply"]


ROOT = "00000000000000f1"
RESULT = "Every kettle has a warranty of 2 years."


def iso(second):
    return (START + timedelta(seconds=second)).isoformat()


def nanos(second):
    return (int(START.timestamp()) + second) * 10**9


def pairs(attributes):
    def value(held):
        if isinstance(held, int):
            return {"intValue": str(held)}
        return {"doubleValue" if isinstance(held, float) else "stringValue": held}

    return [{"key": key, "value": value(held)} for key, held in attributes.items()]


def span(span_id, attributes=None, *, parent=None, start=0, end=None, name="step", **more):
    return {
        "traceId": Talk.trace_id,
        "spanId": f"{span_id:016x}" if isinstance(span_id, int) else span_id,
        "parentSpanId": f"{parent:016x}" if isinstance(parent, int) else parent or "",
        "name": name,
        "startTimeUnixNano": str(nanos(start)),
        "endTimeUnixNano": str(nanos(start + 1 if end is None else end)),
        "attributes": pairs(attributes or {}),
        **more,
    }


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def chat(question=None, answer=None, tokens=None, **more):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL}
    if question:
        attributes["gen_ai.input.messages"] = said("user", question)
    if answer:
        attributes["gen_ai.output.messages"] = said("assistant", answer)
    if tokens:
        attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.output_tokens"] = tokens
    return attributes | more


def tool(name, result=RESULT):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.result": result,
    }


def request(*spans, scope="shop"):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}]}]}


def otel_spans(talk):
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "s1"}
    spans = [span(ROOT, root, end=talk.seconds, traceId=talk.trace_id)]
    for kind, span_id, second, name in talk.steps():
        answer = talk.answer if name == "reply" else None
        attributes = chat(talk.question, answer, talk.usage(name)) if kind == "llm" else tool(name)
        spans.append(span(span_id, attributes, parent=ROOT, start=second, traceId=talk.trace_id))
    return spans


def otlp(talk):
    return request(*otel_spans(talk))


def observations(talk):
    rows = []
    for kind, span_id, second, name in talk.steps():
        row = {"id": span_id, "traceId": talk.trace_id, "name": name, "sessionId": "s1"}
        row |= {"startTime": iso(second), "endTime": iso(second + 1), "projectId": "p"}
        if kind == "tool":
            rows.append(row | {"type": "TOOL", "output": RESULT})
            continue
        reply = {"role": "assistant", "content": talk.answer if name == "reply" else None}
        rows.append(
            row
            | {"type": "GENERATION", "model": MODEL, "output": json.dumps(reply)}
            | {"input": json.dumps([{"role": "user", "content": talk.question}])}
            | {"usageDetails": dict(zip(("input", "output"), talk.usage(name), strict=True))}
        )
    return rows


def langfuse(talk, scores=()):
    trace = {"id": talk.trace_id, "name": "shop", "timestamp": iso(0), "sessionId": "s1"}
    return {"trace": trace | {"scores": list(scores)}, "observations": observations(talk)}


def langsmith(talk):
    def run(run_id, run_type, name, start, end, **more):
        times = {"start_time": iso(start), "end_time": iso(end)}
        return (
            {"id": run_id, "trace_id": talk.trace_id, "run_type": run_type, "name": name}
            | times
            | more
        )

    asked = {"messages": [{"type": "human", "content": talk.question}]}
    root = run(talk.trace_id, "chain", "shop", 0, talk.seconds, inputs=asked)
    root |= {"outputs": {"messages": [{"type": "ai", "content": talk.answer}]}}
    runs = [root | {"extra": {"metadata": {"thread_id": "s1"}}, "session_id": "the-project"}]
    for kind, span_id, second, name in talk.steps():
        child = run(span_id, kind, name, second, second + 1, parent_run_id=talk.trace_id)
        if kind == "llm":
            usage = dict(zip(("input_tokens", "output_tokens"), talk.usage(name), strict=True))
            child |= {"inputs": asked, "outputs": {"usage_metadata": usage}}
            child |= {"extra": {"metadata": {"ls_model_name": MODEL}}}
        else:
            child |= {"outputs": {"output": RESULT}}
        runs.append(child)
    return runs


def atif(talk):
    def metrics(name):
        return dict(zip(("prompt_tokens", "completion_tokens"), talk.usage(name), strict=True))

    calls = [{"tool_call_id": f"c{n}", "function_name": name} for n, name in enumerate(talk.tools)]
    results = [{"source_call_id": call["tool_call_id"], "content": RESULT} for call in calls]
    plan = {"message": "", "tool_calls": calls, "observation": {"results": results}}
    steps = [
        {"source": "user", "message": talk.question, "timestamp": iso(0)},
        {"source": "agent", "timestamp": iso(1), "metrics": metrics("plan"), **plan},
        {"source": "agent", "timestamp": iso(talk.seconds), "metrics": metrics("reply")}
        | {"message": talk.answer},
    ]
    return {
        "schema_version": "ATIF-v1.7",
        "trajectory_id": talk.trace_id,
        "session_id": "s1",
        "agent": {"name": "shop", "model_name": MODEL},
        "steps": [step | {"step_id": number} for number, step in enumerate(steps, 1)],
    }


def write(name, *documents):
    """A file with one document on each line."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(document, ensure_ascii=False) + "\n" for document in documents)
    path.write_text("".join(lines), encoding="utf-8")
    return path


SUMMARY = "SELECT question, answer, tools, llm_calls, input_tokens, output_tokens FROM traces"
EXPECTED = {
    "question": Talk.question,
    "answer": Talk.answer,
    "tools": ["search_kb"],
    "llm_calls": 2,
    "input_tokens": 210,
    "output_tokens": 27,
}
