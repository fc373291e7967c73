"""Automatic capture, through the real SDKs and a model on loopback."""

import asyncio
import json
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import openai
import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

import ciagent
from ciagent.core.outcome import FaultKind
from ciagent.core.upstream import models
from tests.agents.conftest import ask, ask_at_once, function_agent
from tests.agents.provider import KEY, model

SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}}
FUNCTION = {"name": "lookup", "parameters": SCHEMA}
CHAT = {"model": "gpt-4o", "tools": [{"type": "function", "function": FUNCTION}]}
RESPONSES = {"model": "gpt-4o", "tools": [{"type": "function", **FUNCTION}]}
CLAUDE = {
    "model": "claude-haiku-4-5",
    "max_tokens": 50,
    "tools": [{"name": "lookup", "input_schema": SCHEMA}],
}
USAGE = {"stream_options": {"include_usage": True}}


def user(text):
    return [{"role": "user", "content": text}]


def prompts(api, question):
    """The two prompts of an agent that looks the question up."""
    result, call = f"About {question}", {"name": "lookup", "arguments": "{}"}
    if api is CHAT:
        calls = [{"id": "call_1", "type": "function", "function": call}]
        more = [{"role": "assistant", "tool_calls": calls}]
        more += [{"role": "tool", "tool_call_id": "call_1", "content": result}]
    elif api is RESPONSES:
        more = [{"type": "function_call", "call_id": "call_1", **call}]
        more += [{"type": "function_call_output", "call_id": "call_1", "output": result}]
    else:
        more = user([{"type": "tool_result", "tool_use_id": "call_1", "content": result}])
    key = "input" if api is RESPONSES else "messages"
    return [api | {key: user(question)}, api | {key: user(question) + more}]


def sync_agent(api, call):
    return lambda question: [call(prompt) for prompt in prompts(api, question)] and "done"


def async_agent(api, call):
    async def agent(question):
        for prompt in prompts(api, question):
            result = await call(prompt)
            if hasattr(result, "__aiter__"):
                _ = [event async for event in result]
        return "done"

    return agent


def drained(manager):
    with manager as stream:
        return list(stream)


async def drained_async(manager):
    async with manager as stream:
        return [event async for event in stream]


@tool
def lookup(topic: str) -> str:
    """Look a topic up."""
    return f"About {topic}"


