"""A proxy on loopback between one agent's process and its providers.

It forwards each call unchanged and records the result, so an expired key is seen even if the agent
hides the error. For --failover it answers the primary's calls as a failing provider would.
"""

import asyncio
import json
import os
import re
import ssl
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import h11
import httpx2

from ciagent.agents.capture.bodies import read_body
from ciagent.agents.capture.recording import new_id, now_us
from ciagent.agents.faults import kind_of_status
from ciagent.agents.payloads import error_in, model_call, said
from ciagent.core.outcome import FaultKind
from ciagent.core.secrets import without_secrets
from ciagent.core.trace import Span
from ciagent.core.usercode.loading import shortened
from ciagent.workflows.rehearse.environment import ModelEndpoint
from ciagent.workflows.rehearse.record import ModelRole, ProviderFailure

_ERROR_REPLIES = {
    ProviderFailure.AUTH: (401, "authentication_error", "UNAUTHENTICATED"),
    ProviderFailure.RATE_LIMIT: (429, "rate_limit_error", "RESOURCE_EXHAUSTED"),
    ProviderFailure.OUTAGE: (503, "api_error", "UNAVAILABLE"),
}
_HOP_BY_HOP_HEADERS = frozenset(
    {b"host", b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"expect"}
)
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:?]+)")
_CHUNK = 1 << 16
_DISCONNECT_WAIT_S = 0.05
_TIMED_OUT = (FaultKind.TIMEOUT, "it did not answer in time")


@dataclass
class GatewayCall:
    model: str | None
    endpoint: ModelEndpoint | None
    """The profile's entry for the requested model, if it has one."""
    served_by: ModelEndpoint | None
    """An entry of the profile with the same server and key as this call."""
    request: dict[str, Any]
    span: Span | None = None
    is_failed_on_purpose: bool = False
    is_open: bool = False
    has_answered: bool = False
    """Whether the reply was a chat message, and not an embedding or empty."""
    failure: tuple[FaultKind, str] | None = _TIMED_OUT
    """A call counts as timed out until its reply arrives."""


