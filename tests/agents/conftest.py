import asyncio

import msgspec
import pytest

from ciagent.agents.adapters import FunctionAdapter
from ciagent.agents.base import AgentReply, Message
from ciagent.agents.local import LocalAgent
from ciagent.core.trace import TRACED_TOOLS, Span, SpanKind
from ciagent.ingest.pipeline import store_records
from ciagent.store import Store
from ciagent.store.turns import read_turns
from tests.agents.provider import KEY, model, serving


def function_agent(function, **options):
    return LocalAgent(FunctionAdapter(function, **options))


async def converse(agent, *turns, system=None, deadline_s=30):
    """The replies to one conversation, as they come back from a journal."""
    messages = [Message("system", system)] if system else []
    replies = []
    async with agent.conversation("c1", 1) as respond:
        for turn in turns:
            messages.append(Message("user", turn))
            reply = await asyncio.wait_for(respond(tuple(messages)), deadline_s)
            replies.append(msgspec.json.decode(msgspec.json.encode(reply), type=AgentReply))
            assert replies[-1] == reply
            messages.append(Message("assistant", reply.answer or ""))
    return replies


def ask(agent, question="q", **options):
    return asyncio.run(converse(agent, question, **options))[0]


def ask_at_once(agent, questions):
    async def all_of_them():
        return await asyncio.gather(*(converse(agent, question) for question in questions))

    return [replies[0] for replies in asyncio.run(all_of_them())]


@pytest.fixture
def provider(monkeypatch):
    with serving(model) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


@pytest.fixture
def stored(tmp_path):
    """The turn that the store makes of each reply, by the names given."""

    def turns(**replies):
        records = []
        for name, reply in replies.items():
            whole = Span(trace_id=name, span_id="turn", kind=SpanKind.TRACE, answer=reply.answer)
            if reply.traced_tools is not None:
                whole.attributes = {TRACED_TOOLS: reply.traced_tools}
            records += [whole, *(msgspec.structs.replace(s, trace_id=name) for s in reply.spans)]
        store = Store(tmp_path / "agents.duckdb")
        assert not store_records(store, "test", records).left_out
        with store.read() as db:
            return read_turns(db, replies)

    return turns