def graph():
    chat = ChatOpenAI(model="gpt-4o", stream_usage=True).bind_tools([lookup])
    builder = StateGraph(MessagesState)
    builder.add_node("think", lambda state: {"messages": [chat.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([lookup]))
    builder.add_edge(START, "think").add_edge("tools", "think")
    return builder.add_conditional_edges("think", tools_condition).compile()


@pytest.mark.slow
def test_every_way_to_call_a_model_is_seen_once_and_by_its_own_attempt(provider, stored):
    gpt, gpt_async = openai.OpenAI(), openai.AsyncOpenAI()
    claude, claude_async = anthropic.Anthropic(), anthropic.AsyncAnthropic()
    chat, chat_async, app = gpt.chat.completions, gpt_async.chat.completions, graph()
    pool = ThreadPoolExecutor(2)
    plain = sync_agent(CHAT, lambda p: chat.create(**p))

    def in_a_thread(question):
        answers = queue.Queue()
        threading.Thread(target=lambda: answers.put(plain(question))).start()
        return answers.get()

    async def graph_async(question):
        return (await app.ainvoke({"messages": user(question)}))["messages"][-1].content

    def streamed_graph(question):
        return list(app.stream({"messages": user(question)}, stream_mode="messages")) and "done"

    def in_a_context(question):
        with ciagent.TraceContext("shop", question) as context:
            plain(question)
            return context.trace

    def attached(question):
        with ciagent.langgraph_trace("shop") as context:
            context.attach(app.invoke({"messages": user(question)}))
        return context.trace

    agents = {
        "chat": plain,
        "chat_stream": sync_agent(CHAT, lambda p: list(chat.create(**p, **USAGE, stream=True))),
        "chat_raw": sync_agent(CHAT, lambda p: chat.with_raw_response.create(**p).parse()),
        "chat_async": async_agent(CHAT, lambda p: chat_async.create(**p)),
        "chat_both": async_agent(CHAT, lambda p: chat_async.create(**p, **USAGE, stream=True)),
        "responses": sync_agent(RESPONSES, lambda p: gpt.responses.create(**p)),
        "responses_stream": sync_agent(RESPONSES, lambda p: drained(gpt.responses.stream(**p))),
        "responses_async": async_agent(RESPONSES, lambda p: gpt_async.responses.create(**p)),
        "claude": sync_agent(CLAUDE, lambda p: claude.messages.create(**p)),
        "claude_stream": sync_agent(CLAUDE, lambda p: drained(claude.messages.stream(**p))),
        "claude_async": async_agent(CLAUDE, lambda p: claude_async.messages.create(**p)),
        "claude_both": async_agent(
            CLAUDE, lambda p: drained_async(claude_async.messages.stream(**p))
        ),
        "pool": lambda question: pool.submit(plain, question).result(),
        "thread": in_a_thread,
        "to_thread": lambda question: asyncio.to_thread(plain, question),
        "graph": lambda question: app.invoke({"messages": user(question)})["messages"][-1].content,
        "graph_async": graph_async,
        "graph_stream": streamed_graph,
        "context": in_a_context,
        "attached": attached,
    }
    names = [f"{name} {copy}" for name in agents for copy in (1, 2)]
    replies = ask_at_once(function_agent(lambda name: agents[name.split()[0]](name)), names)
    assert [reply.fault for reply in replies if reply.fault] == []
    turns = stored(**dict(zip(names, replies, strict=True)))
    for name, turn in turns.items():
        used = [(use.name, use.arguments, use.result) for use in turn.tools]
        assert used == [("lookup", {"topic": name}, f"About {name}")], name
        assert (turn.llm_calls, turn.input_tokens, turn.output_tokens) == (2, 200, 40), name
        assert turn.cost_usd > 0, name
    assert [span.name for span in turns["graph 1"].spans] == [
        *("LangGraph", "think", "ChatOpenAI", "tools", "lookup", "think", "ChatOpenAI")
    ]
    assert turns["context 1"].answer == "About context 1"
    assert turns["attached 1"].answer == "About attached 1"
    assert not any("traceparent" in headers for _, headers, _ in provider.requests)


def test_the_fixture_shows_the_calls_so_far(provider, ciagent_trace):
    chat = openai.OpenAI().chat.completions
    assert isinstance(ciagent_trace, models.Trace)
    assert (ciagent_trace.total_llm_calls, ciagent_trace.called("lookup")) == (0, False)
    for number, prompt in enumerate(prompts(CHAT, "returns"), 1):
        chat.create(**prompt)
        assert (ciagent_trace.total_llm_calls, ciagent_trace.loop_count("lookup")) == (number, 1)
    assert ciagent_trace.spans[0].output_data == "About returns"


def test_what_was_not_seen_stays_unknown(provider, stored):
    chat = openai.OpenAI().chat.completions

    class Parsed(BaseModel):
        days: int

    class GoldenWriter(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Returns take 30 days.", metadata={"source": "returns.md"})]

    def plumbing(question):
        with trace.get_tracer("db").start_as_current_span("SELECT"):
            return "done"

    def parse(question):
        said = chat.parse(model="gpt-4o", messages=user('{"days": 30}'), response_format=Parsed)
        return str(said.choices[0].message.parsed.days)

    def own_record(question):
        chat.create(model="gpt-4o", messages=user(question))
        calls = [models.ToolCall(tool_name="own")]
        return models.Trace(spans=[models.Span(tool_calls=calls, output_data="done")])

    def rag(question):
        return (
            FakeListChatModel(responses=["30"]).invoke(str(GoldenWriter().invoke(question))).content
        )

    no_usage = sync_agent(CHAT, lambda p: list(chat.create(**p, stream=True)))
    agents = {f.__name__: f for f in (plumbing, parse, own_record, rag)} | {"no_usage": no_usage}
    turns = stored(**{name: ask(function_agent(agent)) for name, agent in agents.items()})
    assert {name: (t.tool_names, t.llm_calls, t.total_tokens) for name, t in turns.items()} == {
        "plumbing": (None, None, None),
        "parse": ([], 1, 120),
        "own_record": (["own"], 1, 120),
        "rag": ([], 1, None),
        "no_usage": (["lookup"], 2, None),
    }
    assert turns["rag"].context == "Returns take 30 days."


def test_a_worker_that_serves_many_attempts_is_charged_to_none(provider):
    chat, jobs, workers = openai.OpenAI().chat.completions, queue.Queue(), []
    both_done, starting = threading.Barrier(2), threading.Lock()

    def serve():
        for question, done in iter(jobs.get, None):
            chat.create(model="gpt-4o", messages=user(question))
            done.set()

    def agent(question):
        with starting:
            if not workers:
                workers.append(threading.Thread(target=serve, daemon=True))
                workers[0].start()
        jobs.put((question, done := threading.Event()))
        done.wait(), both_done.wait()
        return "done"

    replies = ask_at_once(function_agent(agent), ["a", "b"])
    jobs.put(None)
    assert [(reply.answer, reply.spans) for reply in replies] == [("done", [])] * 2


def test_a_tool_in_a_task_left_running_makes_tool_use_unknown(provider):
    chat, tasks = openai.AsyncOpenAI().chat.completions, []

    async def background(done):
        await lookup.ainvoke({"topic": "refund"})
        done.set()
        await asyncio.sleep(3600)

    async def agent(question):
        await chat.create(model="gpt-4o", messages=user(question))
        tasks.append(asyncio.create_task(background(done := asyncio.Event())))
        await done.wait()
        return "done"

    reply = ask(function_agent(agent))
    tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
    assert (reply.answer, reply.spans) == ("done", [])


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "auth"), (429, "rate-limit"), (503, "outage"), (400, "crash")]
)
def test_a_refusal_is_named_and_comes_with_the_calls_before_it(provider, status, kind):
    refusal = (status, {"error": {"message": f"No, {KEY}"}}, ("retry-after-ms", "1"))
    provider.respond = lambda request: refusal if len(provider.requests) > 1 else model(request)
    chat = openai.OpenAI().chat.completions

    def agent(question):
        try:
            return sync_agent(CHAT, lambda p: chat.create(**p))(question)
        except openai.APIError as error:
            raise RuntimeError("the model failed") from error

    reply = ask(function_agent(agent))
    assert (reply.fault.kind, reply.fault.provider) == (FaultKind(kind), "openai")
    assert "test_capture.py:" in reply.fault.message
    assert [span.error for span in reply.spans] == [None, f"HTTP {status}: No, [hidden]"]
    assert KEY not in repr(reply)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [sampling.ALWAYS_ON, sampling.ALWAYS_OFF, None])
