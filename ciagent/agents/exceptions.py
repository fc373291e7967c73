"""Classifies an exception from the agent. SDKs are recognised by name, so that none is imported."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from ciagent.core.usercode.loading import describe, place_of, shortened
from ciagent.core.usercode.threads import Raised

_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "google": "google", "botocore": "aws"}
_KIND_OF_CLASS = {
    "WorldMiss": "world-miss",
    **dict.fromkeys(("ConnectTimeout", "ConnectionError", "ConnectError"), "outage"),
    **dict.fromkeys(("APIConnectionError", "NetworkError", "gaierror"), "outage"),
    **dict.fromkeys(("RemoteProtocolError", "ClientConnectionError"), "outage"),
    **dict.fromkeys(("TimeoutError", "APITimeoutError", "TimeoutException", "Timeout"), "timeout"),
    "RateLimitError": "rate-limit",
    "AuthenticationError": "auth",
}
_KIND_OF_STATUS = {401: "auth", 403: "auth", 408: "timeout", 429: "rate-limit"}


class RawFault(TypedDict):
    """A `Fault` as JSON data."""

    kind: str
    message: str
    provider: str | None


def classify(error: BaseException, hide: Callable[[str], str] = str) -> RawFault:
    """`hide` removes further secrets before the message is shortened, which could cut one."""
    error = error.error if isinstance(error, Raised) else error
    chain = list(_causes(error))
    kind, cause = next(
        ((kind, link) for link in chain if (kind := _kind_of(link))), ("crash", error)
    )
    message = shortened(hide(describe(error)))
    if cause is not error:
        message += f", after {shortened(hide(describe(cause)))}"
    if place := next(filter(None, map(place_of, chain)), None):
        message += f" ({_relative(place[0])}:{place[1]})"
    provider = next(filter(None, map(_provider_of, chain)), None)
    return RawFault(kind=kind, message=message, provider=provider)


def classify_status(status: int) -> str:
    return _KIND_OF_STATUS.get(status, "outage" if status >= 500 else "crash")


def _causes(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        link = waiting.pop(0)
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        if "BaseExceptionGroup" in _class_names(link):  # Python 3.10 has it from a package
            waiting += getattr(link, "exceptions", ())
        if cause := link.__cause__ or (None if link.__suppress_context__ else link.__context__):
            waiting.append(cause)


def _class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _kind_of(error: BaseException) -> str | None:
    if status := _status_of(error):
        return classify_status(status)
    return next(filter(None, map(_KIND_OF_CLASS.get, _class_names(error))), None)


def _status_of(error: BaseException) -> int | None:
    with suppress(Exception):  # a property may raise
        response = getattr(error, "response", None)
        for holder in (error, response):
            for name in ("status_code", "status", "code"):
                status = getattr(holder, name, None)
                if isinstance(status, int) and 400 <= status < 600:
                    return None if isinstance(error, SystemExit) else status
        if isinstance(response, dict):  # botocore
            return int(response["ResponseMetadata"]["HTTPStatusCode"])
    return None


def _provider_of(error: BaseException) -> str | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(error).__mro__)
    return next(filter(None, map(_PROVIDERS.get, packages)), None)


def _relative(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
