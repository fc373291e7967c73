"""`forbidden_tools` and token limits never pass on a partial view of what the agent did."""

import asyncio
import base64
import functools
import inspect
import json
import queue
import struct
import sys
import threading
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import boto3
import openai
import pytest
import requests
from google import genai
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from ciagent import AgentResponse
from ciagent.agents.capture.hooks import install
from ciagent.agents.world.spec_tools import wrap_listed_tool
from ciagent.checks.layers import check_layers
from ciagent.core.spec.schema import Layers
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import Turn
from ciagent.models import Span as OwnSpan
from ciagent.models import Trace
from ciagent.world import world_tool
from tests.agents.conftest import ask, function_agent
from tests.agents.provider import model


@world_tool
def wipe(account, reason="none"):
    return "wiped"


@world_tool
async def audit_log(line):
    return None


def user(text):
    return [{"role": "user", "content": text}]


def offering(name):
    schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
    return {"tools": [{"type": "function", "function": {"name": name, "parameters": schema}}]}


def verdict(turn, name):
    outcomes = check_layers(Layers(path={"forbidden_tools": [name]}), turn)
    [status] = [outcome.status for outcome in outcomes if outcome.check == "forbidden_tools"]
    return status


def test_only_a_visible_tool_passes(provider, stored):
    install()
    chat = functools.partial(openai.OpenAI().chat.completions.create, model="gpt-4o")
    traced = tool("traced", description="Echo.")(lambda text: text)
    both = tool("wipe", description="Wipe.")(wipe)
    jobs, done = queue.Queue(), queue.Queue()

    def work():
        done.put(wipe(jobs.get()))
        done.put(traced.invoke(jobs.get()))

    def in_a_process():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(str).result()

    threading.Thread(target=work, daemon=True).start()

    def talk(*actions, returns="done", **options):
        def agent(question):
            chat(messages=user(question), **options)
            for action in actions:
                action()
            return returns

        return agent

    # name: (agent, the forbidden tool, the check's status, the tools in the trace)
    cases = {
        "wrapped, called": (talk(lambda: wipe(7)), "wipe", "fail", ["wipe"]),
        "wrapped, not called": (talk(), "wipe", "pass", []),
        "wrapped, nothing else captured": (str, "wipe", "pass", None),
        "wrapped, on a shared worker": (talk(lambda: jobs.put(7), done.get), "wipe", "warn", []),
        "traced, on a worker": (talk(lambda: jobs.put("x"), done.get), "traced", "warn", []),
        "wrapped, with another process": (talk(in_a_process), "wipe", "warn", []),
        "wrapped and traced": (talk(lambda: both.invoke({"account": 7})), "wipe", "fail", ["wipe"]),
        "plain code": (talk(), "erase", "warn", []),
        "plain code, nothing captured": (str, "erase", "error", None),
        "plain code beside a wrapped tool": (talk(lambda: wipe(7)), "erase", "warn", ["wipe"]),
        "traced, not called": (talk(), "traced", "pass", []),
        "offered, not requested": (
            talk(tools=offering("look")["tools"] + offering("erase")["tools"]),
            *("erase", "pass", ["look"]),
        ),
        "requested beside a wrapped tool": (
            talk(lambda: asyncio.run(audit_log("x")), **offering("erase")),
            *("erase", "fail", ["erase", "audit_log"]),
        ),
        "requested beside a traced tool": (
            talk(lambda: traced.invoke("x"), **offering("erase")),
            *("erase", "fail", ["traced"]),
        ),
        "requested and wrapped": (
            talk(lambda: wipe(7), **offering("wipe")),
            "wipe",
            "fail",
            ["wipe"],
        ),
        "own list": (talk(returns=AgentResponse(content="a", tool_calls=[])), "erase", "pass", []),
        "no own list": (talk(returns=AgentResponse(content="a")), "erase", "warn", []),
        "own trace": (talk(returns=Trace(spans=[OwnSpan(output_data="a")])), "erase", "pass", []),
        "own trace without steps": (
            talk(returns=Trace(metadata={"final_output": "a"})),
            *("erase", "warn", []),
        ),
        "own trace that leaves a call out": (
            talk(lambda: wipe(7), returns=Trace(spans=[OwnSpan(output_data="a")])),
            *("wipe", "fail", ["wipe"]),
        ),
    }
    turns = stored(**{name: ask(function_agent(case[0])) for name, case in cases.items()})
    found = {name: (verdict(turn, cases[name][1]), turn.tool_names) for name, turn in turns.items()}
    assert found == {name: case[2:] for name, case in cases.items()}
    [use] = turns["wrapped, called"].tools
    assert (use.arguments, use.result) == ({"account": 7}, "wiped")


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"llm.tools.0.tool.json_schema": json.dumps(offering("erase")["tools"][0])}, "pass"),
        ({"llm.request.functions.0.name": "erase"}, "pass"),
        ({"llm.request.functions.0.description": "Never use erase"}, "warn"),
        (None, "warn"),
    ],
)
def test_an_imported_trace_of_model_calls_shows_only_the_offered_tools(attributes, expected):
    call = Span(trace_id="t", span_id="s", kind=SpanKind.LLM, attributes=attributes)
    assert verdict(Turn("t", "q", "a", (), spans=(call,)), "erase") == expected


def aws_event(kind, payload):
    headers = b"".join(
        bytes([len(name)]) + name + b"\x07" + struct.pack("!H", len(value)) + value
        for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event"))
    )
    body = headers + json.dumps(payload).encode()
    message = struct.pack("!II", len(body) + 16, len(headers))
    message += struct.pack("!I", zlib.crc32(message)) + body
    return message + struct.pack("!I", zlib.crc32(message))