def test_the_users_tracing_is_read_and_left_as_it_was(provider, stored, sampler):
    exporter, tracer = InMemorySpanExporter(), trace.get_tracer("shop")
    if sampler:
        own = TracerProvider(sampler)
        own.add_span_processor(SimpleSpanProcessor(exporter))
        tracer = own.get_tracer("shop")
    chat = openai.OpenAI().chat.completions
    totals = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 200}

    def call(question):
        with tracer.start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
            chat.create(model="gpt-4o", messages=user(question))

    @tracer.start_as_current_span("agent", attributes=totals)
    def agent(question):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(call, question).result()
        chat.create(model="gpt-4o", messages=user(question))
        with tracer.start_as_current_span("execute_tool refund") as span:
            span.set_attribute("gen_ai.operation.name", "execute_tool")
            span.set_attribute("gen_ai.tool.call.arguments", json.dumps({"order": question}))
        return "done"

    def exported():
        spans = exporter.get_finished_spans()
        exporter.clear()
        return [(span.name, span.parent is None, dict(span.attributes)) for span in spans]

    agent("7")
    alone, reply = exported(), ask(function_agent(agent), "7")
    assert exported() == alone
    assert len(alone) == (3 if sampler is sampling.ALWAYS_ON else 0)
    turn = stored(turn=reply)["turn"]
    assert [(use.name, use.arguments) for use in turn.tools] == [("refund", {"order": "7"})]
    assert (turn.llm_calls, turn.input_tokens) == (2, 200)
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


LAZY = """
import sys
import asyncio
from ciagent.agents.adapters import FunctionAdapter
from ciagent.agents.local import LocalAgent
from ciagent.agents.base import Message

def ask(agent):
    async def one():
        async with LocalAgent(FunctionAdapter(agent)).conversation("c", 1) as respond:
            return await respond([Message("user", "q")])
    return asyncio.run(one())

assert ask(str).answer == "q"
assert not {"httpx", "httpx2", "opentelemetry", "langchain_core", "pandas"} & sys.modules.keys()

def agent(question):
    import os, httpx
    from langchain_core.tools import tool
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    tracer = trace.get_tracer("shop")
    tracer.start_span("before", attributes={"gen_ai.tool.name": "before"}).end()
    trace.set_tracer_provider(own := TracerProvider())
    assert trace.get_tracer_provider() is own
    tracer.start_span("after", attributes={"gen_ai.tool.name": "after"}).end()
    tool("echo", description="Echo.")(lambda text: text).invoke("hello")
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}
    return httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).text

reply = ask(agent)
print(reply.fault, *(span.name for span in reply.spans))
"""


@pytest.mark.slow
def test_nothing_is_imported_for_the_agent_and_what_it_imports_late_is_seen(provider):
    Path("lazy.py").write_text(LAZY)
    run = subprocess.run([sys.executable, "lazy.py"], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("None before after echo gpt-4o\n", "")
