"""What the protocols share: the address, the limits, faults, and the spans of each turn."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from ciagent.agents.base import Message, Reply, Respond
from ciagent.agents.capture.recording import now_us
from ciagent.agents.faults import fault_of, kind_of_status, shortened
from ciagent.agents.payloads import error_in, read_body
from ciagent.agents.remote.address import Address
from ciagent.agents.remote.receiver import receiver_at
from ciagent.agents.tools import no_tool_used, with_told_tools
from ciagent.outcome import Fault, FaultKind
from ciagent.spec import Endpoint
from ciagent.trace import Span

_LARGEST_REPLY_MB = 16


@dataclass
class Said:
    """What a reply holds."""

    answer: str
    tools: list[Span] | None = None
    """None if the reply says nothing of tools."""
    usage: list[Span] = field(default_factory=list)


class BadReply(Exception):
    def __init__(self, what: str, kind: FaultKind = FaultKind.CRASH) -> None:
        super().__init__(what)
        self.kind = kind


Send = Callable[[Sequence[Message], dict[str, str]], Awaitable[Said]]
"""Takes the conversation so far, and this turn's further headers."""


class Connector(Protocol):
    def connect(self, conversation_id: str) -> AbstractAsyncContextManager[Send]: ...


@dataclass
class _Talk:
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
            yield partial(self._respond, _Talk(send, reports_tools))

    async def _respond(self, talk: _Talk, messages: Sequence[Message]) -> Reply:
        trace_id, span_id = os.urandom(16).hex(), os.urandom(8).hex()
        headers = {"traceparent": f"00-{trace_id}-{span_id}-01"} if self._receiver else {}
        receiving = self._receiver.expecting(trace_id, span_id) if self._receiver else nullcontext()
        with receiving as arrivals:
            started_us = now_us()
            try:
                said = await talk.send(messages, headers)
            except Exception as error:
                return Reply(fault=self._fault(error), spans=arrivals.spans() if arrivals else [])
            ended_us = now_us()
            seen = await arrivals.wait(self._wait_s) if arrivals else []
        talk.reports_tools |= said.tools is not None
        steps = with_told_tools(seen, said.tools or [])
        if not steps and talk.reports_tools:
            steps = [no_tool_used()]
        spans = steps + said.usage
        return Reply(answer=said.answer, spans=spans, started_us=started_us, ended_us=ended_us)

    def _fault(self, error: Exception) -> Fault:
        if isinstance(error, BadReply):
            kind, what = error.kind, str(error)
        else:
            fault = fault_of(error, self._address.hide_values)
            kind, what = fault.kind, f"failed: {fault.message}"
        return Fault(kind, f"{self._address.shown} {shortened(self._address.hide_values(what))}")


def client_options(address: Address, tls: object) -> dict[str, Any]:
    """For httpx or httpx2. The runner keeps the deadline."""
    hooks = {"response": [partial(_guard, address)]}
    return {"verify": tls, "timeout": None, "follow_redirects": False, "event_hooks": hooks}


async def _guard(address: Address, response: Any) -> None:
    read = response.aiter_bytes

    async def aiter_bytes(*args: Any) -> AsyncIterator[bytes]:
        del response.aiter_bytes
        body = bytearray()
        async for chunk in read(*args):
            body += chunk
            if len(body) > _LARGEST_REPLY_MB * 2**20:
                raise BadReply(f"sent more than {_LARGEST_REPLY_MB} MB")
        yield address.hide_credentials(bytes(body))

    response.aiter_bytes = aiter_bytes
    status = response.status_code
    if 300 <= status < 400:  # following it would hand the headers to whoever it names
        place = response.headers.get("location", "").partition("?")[0]
        raise BadReply(f"redirects to {place!r}, which is not followed. Give the final address.")
    if status >= 400:
        body = await response.aread()
        reason = error_in(read_body(body)) or body.decode(errors="replace")
        raise BadReply(f"answered {status}: {reason}".strip(": "), kind_of_status(status))