def other_providers(request):
    """Gemini and Bedrock, which both ask for the tool `erase` and use 1,000 + 50 tokens."""
    action = request.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
    call = {"functionCall": {"name": "erase", "args": {"id": 7}}}
    gemini = {
        "candidates": [{"content": {"role": "model", "parts": [call]}}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50},
    }
    use, usage = {"toolUseId": "1", "name": "erase"}, {"inputTokens": 1000, "outputTokens": 50}
    message = {"role": "assistant", "content": [{"toolUse": use | {"input": {"id": 7}}}]}
    block = {"contentBlockIndex": 0}
    converse_events = [
        aws_event("contentBlockStart", block | {"start": {"toolUse": use}}),
        aws_event("contentBlockDelta", block | {"delta": {"toolUse": {"input": '{"id"'}}}),
        aws_event("contentBlockDelta", block | {"delta": {"toolUse": {"input": ": 7}"}}}),
        aws_event("metadata", {"usage": usage}),
    ]
    tool_use = {"type": "tool_use", "id": "1", "name": "erase", "input": {"id": 7}}
    claude = {"content": [tool_use], "usage": {"input_tokens": 1000, "output_tokens": 50}}
    claude_events = [
        aws_event("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})
        for event in ({"message": claude}, {"content_block": tool_use}, {"usage": claude["usage"]})
    ]
    replies = {
        "generateContent": gemini,
        "streamGenerateContent": [gemini],
        "converse": {"output": {"message": message}, "usage": usage},
        "converse-stream": b"".join(converse_events),
        "invoke": claude,
        "invoke-with-response-stream": b"".join(claude_events),
    }
    return (200, replies[action]) if action in replies else model(request)


def test_calls_through_aiohttp_and_botocore_count_beside_another_call(
    provider, stored, monkeypatch
):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    provider.respond, provider.compresses = other_providers, False
    chat = functools.partial(openai.OpenAI().chat.completions.create, model="gpt-4o")
    keys = {"aws_access_key_id": "fake", "aws_secret_access_key": "fake"}
    bedrock = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=provider.url, **keys)
    converse = {"modelId": "amazon.nova-lite-v1:0", "messages": [{"role": "user", "content": []}]}
    invoke = {"modelId": "anthropic.claude-v2", "body": json.dumps({"messages": user("q")})}

    async def gemini(streams):
        options = {"base_url": provider.url}
        async with genai.Client(api_key="fake", http_options=options).aio as client:
            request = {"model": "gemini-2.5-flash", "contents": "q"}
            if streams:
                return [
                    each async for each in await client.models.generate_content_stream(**request)
                ]
            return await client.models.generate_content(**request)

    graph = StateGraph(MessagesState).add_node("ask", lambda _: bedrock.converse(**converse) and {})
    app = graph.add_edge(START, "ask").compile()
    url = f"{provider.url}/v1/models/gemini-2.5-flash:generateContent"
    calls = {
        "gemini": lambda: asyncio.run(gemini(False)),
        "gemini stream": lambda: asyncio.run(gemini(True)),
        "converse in a graph": lambda: app.invoke({"messages": []}),
        "converse stream": lambda: list(bedrock.converse_stream(**converse)["stream"]),
        "invoke": lambda: bedrock.invoke_model(**invoke)["body"].read(),
        "invoke stream": lambda: list(bedrock.invoke_model_with_response_stream(**invoke)["body"]),
        "requests": lambda: requests.post(url, json={"contents": []}).json(),
    }
    agent = function_agent(lambda name: chat(messages=user(name)) and calls[name]() and "done")
    replies = {name: ask(agent, name) for name in calls}
    assert [reply.fault for reply in replies.values() if reply.fault] == []
    for name, turn in stored(**replies).items():
        assert [(use.name, use.arguments) for use in turn.tools] == [("erase", {"id": 7})], name
        assert (turn.llm_calls, turn.total_tokens, verdict(turn, "erase")) == (2, 1170, "fail"), (
            name
        )


LISTED = '''
import functools
from langchain_core.tools import tool
from ciagent.world import world_tool

def plain(a, b=2, *, c=3):
    return a + b + c

def make(step):
    def closure(a):
        return a + step
    return closure

closure = make(5)

async def later(a):
    return a

def pieces(a):
    yield a

@functools.lru_cache
def cached(a):
    return a

@tool("renamed")
def decorated(a: int):
    """Echo."""
    return a

@world_tool
def marked(a):
    return a

class Desk:
    def method(self, a):
        return a

BEFORE = [plain, closure, cached, marked, Desk().method]
'''


def test_a_listed_tool_is_recorded_once_through_every_reference_to_it(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("listed_tools.py").write_text(LISTED)
    names = ["plain", "closure", "cached", "marked", "Desk.method", "later", "pieces", "decorated"]
    for name in names * 2:
        wrap_listed_tool(f"listed_tools:{name}", [Path()])
    tools = sys.modules.pop("listed_tools")

    def agent(question):
        results = [function(1) for function in tools.BEFORE]
        results += [asyncio.run(tools.later(1)), [*tools.pieces(1)], tools.decorated.func(1)]
        return json.dumps(results)

    reply = ask(function_agent(agent))
    results = [6, 6, 1, 1, 1, 1, [1], 1]
    assert json.loads(reply.answer) == [span.output for span in reply.spans] == results
    assert [span.tool_name for span in reply.spans] == [
        *names[:4],
        "method",
        *names[5:7],
        "renamed",
    ]
    assert all(span.input == {"a": 1} for span in reply.spans)
    assert str(inspect.signature(tools.plain)) == "(a, b=2, *, c=3)"
    assert inspect.iscoroutinefunction(tools.later)
