"""Plugs the capture into each library when the user's code imports it, and never before."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType

from wrapt import register_post_import_hook

from ciagent.agents.capture import workers

# The library's module, and the module and function of ours that watch it.
_WATCHERS = (
    ("httpx", "http", "watch"),
    ("httpx2", "http", "watch"),
    ("opentelemetry.trace", "otel", "watch_api"),
    ("opentelemetry.sdk.trace", "otel", "watch_sdk"),
    ("langchain_core.tracers.context", "langchain", "watch"),
)


@cache
def install() -> None:
    """Outside a recording, every hook passes the call on untouched."""
    workers.watch()
    for library, module, function in _WATCHERS:
        register_post_import_hook(_watcher(module, function), library)


def _watcher(module: str, function: str) -> Callable[[ModuleType], None]:
    return lambda library: getattr(import_module(f"{__package__}.{module}"), function)(library)
