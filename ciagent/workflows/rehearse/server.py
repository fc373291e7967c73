"""Runs an agent's HTTP server inside a copy, with the same methods as `ChildAgent`."""

import asyncio
import json
import os
import re
import socket
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.child import LiveFileUse
from ciagent.agents.child_guard import Guarded
from ciagent.agents.remote.agent import RemoteAgent
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.spec.schema import Endpoint
from ciagent.core.usercode.interpreter import environment_for
from ciagent.core.usercode.process_group import ProcessGroup
from ciagent.workflows.rehearse.environment import variable_of
from ciagent.workflows.rehearse.profile import PORT
from ciagent.workflows.rehearse.startup import sitecustomize

_POLL_S = 0.05
_PLACEHOLDER = re.compile(r"\$\{(port|copy|agent|profile|(?:primary|fallback)\.\w+)\}")
_ports_in_use: set[int] = set()


@contextmanager
def free_port() -> Iterator[int]:
    """A free port that no other attempt has been given, even if its server has not yet bound it."""
    port = None
    while port is None or port in _ports_in_use:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    _ports_in_use.add(port)
    try:
        yield port
    finally:
        _ports_in_use.remove(port)


def endpoint_on(endpoint: Endpoint, port: int) -> Endpoint:
    return endpoint.model_copy(update={"url": endpoint.url.replace(PORT, str(port))})


def server_environment(
    environment: Mapping[str, str],
    python: Path | None,
    guarded: Guarded,
    copies: Mapping[str, str],
    log: Path,
) -> dict[str, str]:
    """Adds the variables that make each Python process of the server run our `sitecustomize`."""
    settings = {"guarded": asdict(guarded), "copies": copies, "log": str(log)}
    folders = [str(Path(sitecustomize.__file__).parent), environment.get("PYTHONPATH")]
    return {
        **(environment_for(python, environment) if python else environment),
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "PYTHONUNBUFFERED": "1",
        sitecustomize.SETTINGS_VARIABLE: json.dumps(settings),
    }


class AgentServer:
    def __init__(
        self, endpoint: Endpoint, port: int, copy: Path, environment: Mapping[str, str], log: Path
    ) -> None:
        """`log` is where the server's Python processes list the live files that they use."""
        endpoint = endpoint_on(endpoint, port)
        self._remote, self._address = RemoteAgent(endpoint), (urlsplit(endpoint.url).hostname, port)
        self._copy, self._environment, self._log = copy, environment, log
        self._groups: list[ProcessGroup] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for group in self._groups:
            group.close()

    async def start(self, command: str) -> Fault | None:
        """Runs the command, and waits until the port accepts connections."""
        server = self._run(command)
        while server.process.poll() is None:
            with suppress(OSError):
                (await asyncio.open_connection(*self._address))[1].close()
                return None
            await asyncio.sleep(_POLL_S)
        return Fault(FaultKind.CRASH, f"before it listened on {PORT}, it {server.how_it_ended()}")

    async def call(self, command: str) -> Fault | None:
        """Runs another command to its end."""
        job = self._run(command)
        while (code := job.process.poll()) is None:
            await asyncio.sleep(_POLL_S)
        return Fault(FaultKind.CRASH, f"the command {job.how_it_ended()}") if code else None

    @asynccontextmanager
    async def conversation(self, conversation_id: str, run: int) -> AsyncIterator[Respond]:
        async with self._remote.conversation(conversation_id, run) as respond:
            yield partial(self._respond, respond)

    async def _respond(self, respond: Respond, messages: Sequence[Message]) -> AgentReply:
        reply = await respond(messages)
        # A 5xx or a lost connection is the agent's own crash here, and no provider's outage.
        if reply.fault and reply.fault.kind is FaultKind.OUTAGE:
            hint = "--verbose shows what the server printed"
            reply.fault = Fault(FaultKind.CRASH, f"{reply.fault.message} ({hint})")
        return reply

    def printed(self) -> str:
        return "".join(group.printed() for group in self._groups)

    @property
    def live_file_use(self) -> LiveFileUse:
        use = LiveFileUse()
        for line in self._log.read_text("utf-8").splitlines() if self._log.exists() else ():
            use.add(*json.loads(line))
        return use

    def _run(self, command: str) -> ProcessGroup:
        # The shell expands each placeholder from its variable, so no value is read as a command.
        script = _PLACEHOLDER.sub(lambda found: f"${{{variable_of(found[1])}}}", command)
        self._groups.append(ProcessGroup(["/bin/sh", "-c", script], self._copy, self._environment))
        return self._groups[-1]
