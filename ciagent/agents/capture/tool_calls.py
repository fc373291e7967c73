"""Records the calls of the tools that have `@world_tool` or are listed in the spec's `tools`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ciagent.agents.capture.recording import (
    WRAPPED_TOOL,
    RawStep,
    current,
    enclosing_span_id,
    new_id,
    note_unattributed,
    now_us,
)
from ciagent.agents.world import tool as world_tool
from ciagent.agents.world.calls import call_of
from ciagent.agents.world.tool import WorldTool
from ciagent.core.snapshot import snapshot
from ciagent.core.usercode.loading import describe


def watch() -> None:
    world_tool.record_call = _record_call


@contextmanager
def _record_call(
    tool: WorldTool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[Callable[[Any], Any]]:
    """Yields a function that records the tool's result, and returns it."""
    if not (recording := current()):
        note_unattributed(tool.name)
        yield lambda result: result
        return
    step: RawStep = {
        "source": WRAPPED_TOOL,
        "kind": "tool",
        "span_id": new_id(),
        "parent_id": enclosing_span_id(),
        "name": tool.name,
        "tool_name": tool.name,
        "started_us": now_us(),
    }
    with suppress(TypeError):  # the tool itself is about to raise it
        step["input"] = call_of(tool, args, kwargs).chosen
    recording.add(step.copy)

    def record_result(result: Any) -> Any:
        if tool.is_generator:
            return _record_pieces(result, step.setdefault("output", []))
        step["output"] = snapshot(result)
        return result

    try:
        yield record_result
    except BaseException as error:
        step["error"] = describe(error)
        raise
    finally:
        step["ended_us"] = now_us()


def _record_pieces(pieces: Any, recorded: list[Any]) -> Any:
    def record() -> Iterator[Any]:
        for piece in pieces:
            recorded.append(snapshot(piece))
            yield piece

    async def record_async() -> Any:
        async for piece in pieces:
            recorded.append(snapshot(piece))
            yield piece

    return record_async() if hasattr(pieces, "__aiter__") else record()
