"""Functions and classes as agents, and finding them from a spec."""

import asyncio
import contextvars
import json
import sys
import threading
import time
from pathlib import Path

import pytest

from ciagent import CiagentError
from ciagent.agents.arksim import agent_from_config
from ciagent.agents.lookup import open_agent
from ciagent.core.spec.load import load_spec_file
from ciagent.models import Trace
from tests.agents.conftest import ask, ask_at_once, converse, function_agent

SOURCE = """
from ciagent import AgentResponse, BaseAgent, ToolCall

closed = []

def answer(query):
    return "query " + query

async def respond(messages):
    return "messages " + " ".join(message["content"] for message in messages)

def two(a, b): ...

class Chat(BaseAgent):
    def __init__(self, model="small"):
        self.model, self.turns = model, 0

    def chat(self, message, conversation_history):
        self.turns += 1
        return f"{self.model} {self.turns} {[m['role'] for m in conversation_history]} {message}"

class Ark(BaseAgent):
    async def get_chat_id(self):
        return self.agent_config.agent_name + "-7"

    async def execute(self, user_query, **kwargs):
        calls = [ToolCall(id="1", name="kb", arguments={"q": "x"}, result="30 days")]
        return AgentResponse(content=repr(kwargs), tool_calls=calls if user_query == "kb" else [])

    async def close(self):
        closed.append(self)

class Mute: ...
"""


@pytest.fixture(autouse=True)
def _forget_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("shop", None)


def opened(conversations=False, source=SOURCE, folder="project", **keys):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "shop.py").write_text(source)
    spec = Path(folder, "spec.yaml")
    spec.write_text(json.dumps({"agent": "shop", "queries": [{"query": "q"}], **keys}))
    return open_agent(load_spec_file(spec), conversations=conversations)


def test_the_adapter_that_fits_is_chosen():
    both = {"adapter": "shop:answer", "conversation_adapter": "./shop.py:respond"}
    assert ask(opened(**both)).answer == "query q"
    assert ask(opened(True, **both), system="Be brief.").answer == "messages Be brief. q"
    assert ask(opened(conversation_adapter="shop:respond")).answer == "messages q"
    namesake = opened(source="answer = str.upper", folder="other", adapter="shop:answer")
    assert ask(namesake).answer == "Q"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "spec.yaml: the spec names no agent"),
        ({"adapter": "shop:answer", "conversations": True}, "cannot hold a conversation"),
        ({"adapter": "shop"}, "Write module:function"),
        ({"adapter": "shop:anser"}, "Did you mean 'answer'"),
        ({"adapter": "nowhere/shop.py:answer"}, "no Python file"),
        ({"adapter": "shop:two"}, "not a function of one argument"),
        ({"adapter": "shop:closed"}, "not a function of one argument"),
        ({"adapter": "shop:Mute"}, "shop.py: Mute has no method that takes a message"),
        ({"adapter": "shop:a", "source": "\nexit(3)"}, "shop.py:2: importing it raised SystemExit"),
        ({"adapter": "shop:a", "source": "\n\ndef a("}, "shop.py:3: importing it raised Syntax"),
        ({"adapter": "shop:a", "source": "import arksim"}, "from ciagent import BaseAgent"),
    ],
)
def test_an_agent_that_cannot_be_called_is_refused_at_once(keys, said):
    with pytest.raises(CiagentError) as refusal:
        opened(**keys)
    assert said in str(refusal.value)


def test_a_class_has_an_instance_for_each_conversation():
    agent = opened(True, adapter="shop:Chat")
    for _ in range(2):
        assert [reply.answer for reply in asyncio.run(converse(agent, "a", "b", system="s"))] == [
            "small 1 ['system'] a",
            "small 2 ['system', 'user', 'assistant'] b",
        ]


def test_an_arksim_class_needs_only_other_imports(stored):
    Path("shop.py").write_text(SOURCE)
    custom = {"module_path": "./shop.py"}
    config = {"agent_type": "custom", "agent_name": "kettle", "custom_config": custom}
    with pytest.raises(CiagentError, match=r"several agents \(Chat, Ark\)"):
        agent_from_config(config, Path())
    custom["class_name"] = "Ark"
    first, second = asyncio.run(converse(agent_from_config(config, Path()), "kb", "thanks"))
    assert second.answer == "{'metadata': {'chat_id': 'kettle-7', 'turn_id': 1}}"
    assert len(sys.modules["shop"].closed) == 1
    turns = stored(first=first, second=second)
    [use] = turns["first"].tools
    assert (use.name, use.arguments, use.result) == ("kb", {"q": "x"}, "30 days")
    assert turns["second"].tools == ()


def raising(error, *, is_async):
    def agent(question):
        raise error

    async def async_agent(question):
        agent(question)

    return async_agent if is_async else agent


@pytest.mark.parametrize("is_async", [False, True])
def test_whatever_an_agent_raises_is_a_fault(is_async, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "abcd1234abcd")
    for error, kind, said in [
        (SystemExit(503), "crash", "SystemExit: 503"),
        (KeyboardInterrupt(), "crash", "KeyboardInterrupt"),
        (asyncio.CancelledError(), "crash", "CancelledError"),
        (StopIteration(), "crash", "StopIteration"),
        (ValueError("key abcd1234abcd \ud83d"), "crash", "ValueError: key [hidden] \ufffd"),
        (TimeoutError(), "timeout", "TimeoutError"),
        (ExceptionGroup("tasks", [ConnectionResetError()]), "outage", "ConnectionResetError"),
    ]:
        fault = ask(function_agent(raising(error, is_async=is_async))).fault
        assert (fault.kind, said in fault.message) == (kind, True), fault
        assert "test_python.py:" in fault.message


@pytest.mark.parametrize(
    ("result", "said"),
    [(None, "None"), ({"a": 1}, "dict"), ((c for c in "ab"), "generator"), (Trace(), "no answer")],
)
def test_what_is_not_an_answer_is_not_graded(result, said):
    reply = ask(function_agent(lambda _: result))
    assert (reply.answer, reply.fault.kind) == (None, "crash")
    assert said in reply.fault.message


def test_calls_see_the_callers_context_and_async_ones_share_a_loop():
    world, loops = contextvars.ContextVar("world"), set()

    async def agent(question):
        loops.add(asyncio.get_running_loop())
        return world.get()

    world.set("frozen")
    assert ask(function_agent(lambda _: world.get())).answer == "frozen"
    for _ in range(2):
        assert {reply.answer for reply in ask_at_once(function_agent(agent), "ab")} == {"frozen"}
    assert len(loops) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_hung_call_holds_up_nothing(is_async):
    released, calls = threading.Event(), []

    def agent(question):
        calls.append(question)
        if question == "hang":
            released.wait()
        return question

    async def blocks_its_loop(question):
        return agent(question)

    hanging = function_agent(blocks_its_loop if is_async else agent, patience_s=0.05)
    try:
        with pytest.raises(TimeoutError):
            ask(hanging, "hang", deadline_s=0.3)
        assert ask(hanging, "next").answer == "next"
    finally:
        released.set()
    time.sleep(0.05)  # the first loop now comes upon the call that it was too late for
    assert calls == ["hang", "next"]
