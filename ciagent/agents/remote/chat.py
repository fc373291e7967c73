"""An agent behind a chat-completions API."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2

from ciagent.agents.base import Message, as_dicts
from ciagent.agents.capture.bodies import read_body
from ciagent.agents.chat_metadata import turn_metadata
from ciagent.agents.payloads import model_call
from ciagent.agents.remote.address import Address
from ciagent.agents.remote.protocol import BadReply, RemoteReply, Send, client_options
from ciagent.agents.reported_tools import listed_tools, tool_span
from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import json_bytes
from ciagent.core.messages import ToolRequest, read_reply, read_tool_results
from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span, SpanKind


class ChatCompletions:
    def __init__(self, address: Address, body: dict[str, Any]) -> None:
        self._address, self._body = address, snapshot(body)
        self._sends_metadata = self._body.pop("enable_metadata", False)
        self._preamble = self._body.get("messages") or []
        if not isinstance(self._preamble, list):
            raise CiagentError("the endpoint's body.messages is not a list of {role, content}")
        self._tls = httpx2.create_ssl_context()

    @asynccontextmanager
    async def connect(self, conversation_id: str) -> AsyncIterator[Send]:
        # Each conversation has its own client, so that cookies are not shared.
        async with httpx2.AsyncClient(**client_options(self._address, self._tls)) as client:
            client.headers["Content-Type"] = "application/json"
            client.headers.update(self._address.headers)
            yield partial(self._send, client, conversation_id)

    async def _send(
        self,
        client: httpx2.AsyncClient,
        chat_id: str,
        messages: Sequence[Message],
        headers: dict[str, str],
    ) -> RemoteReply:
        history = snapshot(as_dicts(messages))
        request = self._body | {"messages": self._preamble + history}
        if self._sends_metadata:
            request["metadata"] = request.get("metadata", {}) | turn_metadata(chat_id, history)
        reply = await client.post(self._address.url, content=json_bytes(request), headers=headers)
        call = model_call("usage", request, read_body(reply.content))
        if call.error:
            raise BadReply(f"answered with an error: {call.error}")
        if not (answered := _read_answer(call)):
            raise BadReply(
                f"sent no answer in OpenAI's, Anthropic's or Gemini's shape: {reply.text}"
            )
        return answered


def _read_answer(call: Span) -> RemoteReply | None:
    output = call.output
    if output is None:
        return None
    reply, tools = read_reply(output), _tools(output)
    answer = reply and reply.answer
    is_blank = isinstance(output, dict) and isinstance(output.get("content"), str)
    if not (answer or tools or is_blank):
        return None
    # How many model calls stand behind the reply is not known, so its usage is the whole turn's.
    call.kind = SpanKind.TRACE
    call.name = call.input = call.output = call.attributes = None
    return RemoteReply(answer or "", tools, [call])


def _tools(output: Any) -> list[Span] | None:
    if isinstance(output, dict) and isinstance(output.get("tool_calls"), list):
        return listed_tools(output["tool_calls"])
    requests: list[ToolRequest] = []
    results: dict[str, Any] = {}
    for item in output if isinstance(output, list) else [output]:
        reply = read_reply([item])
        requests += reply.requests if reply else ()
        results |= read_tool_results([item])
    return [
        tool_span(f"tool{n}", r.name, r.arguments, results.get(r.call_id or ""), r.call_id)
        for n, r in enumerate(requests)
    ] or None
