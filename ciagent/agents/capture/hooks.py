"""Hooks into each library when the user's code imports it. No library is imported for that."""

from functools import cache, partial
from importlib import import_module
from types import ModuleType

from ciagent.agents.capture import tool_calls, workers
from ciagent.core.usercode.patching import when_imported

# The library's module, and our module and function that hook into it.
_WATCHERS = (
    ("httpx", "http_clients", "watch_httpx"),
    ("httpx2", "http_clients", "watch_httpx"),
    ("aiohttp.client", "http_clients", "watch_aiohttp"),
    ("urllib3.connectionpool", "http_clients", "watch_urllib3"),
    ("urllib.request", "http_clients", "watch_urllib"),
    ("opentelemetry.trace", "otel", "watch_api"),
    ("opentelemetry.sdk.trace", "otel", "watch_sdk"),
    ("langchain_core.tracers.context", "langchain", "watch_runs"),
    ("langchain_core.tools.base", "langchain", "watch_tools"),
)


@cache
def install() -> None:
    """Installs the hooks once. Outside a recording, they pass every call on unchanged."""
    workers.watch()
    tool_calls.watch()
    for library, module, function in _WATCHERS:
        when_imported(library, partial(_watch, module, function))


def _watch(module: str, function: str, library: ModuleType) -> None:
    getattr(import_module(f"{__package__}.{module}"), function)(library)
