"""Agents behind HTTP and A2A, and the receiver of their spans, on loopback."""

import asyncio
import gzip
import json
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils.errors import InvalidParamsError
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from starlette.applications import Starlette

from ciagent import CiagentError
from ciagent.agents.arksim import agent_from_config
from ciagent.agents.capture.bodies import read_body
from ciagent.agents.payloads import model_call
from tests.agents.conftest import ask, ask_at_once, converse
from tests.agents.provider import serving

TOKEN = "t0k3n-for-the-shop"


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.setenv("SHOP_AUTH", TOKEN)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def remote(url, kind="chat_completions", receiver=None, **api):
    api = {"endpoint": url, "headers": {"Authorization": "Bearer ${SHOP_AUTH}"}, **api}
    config = {"agent_name": "shop", "agent_type": kind, "api_config": api}
    return agent_from_config(config, Path(), receiver)


def openai_reply(content, **message):
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return {"choices": [{"message": {"content": content, **message}}], "usage": usage}


def asked(request):
    return request.body["messages"][-1]["content"]


@contextmanager
def own_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held, held.getsockname()[1]


def test_every_shape_of_reply_gives_answer_tools_and_usage(stored):
    call = {"id": "1", "function": {"name": "kb", "arguments": '{"q": 1}'}}
    replies = {
        "openai": openai_reply("30 days", tool_calls=[call]),
        "anthropic": {
            "content": [
                {"type": "tool_use", "id": "1", "name": "kb", "input": {"q": 1}},
                {"type": "text", "text": "30 days"},
            ],
            "usage": {"input_tokens": 10, "output_tokens": 2},
        },
        "gemini": {
            "candidates": [
                {
                    "content": {
                        "parts": [
                            {"functionCall": {"name": "kb", "args": {"q": 1}}},
                            {"text": "30 days"},
                        ]
                    }
                }
            ],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2},
        },
        "streamed": [
            {"choices": [{"delta": {"content": "30 ", "tool_calls": [call]}}]},
            {"choices": [{"delta": {"content": "days"}}], "usage": openai_reply("")["usage"]},
        ],
        "silent": openai_reply("30 days"),
        "none": openai_reply("30 days", tool_calls=[]),
    }
    with serving(lambda request: (200, replies[asked(request)])) as server:
        got = dict(zip(replies, ask_at_once(remote(server.url), replies), strict=True))
        got["promised"] = ask(remote(server.url, reports_tools=True), "silent")
        _, got["later"] = asyncio.run(converse(remote(server.url), "openai", "silent"))
    for name, turn in stored(**got).items():
        tools = turn.tools and tuple((use.name, use.arguments) for use in turn.tools)
        others = {"silent": None, "none": (), "promised": (), "later": ()}
        assert tools == others.get(name, (("kb", {"q": 1}),)), name
        assert (turn.answer, turn.total_tokens, turn.llm_calls) == ("30 days", 12, None), name


def test_the_request_holds_the_conversation_and_nothing_else():
    first = {"role": "system", "content": "Sell."}
    body = {"model": "m", "messages": [first], "enable_metadata": True}
    with serving(lambda request: (200, openai_reply(f"You sent {TOKEN}"))) as server:
        replies = asyncio.run(converse(remote(server.url, body=body), "${SHOP_AUTH}", "b"))
    assert replies[0].answer == "You sent [hidden $SHOP_AUTH]"
    _, headers, sent = server.requests[-1]
    assert (headers["Authorization"], headers["traceparent"]) == (f"Bearer {TOKEN}", None)
    said = [message["content"] for message in sent.pop("messages")]
    assert said == ["Sell.", "${SHOP_AUTH}", replies[0].answer, "b"]
    assert sent == {"model": "m", "metadata": {"chat_id": "c1", "turn_id": 1}}


def test_a_bad_reply_is_a_fault_that_shows_no_value():
    with serving(lambda _: (200, openai_reply("Hi"))) as elsewhere:
        cases = {
            "answered 401: Bad [hidden $SHOP_AUTH]": ("auth", 401, {"error": f"Bad {TOKEN}"}),
            "answered 429": ("rate-limit", 429, b""),
            "answered 502: <html>": ("outage", 502, b"<html>"),
            "not followed": ("crash", 307, b"", ("Location", elsewhere.url)),
            "sent no answer": ("crash", 200, b"<html>"),
            "Gemini's shape": ("crash", 200, openai_reply(None)),
            "an error: Busy": ("crash", 200, {"error": {"message": "Busy"}}),
            "more than 16 MB": ("crash", 200, b" " * 17 * 2**20),
        }
        with serving(lambda request: cases[asked(request)][1:]) as server:
            replies = ask_at_once(remote(server.url + "/${SHOP_AUTH}"), cases)
    assert elsewhere.requests == []
    for (said, (kind, *_)), reply in zip(cases.items(), replies, strict=True):
        assert (reply.fault.kind, said in reply.fault.message) == (kind, True), reply
        assert TOKEN not in repr(reply)
    with own_port() as (_, port):
        for kind in ("chat_completions", "a2a"):
            fault = ask(remote(f"http://127.0.0.1:{port}/${{SHOP_AUTH}}", kind)).fault
            assert (fault.kind, TOKEN in fault.message) == ("outage", False)


def test_bad_settings_are_refused_before_any_call(monkeypatch):
    monkeypatch.setenv("TWO_LINES", "a\nb")
    with serving(None) as server:
        for said, given_as in {
            "Set MISSING in the environment": {"headers": {"X": "${MISSING}"}},
            "one line of ASCII": {"headers": {"X": "${TWO_LINES}"}},
            "not a web address": {"url": "shop/chat"},
            "Did you mean 'a2a'": {"kind": "A2A"},
            "trace_receiver.host": {"receiver": {"enabled": True, "host": "shop.invalid"}},
            "cannot listen": {"receiver": {"enabled": True, "port": server.server_port}},
        }.items():
            with pytest.raises(CiagentError, match=said):
                remote(**{"url": server.url} | given_as)
    assert server.requests == []


