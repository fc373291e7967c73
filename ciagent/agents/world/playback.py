"""Answers the tool calls of replayed conversations from their worlds, and notes the misses."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ciagent.agents.world.calls import WorldAnswer, WorldCall, shown_arguments
from ciagent.agents.world.file import FrozenTool, World
from ciagent.agents.world.matching import FixtureMatcher, Redact
from ciagent.agents.world.routing import ToolServer, route_stray_calls
from ciagent.agents.world.tool import REFUSALS_VARIABLE, STRAYS
from ciagent.core.files.scratch import scratch_folder

_MAX_MISSES = 100

_open: list["Playback"] = []


class Playback:
    """Serves one conversation's tool calls. Without a world, they go to the real tools."""

    def __init__(self, world: World | None, redact: Redact = lambda value: value) -> None:
        self.world = world
        self.misses: list[str] = []
        self.used: set[tuple[str, int]] = set()
        """The fixtures of sequences that have been served, by tool and index."""
        self.served: set[tuple[str, int]] = set()
        """All fixtures that have been served, by tool and index."""
        self._redact = redact
        self._lock = threading.Lock()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Marks the conversation as running, so that stray calls may be its own."""
        _open.append(self)
        try:
            yield
        finally:
            _open.remove(self)

    def active(self) -> AbstractContextManager[None]:
        """Serves the calls that are made in the current context."""
        return ToolServer(self.answer).active()

    def answer(self, call: WorldCall, in_thread: bool = False) -> WorldAnswer:
        # A thread that this conversation started may have become a worker for others.
        if in_thread and not (self.world and self in _open) and (self.world or STRAYS):
            return answer_stray_call(call)
        if self.world is None:
            return WorldAnswer(use_real_tool=True)
        frozen = self.world.tools.get(call.tool) or FrozenTool()
        matcher = FixtureMatcher(call, self._redact)
        matching = [n for n, each in enumerate(frozen.fixtures) if not matcher.differences(each)]
        with self._lock:
            index = next((n for n in matching if (call.tool, n) not in self.used), None)
            if frozen.sequence and index is not None:
                self.used.add((call.tool, index))
        if index is None:
            return self.miss(_explain_miss(matcher, self.world, frozen, len(matching)))
        self.served.add((call.tool, index))
        return WorldAnswer(frozen.fixtures[index].response, frozen.fixtures[index].error)

    def miss(self, message: str) -> WorldAnswer:
        """Notes a miss here, because the agent may catch the exception."""
        if len(self.misses) < _MAX_MISSES:
            self.misses.append(message)
        return WorldAnswer(miss=message)


def _explain_miss(matcher: FixtureMatcher, world: World, frozen: FrozenTool, used: int) -> str:
    call = matcher.shown_call()
    if used:
        return f"{call} was called again after its last fixture (the sequence has {used})"
    if not frozen.fixtures:
        return f"{call} has no fixture: the world's tools are {', '.join(world.tools) or 'none'}"
    nearest = min(frozen.fixtures, key=matcher.distance)
    return (
        f"{call} has no fixture. "
        f"The nearest is {matcher.call.tool}({shown_arguments(nearest.match)}), "
        f"which differs in {', '.join(matcher.differences(nearest))}"
    )


def answer_stray_call(call: WorldCall, in_thread: bool = False) -> WorldAnswer:
    """Answers a call from a thread that belongs to no conversation, such as a queue's worker."""
    if not (playbacks := _open[:]):
        message = f"{call.tool} was called outside the conversations of a frozen replay"
        return WorldAnswer(miss=message)
    first, *others = playbacks
    frozen = first.world.tools.get(call.tool) if first.world else None
    if others and (
        any(other.world is not first.world for other in others) or (frozen and frozen.sequence)
    ):
        message = (
            f"{call.tool} was called from a thread that several conversations share. "
            "Replay with --workers 1"
        )
        for other in others:
            other.miss(message)
        return first.miss(message)
    answer = first.answer(call)
    for other in others if answer.miss else ():
        other.miss(f"{answer.miss} (from a shared thread, so perhaps for another conversation)")
    return answer


def is_replaying() -> bool:
    return REFUSALS_VARIABLE in os.environ


@contextmanager
def guarded() -> Iterator[Callable[[], list[str]]]:
    """Inside this block, only a `Playback` without a world lets a real tool run.

    Threads that start in it, and exit handlers, stay blocked afterwards, because they may hold
    work that the agent delayed. It yields a function that lists the tools that were refused to
    child processes.
    """
    server, outer = ToolServer(answer_stray_call), os.environ.get(REFUSALS_VARIABLE)
    with scratch_folder() as folder:
        refusals = folder / "refusals"
        refusals.touch()
        os.environ[REFUSALS_VARIABLE] = str(refusals)
        route_stray_calls(server)
        try:
            yield lambda: refusals.read_text(encoding="utf-8").splitlines()
        finally:
            atexit.register(STRAYS.append, server)  # the last handler to be registered runs first
            STRAYS.remove(server)
            os.environ.pop(REFUSALS_VARIABLE, None)
            os.environ.update({REFUSALS_VARIABLE: outer} if outer else {})
