"""The conversations of make_traces.py, as Langfuse, LangSmith and ATIF would export them.

    python -m benchmarks.ingest.make_exports langfuse|langsmith|atif OUT MEGABYTES

Langfuse's is one JSON array of observations, and the others are JSON Lines. The totals that a
correct import must find are printed as JSON.
"""

import json
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.ingest.make_traces import Agent, Span

MODEL = "gpt-4o-mini"
PROJECT = str(uuid.UUID(int=1))

Record = dict[str, Any]


class Step:
    """One of a trace's five spans, with its messages as OpenAI's API has them."""

    def __init__(self, span: Span) -> None:
        said = {
            pair["key"].removeprefix("gen_ai."): next(iter(pair["value"].values()))
            for pair in span["attributes"]
        }
        self.trace_id, self.id = span["traceId"], span["spanId"]
        self.parent = span.get("parentSpanId")
        self.start, self.end = (
            datetime.fromtimestamp(int(span[f"{edge}TimeUnixNano"]) / 1e9, UTC)
            for edge in ("start", "end")
        )
        self.kind = said["operation.name"]
        self.name = said.get("tool.name", span["name"])
        self.tokens = [int(said.get(f"usage.{side}_tokens", 0)) for side in ("input", "output")]
        self.input: Any = json.loads(said.get("tool.call.arguments", "null"))
        self.output: Any = said.get("tool.call.result")
        if self.kind == "chat":
            self.input = list(_openai(said["input.messages"]))
            [self.output] = _openai(said["output.messages"])


def _openai(messages: str) -> Iterator[Record]:
    for message in json.loads(messages):
        role, parts = message["role"], message["parts"]
        if role == "tool":
            yield from (
                {"role": role, "tool_call_id": p["id"], "content": p["response"]} for p in parts
            )
        elif parts[0]["type"] == "tool_call":
            calls = [
                {"id": part["id"], "type": "function"}
                | {"function": {"name": part["name"], "arguments": json.dumps(part["arguments"])}}
                for part in parts
            ]
            yield {"role": role, "content": None, "tool_calls": calls}
        else:
            yield {"role": role, "content": parts[0]["content"]}


def langfuse(steps: list[Step]) -> Iterator[Record]:
    types = {"chat": "GENERATION", "execute_tool": "TOOL", "invoke_agent": "AGENT"}
    for step in steps:
        usage = dict(zip(("input", "output"), step.tokens, strict=True), total=sum(step.tokens))
        is_call = step.kind == "chat"
        yield {
            "id": step.id,
            "traceId": step.trace_id,
            "projectId": PROJECT,
            "parentObservationId": step.parent,
            "type": types[step.kind],
            "name": step.name,
            "environment": "production",
            "level": "DEFAULT",
            "statusMessage": None,
            "startTime": step.start.isoformat(),
            "endTime": step.end.isoformat(),
            "createdAt": step.end.isoformat(),
            "updatedAt": step.end.isoformat(),
            "latency": (step.end - step.start).total_seconds(),
            "input": step.input,
            "output": step.output,
            "metadata": {
                "resourceAttributes": {"service.name": "support"},
                "scope": {"name": "langfuse-sdk"},
            },
            "model": MODEL if is_call else None,
            "modelParameters": {"temperature": 0} if is_call else None,
            "usageDetails": usage if is_call else {},
            "costDetails": {},
        }


def langsmith(steps: list[Step]) -> Iterator[Record]:
    types = {"chat": "llm", "execute_tool": "tool", "invoke_agent": "chain"}
    ids = {step.id: str(uuid.UUID(step.trace_id[:16] + step.id)) for step in steps}
    order = {step.id: f"{step.start:%Y%m%dT%H%M%S%f}Z{ids[step.id]}" for step in steps}
    for step in steps:
        path = [*filter(None, [step.parent]), step.id]
        run = {
            "id": ids[step.id],
            "trace_id": ids[path[0]],
            "parent_run_id": ids.get(step.parent),
            "dotted_order": ".".join(order[member] for member in path),
            "session_id": PROJECT,
            "name": step.name,
            "run_type": types[step.kind],
            "start_time": step.start.isoformat(),
            "end_time": step.end.isoformat(),
            "status": "success",
            "error": None,
            "tags": [],
            "inputs": step.input or {},
            "outputs": {"output": step.output},
            "extra": {"metadata": {}, "runtime": {"sdk": "langsmith-py", "runtime": "python"}},
        }
        if step.kind == "chat":
            usage = dict(zip(("prompt_tokens", "completion_tokens"), step.tokens, strict=True))
            run["extra"]["metadata"] = {"ls_provider": "openai", "ls_model_name": MODEL}
            reply = {"choices": [{"index": 0, "message": step.output}], "usage": usage}
            run |= {"inputs": {"messages": step.input}, "outputs": reply, **usage}
        yield run


def atif(steps: list[Step]) -> Iterator[Record]:
    def turn(step: Step, **more: Any) -> Record:
        metrics = dict(zip(("prompt_tokens", "completion_tokens"), step.tokens, strict=True))
        said = {"model_name": MODEL, "message": step.output["content"] or "", "metrics": metrics}
        return {"source": "agent", "timestamp": step.end.isoformat(), **said, **more}

    plan, *tools, reply, root = steps
    pairs = list(zip((call["id"] for call in plan.output["tool_calls"]), tools, strict=True))
    calls = [{"tool_call_id": n, "function_name": t.name, "arguments": t.input} for n, t in pairs]
    results = [{"source_call_id": n, "content": tool.output} for n, tool in pairs]
    turns = [
        *(
            {
                "source": said["role"],
                "timestamp": root.start.isoformat(),
                "message": said["content"],
            }
            for said in plan.input
        ),
        turn(plan, tool_calls=calls, observation={"results": results}),
        turn(reply),
    ]
    yield {
        "schema_version": "ATIF-v1.7",
        "session_id": root.trace_id,
        "agent": {"name": "support", "version": "1.0", "model_name": MODEL}
        | {"tool_definitions": [_definition(tool.name) for tool in tools]},
        "steps": [{"step_id": number, **step} for number, step in enumerate(turns, 1)],
        "final_metrics": {
            "total_prompt_tokens": plan.tokens[0] + reply.tokens[0],
            "total_completion_tokens": plan.tokens[1] + reply.tokens[1],
            "total_steps": len(turns),
        },
    }


def _definition(tool: str) -> Record:
    query = {"type": "string", "description": "What to look for."}
    parameters = {"type": "object", "properties": {"q": query}, "required": ["q"]}
    function = {"name": tool, "description": f"Runs {tool}.", "parameters": parameters}
    return {"type": "function", "function": function}


FORMATS = {"langfuse": langfuse, "langsmith": langsmith, "atif": atif}


def write_export(name: str, path: Path, size: int) -> dict[str, int]:
    agent = Agent(0)
    before, between, after = (b"[", b",", b"]") if name == "langfuse" else (b"", b"\n", b"\n")
    with path.open("wb") as out:
        for number in count():
            for record in FORMATS[name]([Step(span) for span in agent.trace(number)]):
                text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
                out.write((between if out.tell() else before) + text.encode())
            if out.tell() >= size:
                break
        out.write(after)
    return agent.totals


if __name__ == "__main__":
    name, path, megabytes = sys.argv[1:]
    print(json.dumps(write_export(name, Path(path), int(float(megabytes) * 10**6))))
