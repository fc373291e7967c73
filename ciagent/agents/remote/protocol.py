"""What each HTTP protocol must provide to `RemoteAgent`, and the client settings they share."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from ciagent.agents.base import Message
from ciagent.agents.capture.bodies import read_body
from ciagent.agents.faults import kind_of_status
from ciagent.agents.payloads import error_in
from ciagent.agents.remote.address import Address
from ciagent.core.outcome import FaultKind
from ciagent.core.trace import Span

_MAX_REPLY_MB = 16


@dataclass
class RemoteReply:
    """The answer, tool calls and usage in one HTTP reply."""

    answer: str
    tools: list[Span] | None = None
    """None if the reply says nothing of tools."""
    usage: list[Span] = field(default_factory=list)


class BadReply(Exception):
    def __init__(self, what: str, kind: FaultKind = FaultKind.CRASH) -> None:
        super().__init__(what)
        self.kind = kind


Send = Callable[[Sequence[Message], dict[str, str]], Awaitable[RemoteReply]]
"""Takes the conversation so far, and extra headers for this turn."""


class Connector(Protocol):
    def connect(self, conversation_id: str) -> AbstractAsyncContextManager[Send]: ...


def client_options(address: Address, tls: object) -> dict[str, Any]:
    """Options for an httpx or httpx2 client. It has no timeout, because the runner has one."""
    hooks = {"response": [partial(_check_response, address)]}
    return {"verify": tls, "timeout": None, "follow_redirects": False, "event_hooks": hooks}


async def _check_response(address: Address, response: Any) -> None:
    read = response.aiter_bytes

    async def aiter_bytes(*args: Any) -> AsyncIterator[bytes]:
        del response.aiter_bytes
        body = bytearray()
        async for chunk in read(*args):
            body += chunk
            if len(body) > _MAX_REPLY_MB * 2**20:
                raise BadReply(f"sent more than {_MAX_REPLY_MB} MB")
        yield address.hide_credentials(bytes(body))

    response.aiter_bytes = aiter_bytes
    status = response.status_code
    if 300 <= status < 400:  # following it would send the headers to another host
        place = response.headers.get("location", "").partition("?")[0]
        raise BadReply(f"redirects to {place!r}, which is not followed. Give the final address.")
    if status >= 400:
        body = await response.aread()
        reason = error_in(read_body(body)) or body.decode(errors="replace")
        raise BadReply(f"answered {status}: {reason}".strip(": "), kind_of_status(status))
