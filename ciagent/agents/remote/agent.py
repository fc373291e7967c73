"""An agent behind HTTP. This holds what all protocols share: faults, and each turn's spans."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.capture.recording import now_us
from ciagent.agents.faults import fault_of
from ciagent.agents.remote.address import Address
from ciagent.agents.remote.protocol import BadReply, Connector, Send
from ciagent.agents.remote.receiver import receiver_at
from ciagent.agents.reported_tools import with_reported_tools
from ciagent.core.outcome import Fault
from ciagent.core.spec.schema import Endpoint
from ciagent.core.usercode.loading import shortened


@dataclass
class _RemoteConversation:
    send: Send
    reports_tools: bool


class RemoteAgent:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._address = endpoint, Address(endpoint)
        self._connector: Connector
        if endpoint.protocol == "a2a":
            from ciagent.agents.remote.a2a import A2A

            self._connector = A2A(self._address)
        else:
            from ciagent.agents.remote.chat import ChatCompletions

            self._connector = ChatCompletions(self._address, endpoint.body)
        settings = endpoint.trace_receiver
        self._receiver = receiver_at(settings) if settings and settings.enabled else None
        self._wait_s = settings.wait_timeout if settings else 0

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        reports_tools = self._endpoint.reports_tools or bool(self._endpoint.body.get("tools"))
        async with self._connector.connect(conversation_id) as send:
            yield partial(self._respond, _RemoteConversation(send, reports_tools))

    async def _respond(self, talk: _RemoteConversation, messages: Sequence[Message]) -> AgentReply:
        trace_id, span_id = os.urandom(16).hex(), os.urandom(8).hex()
        headers = {"traceparent": f"00-{trace_id}-{span_id}-01"} if self._receiver else {}
        receiving = self._receiver.expecting(trace_id, span_id) if self._receiver else nullcontext()
        with receiving as arrivals:
            started_us = now_us()
            try:
                reply = await talk.send(messages, headers)
            except Exception as error:
                return AgentReply(
                    fault=self._fault(error), spans=arrivals.spans() if arrivals else []
                )
            ended_us = now_us()
            spans = await arrivals.wait(self._wait_s) if arrivals else []
        talk.reports_tools |= reply.tools is not None
        if talk.reports_tools:
            spans = with_reported_tools(spans, reply.tools or [])
        return AgentReply(
            answer=reply.answer, spans=spans + reply.usage, started_us=started_us, ended_us=ended_us
        )

    def _fault(self, error: Exception) -> Fault:
        if isinstance(error, BadReply):
            kind, what = error.kind, str(error)
        else:
            fault = fault_of(error, self._address.hide_values)
            kind, what = fault.kind, f"failed: {fault.message}"
        return Fault(kind, f"{self._address.shown} {shortened(self._address.hide_values(what))}")
