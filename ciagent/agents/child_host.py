"""The child's side of `child.py`: `python -m` runs it with the number of its socket.

Each request and each response is one frame of JSON, after its length.
"""

import asyncio
import atexit
import os
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ciagent.agents.base import Agent, AgentReply, Message, Respond
from ciagent.agents.child_guard import Guarded, Trespasses, guard
from ciagent.agents.faults import fault_of
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.secrets import key_marker
from ciagent.core.usercode.loading import accepts, find_reference
from ciagent.core.usercode.threads import run_user_code

LENGTH = struct.Struct("!Q")


class LoadRequest(Struct, tag=True):
    name: str
    adapter: str
    search: list[str]
    """The folders in which the user's modules are found."""
    guarded: Guarded = Guarded()


class CallRequest(Struct, tag=True):
    """A function of no argument."""

    reference: str


class TurnRequest(Struct, tag=True):
    """Another `conversation_id` ends the conversation that is open."""

    conversation_id: str
    run: int
    messages: list[Message]


class EndConversation(Struct, tag=True):
    pass


Request = LoadRequest | CallRequest | TurnRequest | EndConversation


class Response(Struct):
    reply: AgentReply
    trespasses: Trespasses
    """Since the process started."""


def frame(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload


class _Host:
    def __init__(self, load: LoadRequest) -> None:
        self._load = load
        self._talk = AsyncExitStack()
        self._open: tuple[str, Respond] | None = None
        self._agent: Agent
        self.trespasses = guard(load.guarded)

    async def serve(self, request: Request) -> AgentReply:
        try:
            return await self._serve(request) or AgentReply()
        except Exception as error:
            return AgentReply(fault=_fault(error))

    async def _serve(self, request: Request) -> AgentReply | None:
        match request:
            case CallRequest(reference):
                await run_user_code(self._find(reference))
            case EndConversation():
                await self._talk.aclose()
                await run_user_code(atexit._run_exitfuncs)
            case TurnRequest(conversation_id, run, messages):
                if self._open is None or self._open[0] != conversation_id:
                    await self._talk.aclose()
                    talk = self._agent.conversation(conversation_id, run)
                    self._open = conversation_id, await self._talk.enter_async_context(talk)
                return await self._open[1](messages)
        return None

    def _find(self, reference: str) -> Any:
        folders = [*map(Path, self._load.search)]
        module, attribute = find_reference(reference, folders, "module:function")
        return module.get(attribute)

    def import_agent(self) -> None:
        from ciagent.agents.capture.hooks import install

        install()
        found = self._find(self._load.adapter)
        if isinstance(found, type):
            from ciagent.agents.instance import ClassAgent
            from ciagent.agents.interface import AgentConfig

            self._agent = ClassAgent(found, AgentConfig(agent_name=self._load.name))
        elif accepts(found, None):
            from ciagent.agents.function import FunctionAgent

            self._agent = FunctionAgent(found)
        else:
            raise CiagentError(
                f"{self._load.adapter} is not a function of one argument",
                hint="It gets the question, and returns the answer.",
            )


def _fault(error: BaseException) -> Fault:
    if not isinstance(error, CiagentError):
        return fault_of(error)
    cause = fault_of(error.__context__ or error)  # an agent may call its provider on import
    return Fault(cause.kind, str(error).replace(f"{Path.cwd()}/", ""), cause.provider)


def _encoder(trespasses: Trespasses) -> Callable[[AgentReply], bytes]:
    encode = msgspec.json.Encoder(enc_hook=str).encode

    def encoded(reply: AgentReply) -> bytes:
        try:
            # Made anew each time, as the agent may have loaded more keys.
            return key_marker()(encode(Response(reply, trespasses)))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            fault = Fault(FaultKind.CRASH, f"its reply cannot be sent: {error}")
            return encode(Response(AgentReply(fault=fault), trespasses))

    return encoded


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    channel = socket.socket(fileno=descriptor)
    incoming = channel.makefile("rb")
    decode = msgspec.json.Decoder(Request).decode

    def receive() -> Any:
        if not (head := incoming.read(LENGTH.size)):
            os._exit(0)
        return decode(incoming.read(LENGTH.unpack(head)[0]))

    host = _Host(receive())
    encoded = _encoder(host.trespasses)
    reply = AgentReply()
    try:
        # On the main thread and outside any loop, as in production: it may set signal handlers.
        host.import_agent()
    except Exception as error:
        reply.fault = _fault(error)
    loop = asyncio.new_event_loop()
    while True:
        channel.sendall(frame(encoded(reply)))
        reply = loop.run_until_complete(host.serve(receive()))


if __name__ == "__main__":
    main(int(sys.argv.pop()))
