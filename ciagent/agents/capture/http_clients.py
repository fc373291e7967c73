"""Hooks in the HTTP clients that the providers' SDKs use. Each fills an `HttpExchange`.

A response's body is copied while the SDK reads it, so streaming works as it does without us.
"""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from ciagent.agents.capture.http_exchange import HttpExchange
from ciagent.core.usercode.patching import wrap_method

_httpx_clients: set[type] = set()


def _arguments(names: tuple[str, ...], args: Any, kwargs: Any) -> dict[str, Any]:
    return dict(zip(names, args, strict=False), **kwargs)


def watch_httpx(httpx: ModuleType) -> None:
    """httpx and httpx2 serve OpenAI, Anthropic and LiteLLM. One may be an alias of the other."""
    if hasattr(httpx, "Client") and httpx.Client not in _httpx_clients:
        _httpx_clients.add(httpx.Client)
        wrap_method(httpx.Client, "send", _httpx_send)
        wrap_method(httpx.AsyncClient, "send", _httpx_send_async)


def _httpx_begin(args: Any, kwargs: Any) -> HttpExchange | None:
    request = args[0] if args else kwargs["request"]
    with suppress(RuntimeError):  # the body is an upload that has not been read
        return HttpExchange.begin(request.method, str(request.url), request.content)
    return None


def _httpx_send(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
    if not (exchange := _httpx_begin(args, kwargs)):
        return send(*args, **kwargs)
    with exchange.sending():
        response = send(*args, **kwargs)
    _httpx_copy_body(exchange, response)
    return response


async def _httpx_send_async(send: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
    if not (exchange := _httpx_begin(args, kwargs)):
        return await send(*args, **kwargs)
    with exchange.sending():
        response = await send(*args, **kwargs)
    _httpx_copy_body(exchange, response)
    return response


def _httpx_copy_body(exchange: HttpExchange, response: Any) -> None:
    exchange.set_status(response.status_code)
    with suppress(RuntimeError):  # the response is a stream
        exchange.receive(response.content)
        return
    read, read_async = response.iter_bytes, response.aiter_bytes

    def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        vars(response).pop("iter_bytes", None)
        return _copy_chunks(exchange, read, *args, **kwargs)

    async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        vars(response).pop("aiter_bytes", None)
        chunks = read_async(*args, **kwargs)
        try:
            async for chunk in chunks:
                exchange.receive(chunk)
                yield chunk
        finally:
            await chunks.aclose()

    response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes


def _copy_chunks(
    exchange: HttpExchange, read: Callable[..., Iterator[bytes]], /, *args: Any, **kwargs: Any
) -> Iterator[bytes]:
    for chunk in read(*args, **kwargs):
        exchange.receive(chunk)
        yield chunk


def watch_aiohttp(client: ModuleType) -> None:
    """aiohttp serves async google-genai and aiobotocore."""
    wrap_method(client.ClientSession, "_request", _aiohttp_request)


async def _aiohttp_request(send: Callable[..., Any], session: Any, args: Any, kwargs: Any) -> Any:
    given = _arguments(("method", "str_or_url"), args, kwargs)
    body = given.get("data")
    if given.get("json") is not None:
        with suppress(TypeError, ValueError):
            body = json.dumps(given["json"], default=str)
    if not (exchange := HttpExchange.begin(given["method"], str(given["str_or_url"]), body)):
        return await send(*args, **kwargs)
    with exchange.sending():
        response = await send(*args, **kwargs)
    exchange.set_status(response.status)
    response.content = _CopyingReader(response.content, exchange)
    return response


class _CopyingReader:
    """Takes the place of aiohttp's `StreamReader`, whose methods cannot be replaced."""

    def __init__(self, reader: Any, exchange: HttpExchange) -> None:
        self._reader, self._exchange = reader, exchange

    def __getattr__(self, name: str) -> Any:
        if name.startswith("iter_"):  # these must read through this object
            return partial(getattr(type(self._reader), name), self)
        found = getattr(self._reader, name)
        is_read = name.startswith("read") and name != "read_nowait"
        return partial(self._read, found) if is_read else found

    def __aiter__(self) -> Any:
        return type(self._reader).__aiter__(self)

    async def _read(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = await read(*args, **kwargs)
        self._exchange.receive(result[0] if isinstance(result, tuple) else result)
        return result


def watch_urllib3(pools: ModuleType) -> None:
    """urllib3 serves botocore and requests."""
    wrap_method(pools.HTTPConnectionPool, "urlopen", _urllib3_open)


def _urllib3_open(send: Callable[..., Any], pool: Any, args: Any, kwargs: Any) -> Any:
    given = _arguments(("method", "url", "body"), args, kwargs)
    url = given["url"] if "://" in given["url"] else f"//{pool.host}{given['url']}"
    if not (exchange := HttpExchange.begin(given["method"], url, given.get("body"))):
        return send(*args, **kwargs)
    with exchange.sending():
        response = send(*args, **kwargs)
    exchange.set_status(response.status)
    if given.get("preload_content", True):
        exchange.receive(response.data)
    else:
        _copy_reads(exchange, response)
        response.read_chunked = partial(_copy_chunks, exchange, response.read_chunked)
    return response


def watch_urllib(request: ModuleType) -> None:
    wrap_method(request.OpenerDirector, "open", _urllib_open)


def _urllib_open(send: Callable[..., Any], opener: Any, args: Any, kwargs: Any) -> Any:
    given = _arguments(("fullurl", "data"), args, kwargs)
    request = given["fullurl"]
    body = given.get("data") or getattr(request, "data", None)
    if not (exchange := HttpExchange.begin("POST", getattr(request, "full_url", request), body)):
        return send(*args, **kwargs)
    with exchange.sending():
        response = send(*args, **kwargs)
    exchange.set_status(response.status)
    _copy_reads(exchange, response)
    return response


def _copy_reads(exchange: HttpExchange, response: Any) -> None:
    """Copies what is read from a file-like response, whose read methods may call each other."""
    depth = 0

    def copy(read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            chunk = read(*args, **kwargs)
        finally:
            depth -= 1
        if chunk and not depth:
            exchange.receive(chunk)
        return chunk

    for name in ("read", "read1", "readline"):
        if hasattr(response, name):
            setattr(response, name, partial(copy, getattr(response, name)))
