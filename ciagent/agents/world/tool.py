"""The decorator that lets ciagent record a tool's calls, and lets a frozen world answer them."""

import inspect
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, overload
from weakref import WeakSet

if TYPE_CHECKING:
    from ciagent.agents.world.routing import ToolServer

_P = ParamSpec("_P")
_R = TypeVar("_R")

REFUSALS_VARIABLE = "CIAGENT_WORLD_REFUSALS"
"""Set during a frozen replay. It names the file where child processes list their refused calls."""


class WorldMiss(Exception):
    """A frozen world has no fixture for this call. The real tool was not called."""


class RecordedToolError(Exception):
    """The error that the tool raised when the world was frozen."""


class WorldTool(NamedTuple):
    name: str
    function: Callable[..., Any]
    ignore: Sequence[str]

    @property
    def is_generator(self) -> bool:
        function = self.function
        return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


Serve = Callable[[WorldTool, tuple[Any, ...], dict[str, Any]], Any]
"""Answers a call in the tool's place."""

WRAPPED: set[str] = set()
"""The names of all wrapped tools."""
REAL_TOOLS: "WeakSet[Callable[..., Any]]" = WeakSet()
"""The functions behind the wrappers."""
ACTIVE: "ContextVar[ToolServer | None]" = ContextVar("ciagent_world", default=None)
"""The server of the conversation that is being replayed in this context."""
STRAYS: list[Serve] = []
"""During a replay, the last entry answers stray calls: those made where `ACTIVE` is not set."""
record_call: Callable[..., AbstractContextManager[Callable[[Any], Any]]] | None = None
"""Set when ciagent runs the agent. In production it stays None."""


@overload
def world_tool(function: Callable[_P, _R], /) -> Callable[_P, _R]: ...
@overload
def world_tool(
    *, name: str | None = None, ignore: Sequence[str] = ()
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]: ...
def world_tool(function: Any = None, /, *, name: Any = None, ignore: Any = ()) -> Any:
    """Marks a sync or async tool. Put it innermost, under any framework's decorator.

    `name` is the tool's name in traces, if that is not the function's. `ignore` names parameters
    that the model does not fill, such as a connection.
    """
    if function is None:
        return partial(world_tool, name=name, ignore=ignore)
    if not inspect.isroutine(function) or isinstance(function, staticmethod | classmethod):
        raise TypeError(
            f"world_tool takes a function, not a {type(function).__name__}. "
            'Put it directly above the `def`; to name the tool, write world_tool(name="...").'
        )
    tool = WorldTool(
        name or function.__name__, function, [ignore] if type(ignore) is str else ignore
    )
    WRAPPED.add(tool.name)
    if inspect.isfunction(innermost := inspect.unwrap(function)):
        REAL_TOOLS.add(innermost)

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        serve = ACTIVE.get() or stray_server()
        return serve(tool, args, kwargs) if serve else function(*args, **kwargs)

    async def run_async(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = run(args, kwargs)
        return await result if inspect.iscoroutine(result) else result

    def call(*args: Any, **kwargs: Any) -> Any:
        if record_call is None:
            return run(args, kwargs)
        with record_call(tool, args, kwargs) as record_result:
            return record_result(run(args, kwargs))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        if record_call is None:
            return await run_async(args, kwargs)
        with record_call(tool, args, kwargs) as record_result:
            return record_result(await run_async(args, kwargs))

    return wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def stray_server() -> Serve | None:
    return next(iter(STRAYS[-1:]), None)  # another thread may just have emptied the list


def refuse_in_child(tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from pathlib import Path

    if (refusals := Path(os.environ.get(REFUSALS_VARIABLE, ""))).is_file():
        with refusals.open("a", encoding="utf-8") as file:
            file.write(f"{tool.name}\n")
    raise WorldMiss(f"{tool.name} was called in a child process, which a frozen world cannot serve")


if REFUSALS_VARIABLE in os.environ:
    STRAYS.append(refuse_in_child)
