"""Whose fault an exception was. SDKs are known by their names, so that none is imported."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.usercode.loading import describe, place_of
from ciagent.core.usercode.threads import Raised

_LONGEST_MESSAGE = 600
_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "google": "google", "botocore": "aws"}
_KIND_OF_CLASS = {
    "WorldMiss": FaultKind.WORLD_MISS,
    **dict.fromkeys(("ConnectTimeout", "ConnectionError", "ConnectError"), FaultKind.OUTAGE),
    **dict.fromkeys(("APIConnectionError", "NetworkError", "gaierror"), FaultKind.OUTAGE),
    **dict.fromkeys(("RemoteProtocolError", "ClientConnectionError"), FaultKind.OUTAGE),
    **dict.fromkeys(("TimeoutError", "APITimeoutError", "TimeoutException"), FaultKind.TIMEOUT),
    "Timeout": FaultKind.TIMEOUT,
    "RateLimitError": FaultKind.RATE_LIMIT,
    "AuthenticationError": FaultKind.AUTH,
}


def fault_of(error: BaseException, hide: Callable[[str], str] = str) -> Fault:
    """`hide` takes out further secrets, before a message is cut in the middle of one."""
    error = error.error if isinstance(error, Raised) else error
    chain = list(_chain(error))
    kind, culprit = next(
        ((kind, link) for link in chain if (kind := _kind_of(link))), (FaultKind.CRASH, error)
    )
    message = shortened(hide(describe(error)))
    if culprit is not error:
        message += f", after {shortened(hide(describe(culprit)))}"
    if place := next(filter(None, map(place_of, chain)), None):
        message += f" ({_shown(place[0])}:{place[1]})"
    return Fault(kind, message, next(filter(None, map(_provider_of, chain)), None))


def kind_of_status(status: int) -> FaultKind:
    if status in (401, 403):
        return FaultKind.AUTH
    if status == 429:
        return FaultKind.RATE_LIMIT
    if status == 408:
        return FaultKind.TIMEOUT
    return FaultKind.OUTAGE if status >= 500 else FaultKind.CRASH


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def _chain(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        link = waiting.pop(0)
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        if isinstance(link, BaseExceptionGroup):
            waiting += link.exceptions
        if cause := link.__cause__ or (None if link.__suppress_context__ else link.__context__):
            waiting.append(cause)


def _kind_of(error: BaseException) -> FaultKind | None:
    if status := _status_of(error):
        return kind_of_status(status)
    return next(filter(None, (_KIND_OF_CLASS.get(c.__name__) for c in type(error).__mro__)), None)


def _status_of(error: BaseException) -> int | None:
    with suppress(Exception):  # a property may raise
        for holder in (error, getattr(error, "response", None)):
            for name in ("status_code", "status", "code"):
                status = getattr(holder, name, None)
                if isinstance(status, int) and 400 <= status < 600:
                    return None if isinstance(error, SystemExit) else status
    return None


def _provider_of(error: BaseException) -> str | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(error).__mro__)
    return next(filter(None, map(_PROVIDERS.get, packages)), None)


def _shown(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
