"""Records one model call from its HTTP request and response.

The providers' SDKs have many methods, which change between releases, but they all send a few
stable kinds of request. That is why model calls are recorded in the HTTP client.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import unquote, urlsplit

from ciagent.agents.capture.bodies import read_body
from ciagent.agents.capture.recording import (
    HTTP,
    RawStep,
    current,
    enclosing_span_id,
    new_id,
    now_us,
)
from ciagent.core.usercode.loading import describe

_MODEL_PATH = re.compile(
    r"/(chat/completions|responses|v1/messages)/?$"
    r"|/models/(?P<google>[^/]+):(stream)?(generateContent|rawPredict)$"
    r"|/model/(?P<bedrock>.+)/(converse(-stream)?|invoke(-with-response-stream)?)$",
    re.IGNORECASE,
)
_PROMPT_KEYS = ("messages", "input", "contents", "prompt")
# One client may send through another, as httpx can through aiohttp, or call itself to retry.
_is_sending: ContextVar[bool] = ContextVar("ciagent_sending", default=False)


class HttpExchange:
    def __init__(self, sent: bytes, model: str | None, host: str | None) -> None:
        self._sent, self._model, self._host = sent, model, host
        self._span_id, self._parent_id = new_id(), enclosing_span_id()
        self._started_us = self._ended_us = now_us()
        self._received: list[bytes] = []
        self._failure: str | None = None
        self._was_retried = False
        self._failures: dict[bytes, list[HttpExchange]] = {}

    @classmethod
    def begin(cls, method: str, url: str, body: object) -> "HttpExchange | None":
        """Returns None unless this request is a model call that is to be recorded."""
        if not (recording := current()) or _is_sending.get() or method.upper() != "POST":
            return None
        address = urlsplit(url)
        path = _MODEL_PATH.search(unquote(address.path))
        if not (path and body and isinstance(body, str | bytes | bytearray)):
            return None
        sent = body.encode(errors="replace") if isinstance(body, str) else bytes(body)
        exchange = cls(sent, path["google"] or path["bedrock"], address.hostname)
        # The SDKs retry by themselves, and a call that is retried is still one call.
        exchange._failures = recording.state.setdefault(HTTP, {})
        if failed := exchange._failures.get(sent):
            earlier = failed.pop()
            earlier._was_retried, exchange._started_us = True, earlier._started_us
        recording.add(exchange._step)
        return exchange

    @contextmanager
    def sending(self) -> Iterator[None]:
        token = _is_sending.set(True)
        try:
            yield
        except BaseException as error:
            status = getattr(error, "code", None)  # urllib raises for an HTTP error
            self._fail(f"HTTP {status}" if isinstance(status, int) else describe(error))
            raise
        finally:
            _is_sending.reset(token)

    def set_status(self, status: int) -> None:
        self._ended_us = now_us()
        if status >= 400:
            self._fail(f"HTTP {status}")

    def receive(self, chunk: bytes) -> None:
        self._received.append(chunk)
        self._ended_us = now_us()

    def _fail(self, failure: str) -> None:
        self._failure, self._ended_us = failure, now_us()
        self._failures.setdefault(self._sent, []).append(self)

    def _step(self) -> RawStep | None:
        request = read_body(self._sent)
        if self._was_retried or request.keys().isdisjoint(_PROMPT_KEYS):
            return None
        return {
            "source": HTTP,
            "span_id": self._span_id,
            "parent_id": self._parent_id,
            "started_us": self._started_us,
            "ended_us": self._ended_us,
            "host": self._host,
            "request": {"model": self._model} | request,
            "response": read_body(b"".join(self._received)),
            "failure": self._failure,
        }
