"""A Python agent in a child process, which may be another Python. `child_host` is its other side.

`HostedAgent` serves a whole run from one process. `ChildAgent` serves one attempt of a rehearsal.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ciagent.agents import child_host
from ciagent.agents.adapters import AdapterInfo, AdapterSettings
from ciagent.agents.base import AgentReply, Message, Respond, as_dicts
from ciagent.agents.capture.recording import new_id
from ciagent.agents.capture.upstream_trace import READERS
from ciagent.agents.child_host import LoadRequest
from ciagent.agents.faults import AgentFailed, fault_of, read_fault
from ciagent.agents.recorded_call import RawReply
from ciagent.agents.replies import read_raw_reply
from ciagent.agents.world import spec_tools
from ciagent.agents.world.calls import WorldCall
from ciagent.agents.world.playback import answer_stray_call, is_replaying
from ciagent.agents.world.routing import ToolServer
from ciagent.agents.world.tool import ACTIVE
from ciagent.core.outcome import Fault
from ciagent.core.usercode import host
from ciagent.core.usercode.channel import ProcessEnded
from ciagent.core.usercode.process import EXIT_TIMEOUT_S, RestartingProcess, UserProcess

_HOST = child_host.__name__


class HostedAgent:
    """Runs under the spec's `python`. Conversations run concurrently, as they do in this process.

    If the process dies, the conversations in it end with a fault, and later ones get a new process.
    """

    def __init__(self, python: Path, settings: AdapterSettings) -> None:
        self._spec_lists_tools = bool(settings.tools)
        # Kept after a conversation has ended, since threads that it started may still call tools.
        self._servers: dict[str | None, ToolServer] = {None: ToolServer(answer_stray_call)}
        handlers = READERS | {"tool_call": partial(_answer_tool_call, self._servers)}
        self._process = RestartingProcess(python, "agent", handlers)
        info = self._process.set_up(
            f"{_HOST}:load", settings=asdict(settings), is_replay=is_replaying()
        )
        self.info = AdapterInfo(**info)

    def unwrapped_tools(self, names: Sequence[str], folder: Path) -> dict[str, str | None]:
        function = f"{spec_tools.__name__}:find_unwrapped"
        return dict(self._process.call_blocking(function, names=names, folder=str(folder)))

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        process, server = await self._process.running(), ACTIVE.get()
        conversation = _ChildConversation(
            process, conversation_id, bool(server), self._spec_lists_tools
        )
        if server:
            self._servers[conversation.key] = server
        await conversation.start()
        try:
            yield conversation.respond
        finally:
            await conversation.end()


def _answer_tool_call(
    servers: Mapping[str | None, ToolServer],
    key: str | None,
    call: dict[str, Any],
    in_thread: bool,
) -> dict[str, Any]:
    return vars(servers[key].ask(WorldCall(**call), in_thread))


class _ChildConversation:
    def __init__(
        self, process: UserProcess, conversation_id: str, has_world: bool, spec_lists_tools: bool
    ) -> None:
        self.key = new_id()
        self._conversation_id = conversation_id
        self._call = partial(process.call, key=self.key, has_world=has_world)
        self._spec_lists_tools = spec_lists_tools

    async def start(self) -> None:
        if fault := await self._call(f"{_HOST}:start_conversation", chat_id=self._conversation_id):
            raise AgentFailed(fault)

    async def respond(self, messages: Sequence[Message]) -> AgentReply:
        try:
            raw = await self._call(f"{_HOST}:take_turn", messages=as_dicts(messages))
        except ProcessEnded as ended:
            return AgentReply(fault=fault_of(ended))
        return read_raw_reply(RawReply(**raw), spec_lists_tools=self._spec_lists_tools)

    async def end(self) -> None:
        with suppress(ProcessEnded):  # each turn has its answer or its fault already
            if fault := await self._call(f"{_HOST}:end_conversation"):
                raise AgentFailed(fault)


@dataclass
class LiveFileUse:
    """The guarded files that the agent read, and those that it was refused to change."""

    read: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)

    def add(self, path: str, writes: bool) -> None:
        (self.refused if writes else self.read).add(path)


class ChildAgent:
    """Runs in its own folder and environment, for the length of an `async with` block."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], python: Path | None = None
    ) -> None:
        """Without `python`, it runs under ciagent's own interpreter."""
        self._folder, self._environment = folder, environment
        self._python = python or Path(sys.executable)
        self.live_file_use = LiveFileUse()

    async def __aenter__(self) -> "ChildAgent":
        handlers = READERS | {"live_file": self.live_file_use.add}
        self._process = UserProcess(
            self._python, "agent", handlers, self._folder, self._environment, keep_output=True
        )
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                with suppress(asyncio.TimeoutError, ProcessEnded):
                    await asyncio.wait_for(self._process.call(host.SHUT_DOWN), EXIT_TIMEOUT_S)
        finally:
            self._process.close()

    async def load(self, load: LoadRequest) -> Fault | None:
        """Imports the agent. Call this first."""
        self._load = load
        return await self._call("load_in_copy", fields=asdict(load))

    async def call(self, reference: str) -> Fault | None:
        """Calls a function of the user's that takes no argument."""
        return await self._call("call_function", reference=reference, search=self._load.search)

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        """Every failure comes back as a reply's fault. A cancelled turn kills the process."""
        conversation = _ChildConversation(
            self._process, conversation_id, False, bool(self._load.tools)
        )
        has_started = False

        async def respond(messages: Sequence[Message]) -> AgentReply:
            nonlocal has_started
            try:
                if not has_started:
                    await conversation.start()
                    has_started = True
                return await conversation.respond(messages)
            except asyncio.CancelledError:
                self._process.kill()
                raise
            except (AgentFailed, ProcessEnded) as error:
                return AgentReply(fault=fault_of(error))

        yield respond
        if has_started:
            with suppress(asyncio.TimeoutError, AgentFailed):
                await asyncio.wait_for(conversation.end(), EXIT_TIMEOUT_S)

    def printed(self) -> str:
        """The end of its standard output and standard error, with API keys removed."""
        return self._process.printed()

    async def _call(self, function: str, **arguments: Any) -> Fault | None:
        try:
            fault = await self._process.call(f"{_HOST}:{function}", **arguments)
        except asyncio.CancelledError:
            self._process.kill()
            raise
        except ProcessEnded as ended:
            return fault_of(ended)
        return read_fault(fault) if fault else None
