"""Model calls, seen in the HTTP client that the providers' SDKs share.

The SDKs' methods change from release to release and are many; what they send is one contract.
"""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import Any

from wrapt import wrap_function_wrapper

from ciagent.agents.capture.merge import WIRE
from ciagent.agents.capture.recording import current, enclosing_span_id, new_id, now_us
from ciagent.agents.payloads import model_call, read_body
from ciagent.core.secrets import without_secrets
from ciagent.core.snapshot import snapshot
from ciagent.core.trace import Span
from ciagent.core.usercode.loading import describe

_MODEL_PATH = re.compile(
    r"/(chat/completions|responses|v1/messages)/?$"
    r"|/models?/(?P<model>[^/]+)(:(stream)?(generateContent|rawPredict)|/invoke)$",
    re.IGNORECASE,
)
_SETTINGS = ("model", "temperature", "top_p", "max_tokens", "max_completion_tokens", "stream")
_watched: set[type] = set()


def watch(httpx: ModuleType) -> None:
    if hasattr(httpx, "Client") and httpx.Client not in _watched:  # one may be the other's alias
        _watched.add(httpx.Client)
        wrap_function_wrapper(httpx.Client, "send", _send)
        wrap_function_wrapper(httpx.AsyncClient, "send", _send_async)


class _HttpExchange:
    def __init__(self, sent: bytes, model: str | None, host: str) -> None:
        self._sent, self._model, self._host = sent, model, host
        self._span_id, self._parent_id = new_id(), enclosing_span_id()
        self._started_us = self._ended_us = now_us()
        self._received: list[bytes] = []
        self._failure: str | None = None
        self._was_retried = False
        self._failures: dict[bytes, list[_HttpExchange]] = {}

    @classmethod
    def begin(cls, args: Any, kwargs: Any) -> "_HttpExchange | None":
        if not (recording := current()):
            return None
        request = args[0] if args else kwargs["request"]
        path = _MODEL_PATH.search(request.url.path) if request.method == "POST" else None
        try:
            sent = request.content if path else None
        except RuntimeError:  # an upload that is still to be read
            return None
        if not (path and sent):
            return None
        exchange = cls(sent, path["model"], request.url.host)
        # The SDKs retry by themselves, and a call that is tried again is still one call.
        exchange._failures = recording.state.setdefault(WIRE, {})
        if failed := exchange._failures.get(sent):
            earlier = failed.pop()
            earlier._was_retried, exchange._started_us = True, earlier._started_us
        recording.add(exchange.spans)
        return exchange

    def fail(self, failure: str) -> None:
        self._failure, self._ended_us = failure, now_us()
        self._failures.setdefault(self._sent, []).append(self)

    def listen(self, response: Any) -> None:
        """Copy the body as the SDK reads it, at the SDK's own pace."""
        if response.status_code >= 400:
            self.fail(f"HTTP {response.status_code}")
        try:
            self._hear(response.content)
            return
        except RuntimeError:  # a stream
            self._hear(b"")
        read, read_async = response.iter_bytes, response.aiter_bytes

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            vars(response).pop("iter_bytes", None)
            for chunk in read(*args, **kwargs):
                self._hear(chunk)
                yield chunk

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            vars(response).pop("aiter_bytes", None)
            chunks = read_async(*args, **kwargs)
            try:
                async for chunk in chunks:
                    self._hear(chunk)
                    yield chunk
            finally:
                await chunks.aclose()

        response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes

    def _hear(self, chunk: bytes) -> None:
        self._received.append(chunk)
        self._ended_us = now_us()

    def spans(self) -> Iterator[Span]:
        request = read_body(self._sent)
        if self._was_retried or request.keys().isdisjoint(("messages", "input", "contents")):
            return
        request.setdefault("model", self._model)
        response = read_body(b"".join(self._received))
        span = model_call(self._span_id, snapshot(request), snapshot(response))
        span.parent_id, span.scope = self._parent_id, WIRE
        span.started_us, span.ended_us = self._started_us, self._ended_us
        span.error = without_secrets(": ".join(filter(None, (self._failure, span.error)))) or None
        settings = {key: request[key] for key in _SETTINGS if request.get(key) is not None}
        span.attributes = snapshot(settings | {"server.address": self._host})
        yield span


def _send(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
    if not (exchange := _HttpExchange.begin(args, kwargs)):
        return send(*args, **kwargs)
    try:
        response = send(*args, **kwargs)
    except BaseException as error:
        exchange.fail(describe(error))
        raise
    exchange.listen(response)
    return response


async def _send_async(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
    if not (exchange := _HttpExchange.begin(args, kwargs)):
        return await send(*args, **kwargs)
    try:
        response = await send(*args, **kwargs)
    except BaseException as error:
        exchange.fail(describe(error))
        raise
    exchange.listen(response)
    return response