def without_keys(text: str, endpoints: Iterable[ModelEndpoint]) -> str:
    for endpoint in endpoints:
        if endpoint.key and len(endpoint.key) >= 8:
            text = text.replace(endpoint.key, "[hidden]")
    return without_secrets(text)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _AgentConnection:
    """The connection over which the agent makes one call."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def receive(self) -> tuple[h11.Request, bytes]:
        events: list[Any] = []
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.ConnectionClosed):
                raise ConnectionResetError
            if event is not h11.NEED_DATA:
                events.append(event)
                continue
            if self._http.they_are_waiting_for_100_continue:
                await self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self._http.receive_data(await self._reader.read(_CHUNK))
        return events[0], b"".join(event.data for event in events[1:])

    async def begin(self, status: int, headers: Sequence[tuple[bytes, bytes]]) -> None:
        headers = [*headers, (b"connection", b"close")]
        await self.send(h11.Response(status_code=status, headers=headers))

    async def send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()

    async def hung_up(self) -> None:
        with suppress(OSError):
            while await self._reader.read(_CHUNK):
                pass


class Gateway:
    def __init__(self, endpoints: Sequence[ModelEndpoint]) -> None:
        self._endpoints = endpoints
        self._routes = {e.route: f"/{os.urandom(12).hex()}" for e in endpoints if e.url}
        self._serving: set[asyncio.Task[None]] = set()
        self.calls: list[GatewayCall] = []
        self.failure: ProviderFailure | None = None
        """If set, the primary's calls fail in this way."""

    async def __aenter__(self) -> Self:
        # The agent's own SDK decides how long a call may take.
        self._client = httpx2.AsyncClient(verify=_tls(), timeout=None)
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)
        await self._client.aclose()

    @property
    def urls(self) -> dict[ModelRole, str]:
        address = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return {e.role: address + self._routes[e.route] for e in self._endpoints if e.url}

    async def ignore_open_calls(self) -> None:
        """Calls that are still open once the agent has answered do not count as timed out."""
        if any(call.is_open for call in self.calls):
            await asyncio.sleep(_DISCONNECT_WAIT_S)
        for call in self.calls:
            if call.is_open and call.failure is _TIMED_OUT:
                call.failure = None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(_AgentConnection(reader, writer)))
        task.add_done_callback(lambda _: writer.close())
        self._serving.add(task)

    async def _serve(self, peer: _AgentConnection) -> None:
        with suppress(OSError, h11.ProtocolError):  # the agent gave up, or was killed
            request, body = await peer.receive()
            target = request.target.decode("latin-1")
            endpoints = [
                e for e in self._endpoints if target.startswith(self._routes.get(e.route, "\0"))
            ]
            if not endpoints:
                return await _refuse(peer, 404, {"error": {"message": "no such route"}})
            path = target.removeprefix(self._routes[endpoints[0].route])
            call = _identify(endpoints, request, path, body)
            if request.method == b"POST":
                self.calls.append(call)
            if self.failure and (call.endpoint or call.served_by) is self._endpoints[0]:
                call.is_failed_on_purpose = True
                return await _fail_on_purpose(peer, self.failure)
            outgoing = httpx2.Request(
                request.method.decode(),
                f"{endpoints[0].url}{path}",
                headers=_headers_to_forward(request.headers, b"accept-encoding"),
                content=body,
            )
            # If the agent disconnects, so do we, so that the provider stops charging.
            work = (self._forward(peer, outgoing, call), peer.hung_up())
            tasks, call.is_open = [asyncio.create_task(each) for each in work], True
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                call.is_open = False
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        return None

    async def _forward(
        self, peer: _AgentConnection, outgoing: httpx2.Request, call: GatewayCall
    ) -> None:
        started_us, chunks, response = now_us(), [], None
        failure: tuple[FaultKind, str] | None = None
        try:
            response = await self._client.send(outgoing, stream=True)
            headers = _headers_to_forward(response.headers.raw, b"content-encoding")
            await peer.begin(response.status_code, headers)
            async for chunk in response.aiter_bytes():
                chunks.append(chunk)
                await peer.send(h11.Data(chunk))
        except httpx2.HTTPError as error:
            what = "stopped in the middle of its reply" if response else "cannot be reached"
            failure = (
                FaultKind.OUTAGE,
                f"{outgoing.url.host} {what}: {error or type(error).__name__}",
            )
        finally:
            if response:
                self._record_reply(call, response.status_code, b"".join(chunks), started_us)
            if failure:
                call.failure = failure[0], without_keys(failure[1], self._endpoints)
            if response:
                await response.aclose()
        if not failure:  # else the agent's connection breaks too, as it would have
            await peer.send(h11.EndOfMessage())

    def _record_reply(self, call: GatewayCall, status: int, body: bytes, started_us: int) -> None:
        reply = read_body(body)
        error = error_in(reply)
        if status >= 400 or error:
            # Gemini refuses a key with 400, and a stream reports an outage after its 200.
            is_bad_key = b"API_KEY_INVALID" in body or "API key expired" in (error or "")
            kind = kind_of_status(401 if is_bad_key else status if status >= 400 else 500)
            message = without_keys(error or body[:10_000].decode(errors="replace"), self._endpoints)
            call.failure = kind, shortened(f"HTTP {status}: {message}").rstrip(":")
        elif body or status != 200:
            call.failure, call.has_answered = None, said(reply) is not None
        if call.has_answered:
            call.span = model_call(new_id(), {"model": call.model} | call.request, reply)
            call.span.started_us, call.span.ended_us = started_us, now_us()


def _identify(
    endpoints: list[ModelEndpoint], request: h11.Request, path: str, body: bytes
) -> GatewayCall:
    """Matches a call to one of the server's endpoints, by its model and then by its key."""
    sent = read_body(body)
    in_path = _MODEL_IN_PATH.search(path)
    model = in_path[1] if in_path else sent.get("model")
    shown = f"{path} {b' '.join(value for _, value in request.headers).decode('latin-1')}"
    credentials = set(re.split(r"[\s=&?]", shown))
    endpoints = sorted(endpoints, key=lambda endpoint: endpoint.key not in credentials)
    named = next((e for e in endpoints if model in (e.model, f"models/{e.model}")), None)
    return GatewayCall(
        model if isinstance(model, str) else None, named, named or endpoints[0], sent
    )


def _headers_to_forward(
    headers: Iterable[tuple[bytes, bytes]], dropped: bytes
) -> list[tuple[bytes, bytes]]:
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in {dropped, *_HOP_BY_HOP_HEADERS}
    ]


async def _fail_on_purpose(peer: _AgentConnection, failure: ProviderFailure) -> None:
    if failure is ProviderFailure.TIMEOUT:
        return await peer.hung_up()
    status, kind, name = _ERROR_REPLIES[failure]
    message = "ciagent rehearse --failover made this call fail"
    # One body that the SDKs of OpenAI, Anthropic and Google all read as their own.
    error = {"type": kind, "code": status, "status": name, "message": message}
    return await _refuse(peer, status, {"type": "error", "error": error})


async def _refuse(peer: _AgentConnection, status: int, document: dict[str, Any]) -> None:
    await peer.begin(status, [(b"content-type", b"application/json")])
    await peer.send(h11.Data(json.dumps(document).encode()))
    await peer.send(h11.EndOfMessage())
