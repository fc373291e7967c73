"""The decorator that lets a frozen world answer for a tool."""

import inspect
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar, overload

_P = ParamSpec("_P")
_R = TypeVar("_R")

REFUSALS_VARIABLE = "CIAGENT_WORLD_REFUSALS"
"""Set during a frozen replay, so that a child process knows. It names a file for its calls."""


class WorldMiss(Exception):
    """A frozen world has no fixture for this call. The real tool was not called."""


class WorldTool(NamedTuple):
    name: str
    function: Callable[..., Any]
    ignore: Sequence[str]


class RecordedToolError(Exception):
    """What the tool raised when the world was frozen."""


Serve = Callable[[WorldTool, tuple[Any, ...], dict[str, Any]], Any]

ACTIVE: ContextVar[Serve | None] = ContextVar("ciagent_world", default=None)
WRAPPED: set[str] = set()
STRAYS: list[Serve] = []
"""While a replay lasts, its last entry takes the calls that have lost `ACTIVE`."""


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
    active = ACTIVE.get

    def call(*args: Any, **kwargs: Any) -> Any:
        if not (serve := active() or (STRAYS and stray_server())):
            return function(*args, **kwargs)
        return serve(tool, args, kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        if not (serve := active() or (STRAYS and stray_server())):
            return await function(*args, **kwargs)
        served = serve(tool, args, kwargs)
        return await served if inspect.iscoroutine(served) else served

    return wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def stray_server() -> Serve | None:
    return next(iter(STRAYS[-1:]), None)  # another thread may just have emptied it


def refuse_in_child(tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from pathlib import Path

    if (refusals := Path(os.environ.get(REFUSALS_VARIABLE, ""))).is_file():
        with refusals.open("a", encoding="utf-8") as file:
            file.write(f"{tool.name}\n")
    raise WorldMiss(f"{tool.name} was called in a child process, which a frozen world cannot serve")


if REFUSALS_VARIABLE in os.environ:
    STRAYS.append(refuse_in_child)
