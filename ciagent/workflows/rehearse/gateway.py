"""A server on loopback that stands between one agent's process and its providers.

It passes each call on as it came and notes how it went, so a dead token is seen even if the agent
swallows the error. For --failover it answers the primary's calls as a failing provider would.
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

from ciagent.agents.capture.recording import new_id, now_us
from ciagent.agents.faults import kind_of_status, shortened
from ciagent.agents.payloads import error_in, model_call, read_body, said
from ciagent.core.outcome import FaultKind
from ciagent.core.secrets import without_secrets
from ciagent.core.trace import Span
from ciagent.workflows.rehearse.endpoints import ModelEndpoint
from ciagent.workflows.rehearse.record import ProviderFailure, Role

_REFUSALS = {
    ProviderFailure.AUTH: (401, "authentication_error", "UNAUTHENTICATED"),
    ProviderFailure.RATE_LIMIT: (429, "rate_limit_error", "RESOURCE_EXHAUSTED"),
    ProviderFailure.OUTAGE: (503, "api_error", "UNAVAILABLE"),
}
_OF_ONE_HOP = frozenset(
    {b"host", b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"expect"}
)
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:?]+)")
_CHUNK = 1 << 16
_TO_SEE_A_HANG_UP_S = 0.05
_LATE = (FaultKind.TIMEOUT, "it did not answer in time")


@dataclass
class GatewayCall:
    model: str | None
    endpoint: ModelEndpoint | None
    """The profile's model that was asked for, if it was one."""
    served_by: ModelEndpoint | None
    """One on the same server and with the same key."""
    request: dict[str, Any]
    span: Span | None = None
    is_sabotaged: bool = False
    is_open: bool = False
    has_answered: bool = False
    """With a message, as opposed to an embedding or nothing."""
    failure: tuple[FaultKind, str] | None = _LATE
    """So it is until the reply comes."""


def hidden(text: str, endpoints: Iterable[ModelEndpoint]) -> str:
    for endpoint in endpoints:
        if endpoint.key and len(endpoint.key) >= 8:
            text = text.replace(endpoint.key, "[hidden]")
    return without_secrets(text)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Peer:
    """The agent's end of one call."""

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
        """What the primary's calls meet from now on."""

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
    def urls(self) -> dict[Role, str]:
        address = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return {e.role: address + self._routes[e.route] for e in self._endpoints if e.url}

    async def excuse_open_calls(self) -> None:
        """An agent that has answered was not waiting for them, so they are not late."""
        if any(call.is_open for call in self.calls):
            await asyncio.sleep(_TO_SEE_A_HANG_UP_S)
        for call in self.calls:
            if call.is_open and call.failure is _LATE:
                call.failure = None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(_Peer(reader, writer)))
        task.add_done_callback(lambda _: writer.close())
        self._serving.add(task)

    async def _serve(self, peer: _Peer) -> None:
        with suppress(OSError, h11.ProtocolError):  # the agent gave up, or was killed
            request, body = await peer.receive()
            target = request.target.decode("latin-1")
            here = [
                e for e in self._endpoints if target.startswith(self._routes.get(e.route, "\0"))
            ]
            if not here:
                return await _refuse(peer, 404, {"error": {"message": "no such route"}})
            path = target.removeprefix(self._routes[here[0].route])
            call = _identify(here, request, path, body)
            if request.method == b"POST":
                self.calls.append(call)
            if self.failure and (call.endpoint or call.served_by) is self._endpoints[0]:
                call.is_sabotaged = True
                return await _sabotage(peer, self.failure)
            outgoing = httpx2.Request(
                request.method.decode(),
                f"{here[0].url}{path}",
                headers=_passed_on(request.headers, b"accept-encoding"),
                content=body,
            )
            # When the agent hangs up, so do we, or the provider would go on being paid.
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

    async def _forward(self, peer: _Peer, outgoing: httpx2.Request, call: GatewayCall) -> None:
        started_us, chunks, response = now_us(), [], None
        broke: tuple[FaultKind, str] | None = None
        try:
            response = await self._client.send(outgoing, stream=True)
            headers = _passed_on(response.headers.raw, b"content-encoding")
            await peer.begin(response.status_code, headers)
            async for chunk in response.aiter_bytes():
                chunks.append(chunk)
                await peer.send(h11.Data(chunk))
        except httpx2.HTTPError as error:
            what = "broke off its reply" if response else "cannot be reached"
            broke = FaultKind.OUTAGE, f"{outgoing.url.host} {what}: {error or type(error).__name__}"
        finally:
            if response:
                self._note(call, response.status_code, b"".join(chunks), started_us)
            if broke:
                call.failure = broke[0], hidden(broke[1], self._endpoints)
            if response:
                await response.aclose()
        if not broke:  # else the agent's connection breaks too, as it would have
            await peer.send(h11.EndOfMessage())

    def _note(self, call: GatewayCall, status: int, body: bytes, started_us: int) -> None:
        reply = read_body(body)
        error = error_in(reply)
        if status >= 400 or error:
            # Gemini refuses a key with 400, and a stream reports an outage after its 200.
            is_bad_key = b"API_KEY_INVALID" in body or "API key expired" in (error or "")
            kind = kind_of_status(401 if is_bad_key else status if status >= 400 else 500)
            message = hidden(error or body[:10_000].decode(errors="replace"), self._endpoints)
            call.failure = kind, shortened(f"HTTP {status}: {message}").rstrip(":")
        elif body or status != 200:
            call.failure, call.has_answered = None, said(reply) is not None
        if call.has_answered:
            call.span = model_call(new_id(), {"model": call.model} | call.request, reply)
            call.span.started_us, call.span.ended_us = started_us, now_us()


def _identify(
    here: list[ModelEndpoint], request: h11.Request, path: str, body: bytes
) -> GatewayCall:
    """Two models on one server are told apart by name, and one model by its two keys."""
    sent = read_body(body)
    in_path = _MODEL_IN_PATH.search(path)
    model = in_path[1] if in_path else sent.get("model")
    shown = f"{path} {b' '.join(value for _, value in request.headers).decode('latin-1')}"
    credentials = set(re.split(r"[\s=&?]", shown))
    here = sorted(here, key=lambda endpoint: endpoint.key not in credentials)
    named = next((e for e in here if model in (e.model, f"models/{e.model}")), None)
    return GatewayCall(model if isinstance(model, str) else None, named, named or here[0], sent)


def _passed_on(
    headers: Iterable[tuple[bytes, bytes]], also_not: bytes
) -> list[tuple[bytes, bytes]]:
    return [
        (name, value) for name, value in headers if name.lower() not in {also_not, *_OF_ONE_HOP}
    ]


async def _sabotage(peer: _Peer, failure: ProviderFailure) -> None:
    if failure is ProviderFailure.TIMEOUT:
        return await peer.hung_up()
    status, kind, name = _REFUSALS[failure]
    message = "ciagent rehearse --failover made this call fail"
    # One body that the SDKs of OpenAI, Anthropic and Google all read as their own.
    error = {"type": kind, "code": status, "status": name, "message": message}
    return await _refuse(peer, status, {"type": "error", "error": error})


async def _refuse(peer: _Peer, status: int, document: dict[str, Any]) -> None:
    await peer.begin(status, [(b"content-type", b"application/json")])
    await peer.send(h11.Data(json.dumps(document).encode()))
    await peer.send(h11.EndOfMessage())
