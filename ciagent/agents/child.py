"""A Python agent in a process of its own, with a working folder and an environment of its own.

Requests and replies go over a socket, so nothing that the agent prints can corrupt them. The
process and all that it starts end with the `async with` block, and with us, however we end.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from ciagent.agents import child_host
from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.child_guard import Trespasses
from ciagent.agents.child_host import (
    LENGTH,
    CallRequest,
    EndConversation,
    LoadRequest,
    Request,
    Response,
    TurnRequest,
    frame,
)
from ciagent.agents.faults import shortened
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.secrets import without_secrets

# It leads the process group, and kills it once our end of its input closes. A thread in the child
# could not be relied on for that: native code may hold the interpreter for ever.
_WATCHDOG = ("/bin/sh", "-c", "read _; kill -s KILL 0")
_POLL_S = 0.05
_LEAVING_S = 2.0
_PRINTED_BYTES = 1 << 16
_decode = msgspec.json.Decoder(Response).decode


class ChildAgent:
    """Serves one request at a time. One that is cancelled kills the process."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = folder, environment
        self._held = ExitStack()
        self._is_killed = False
        self.trespasses = Trespasses()

    async def __aenter__(self) -> Self:
        with ExitStack() as held:
            self._output = held.enter_context(tempfile.TemporaryFile())
            self._watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0)
            held.enter_context(self._watchdog)
            ours, theirs = map(held.enter_context, socket.socketpair())
            self._process = subprocess.Popen(
                # With -P, a file of the user's cannot shadow a module that the host needs.
                [sys.executable, "-P", "-u", "-m", child_host.__name__, str(theirs.fileno())],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                process_group=self._watchdog.pid,
            )
            held.callback(self._kill)
            theirs.close()
            self._reader, self._writer = await asyncio.open_connection(sock=ours)
            held.callback(self._writer.transport.abort)
            self._held = held.pop_all()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        with self._held:
            if error_type is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._request(EndConversation()), _LEAVING_S)

    async def load(self, load: LoadRequest) -> Fault | None:
        """Import the agent. This comes first."""
        return (await self._request(load)).fault

    async def call(self, reference: str) -> Fault | None:
        """Call a function of the user's, which takes no argument."""
        return (await self._request(CallRequest(reference))).fault

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        yield partial(self._respond, conversation_id, run)

    def printed(self) -> str:
        """The end of what it wrote to standard output and standard error, without keys."""
        descriptor = self._output.fileno()
        start = max(0, os.fstat(descriptor).st_size - _PRINTED_BYTES)
        text = os.pread(descriptor, _PRINTED_BYTES, start).decode(errors="replace")
        # A line that was cut may begin in the middle of a key.
        return without_secrets(text.partition("\n")[2] if start else text)

    async def _respond(
        self, conversation_id: str, run: int, messages: Sequence[Message]
    ) -> AgentReply:
        return await self._request(TurnRequest(conversation_id, run, [*messages]))

    async def _request(self, request: Request) -> AgentReply:
        if self._is_killed:
            return AgentReply(fault=Fault(FaultKind.CRASH, "the agent's process has ended"))
        self._writer.write(frame(msgspec.json.encode(request)))
        reading = asyncio.ensure_future(self._read())
        try:
            # A process that it forked may keep the socket open after it has died.
            while not reading.done() and self._process.poll() is None:
                await asyncio.wait([reading], timeout=_POLL_S)
            response = await asyncio.wait_for(reading, _POLL_S)
        except (TimeoutError, EOFError, OSError):
            return AgentReply(fault=await self._death())
        except msgspec.DecodeError as error:
            return AgentReply(fault=Fault(FaultKind.CRASH, f"its reply cannot be read: {error}"))
        except asyncio.CancelledError:
            reading.cancel()
            self._kill()
            raise
        self.trespasses = response.trespasses
        return response.reply

    async def _read(self) -> Response:
        (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
        return _decode(await self._reader.readexactly(length))

    async def _death(self) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, _LEAVING_S)
        self._kill()
        code = self._process.returncode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        last = " ".join(self.printed().splitlines()[-3:])
        said = f", after printing: {shortened(last)}" if last.strip() else ""
        return Fault(FaultKind.CRASH, f"the agent's process ended with {how}{said}")

    def _kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            # The group's number cannot have been reused, as its leader is not yet waited for.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._process.kill()  # it may have left the group
            self._process.wait()