def test_exported_spans_reach_the_turn_that_caused_them(stored):
    with own_port() as (_, port):
        url = f"http://127.0.0.1:{port}/v1/traces"
    provider = TracerProvider()
    exporter = OTLPSpanExporter(url, compression=Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=50))
    tracer = provider.get_tracer("shop")

    def respond(request):
        parent = request.headers["traceparent"]
        if asked(request) == "json":
            _, trace_id, parent_id, _ = parent.split("-")
            span = {"traceId": trace_id, "spanId": "ab" * 8, "parentSpanId": parent_id, "name": "t"}
            span["attributes"] = [{"key": "gen_ai.tool.name", "value": {"stringValue": "json"}}]
            body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
            httpx2.post(url, content=iter([body]), headers={"Content-Type": "application/json"})
        else:
            with tracer.start_as_current_span("POST", extract({"traceparent": parent})):
                if asked(request) != "plumbing":
                    tracer.start_span("t", attributes={"gen_ai.tool.name": asked(request)}).end()
        also_told = [{"name": "told", "result": "yes"}] if asked(request) == "told" else None
        return 200, openai_reply("Done", tool_calls=also_told)

    names = ["a", "b", "c", "json", "told", "plumbing"]
    with serving(respond) as server:
        agent = remote(server.url, receiver={"enabled": True, "port": port, "wait_timeout": 20})
        for content, kind, status in [
            (b"\xff", "application/x-protobuf", 400),
            (b"{}", "text/plain", 415),
            (b" " * 33 * 2**20, "application/json", 413),
        ]:
            headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
            refusal = httpx2.post(url, content=gzip.compress(content, 1), headers=headers)
            assert refusal.status_code == status
        turns = stored(**dict(zip(names, ask_at_once(agent, names), strict=True)))
    provider.shutdown()
    assert turns.pop("plumbing").tools is None
    assert {name: turn.tool_names for name, turn in turns.items()} == {n: [n] for n in names[:-1]}


class Shop(AgentExecutor):
    def __init__(self):
        self.heard = {}

    async def execute(self, context, queue):
        said = context.get_user_input()
        heard = self.heard.setdefault(context.context_id, [])
        heard.append(said)
        if said.startswith("hello"):
            return await queue.enqueue_event(helpers.new_text_message(" ".join(heard)))
        task = context.current_task or helpers.new_task_from_user_message(context.message)
        if not context.current_task:
            await queue.enqueue_event(task)
        updater = TaskUpdater(queue, task.id, task.context_id)
        if said == "refund":
            return await updater.requires_input(helpers.new_text_message("Which order?"))
        if not context.current_task:
            return await updater.failed(helpers.new_text_message("No refund was asked for"))
        calls = {"tool_calls": [{"name": "refund", "arguments": {"order": int(said)}}]}
        await updater.add_artifact([types.Part(text="Refunded"), helpers.new_data_part(calls)])
        return await updater.complete()

    async def cancel(self, context, queue):
        pass


class OwnIdsOnly(DefaultRequestHandler):
    """Refuses a context id that it did not create."""

    async def on_message_send(self, params, context):
        if not params.message.context_id:
            params.message.context_id = f"own-{params.message.message_id}"
        elif not params.message.context_id.startswith("own-"):
            raise InvalidParamsError("unknown contextId")
        reply = await super().on_message_send(params, context)
        reply.context_id = params.message.context_id
        return reply


@pytest.mark.slow
@pytest.mark.parametrize("handler_type", [DefaultRequestHandler, OwnIdsOnly])
def test_a2a_keeps_each_conversations_context_and_task(stored, handler_type):
    with own_port() as (listener, port), serving(None) as elsewhere:
        interface = types.AgentInterface(
            url=f"{elsewhere.url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
        )
        card = types.AgentCard(name="shop", supported_interfaces=[interface])
        handler = handler_type(Shop(), InMemoryTaskStore(), card)
        app = Starlette(
            routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc")
        )

        async def guarded(scope, receive, send):
            if (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]:
                return await app(scope, receive, send)
            await send({"type": "http.response.start", "status": 403})
            return await send({"type": "http.response.body"})

        server = uvicorn.Server(uvicorn.Config(guarded, lifespan="off", log_config=None, ws="none"))
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{port}"
        try:
            agent = remote(url, "a2a")
            first = asyncio.run(converse(agent, "hello1", "refund", "7", "hello2"))
            second = asyncio.run(converse(agent, "hello3", "8"))
            refused = ask(remote(url, "a2a", headers={}))
        finally:
            server.should_exit = True
            thread.join()
    assert [reply.answer for reply in (*first, second[0])] == [
        *("hello1", "Which order?", "Refunded", "hello1 refund 7 hello2", "hello3")
    ]
    assert "failed: No refund was asked for" in second[1].fault.message
    assert (refused.fault.kind, elsewhere.requests) == ("auth", [])
    [use] = stored(refund=first[2])["refund"].tools
    assert (use.name, json.dumps(use.arguments)) == ("refund", '{"order": 7}')


KEYS = "choices delta message content tool_calls function usage response candidates index text"
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=30)
@given(st.lists(DOCUMENTS, max_size=3), st.integers(0, 200))
def test_no_reply_breaks_the_reader(events, cut):
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    for body in (stream, stream[:cut], *(json.dumps(event).encode() for event in events)):
        span = model_call("1", {}, read_body(body))
        assert span.input_tokens is None
