"""One attempt: a fresh copy, the agent's process in it, the changes, and the question."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import msgspec

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.capture.recording import new_id
from ciagent.agents.child import ChildAgent, LiveFileUse
from ciagent.agents.child_guard import Guarded
from ciagent.agents.child_host import LoadRequest
from ciagent.core.files.scratch import remove_folder
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.trace import Span, SpanKind
from ciagent.workflows.rehearse.changes.draft import Patch
from ciagent.workflows.rehearse.environment import ResolvedAgent
from ciagent.workflows.rehearse.gateway import Gateway, without_keys
from ciagent.workflows.rehearse.live_folders import FileTree
from ciagent.workflows.rehearse.model_calls import direct_calls, fault_of_attempt, summarise_calls
from ciagent.workflows.rehearse.profile import ProfileFile
from ciagent.workflows.rehearse.record import CALL_SUMMARY_SPAN, CallSummary, ProviderFailure
from ciagent.workflows.rehearse.server import AgentServer, free_port, server_environment

UNCHANGED = Patch({})

_Process = ChildAgent | AgentServer
_Start = Callable[[], Awaitable[Fault | None]]


@dataclass(frozen=True, kw_only=True)
class Workspace:
    """What all the attempts of a sweep share."""

    profile_file: ProfileFile
    snapshot: FileTree
    guarded: Guarded
    folder: Path
    echo: Callable[[str], None] | None = None
    """Called with what the agents print."""

    @asynccontextmanager
    async def copy(self) -> AsyncIterator[Path]:
        copy, stop = Path(tempfile.mkdtemp(prefix="copy-", dir=self.folder)), Event()
        try:
            await asyncio.to_thread(self.snapshot.copy_to, copy, stop)
            yield copy
        finally:
            stop.set()
            await asyncio.to_thread(remove_folder, copy)


class _SetupFailed(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


@dataclass(frozen=True)
class AgentInCopy:
    workspace: Workspace
    resolved: ResolvedAgent
    patch: Patch = UNCHANGED
    warm_up: bool = False
    failure: ProviderFailure | None = None

    def conversation(self, conversation_id: str, run: int) -> AbstractAsyncContextManager[Respond]:
        # The copy is made for each reply, so that a retry also has a fresh one.
        return nullcontext(partial(self._attempt, conversation_id, run))

    async def start_fault(self) -> Fault | None:
        """Starts the agent without a question, and returns the fault if that fails."""
        return (await self._attempt("", 1, ())).fault

    async def _attempt(
        self, conversation_id: str, run: int, messages: Sequence[Message]
    ) -> AgentReply:
        async with (
            self.workspace.copy() as copy,
            Gateway(self.resolved.endpoints) as gateway,
            self._process(copy, gateway) as (process, start),
        ):
            setup_calls = None
            try:
                await self._prepare(process, start, copy, messages)
                setup_calls, gateway.failure = len(gateway.calls), self.failure
                reply = AgentReply()
                if messages:
                    reply = await self._ask(process, conversation_id, run, messages)
                if not reply.fault:
                    await gateway.ignore_open_calls()
            except _SetupFailed as stopped:
                reply = AgentReply(fault=stopped.fault)
            if self.workspace.echo and (printed := process.printed().strip()):
                self.workspace.echo(without_keys(printed, self.resolved.endpoints))
        setup = gateway.calls[:setup_calls]
        calls = gateway.calls[len(setup) :]
        direct = direct_calls(reply.spans, calls, self.resolved)
        calls_made = summarise_calls(setup, [*calls, *direct])
        self._add_uncaptured(reply, [call.span for call in calls if call.span])
        fault = self._live_access_fault(process.live_file_use, calls_made)
        if fault := fault or fault_of_attempt(reply, calls_made, self.resolved):
            message = without_keys(fault.message, self.resolved.endpoints).replace(f"{copy}/", "")
            reply.fault = Fault(fault.kind, message, fault.provider)
        reply.spans.append(_span_of(calls_made))
        return reply

    @asynccontextmanager
    async def _process(
        self, copy: Path, gateway: Gateway
    ) -> AsyncIterator[tuple[_Process, _Start]]:
        """Yields the agent's process, and the function that starts the agent in it."""
        workspace, agent, python = self.workspace, self.resolved.profile, self.resolved.python
        root, guarded = workspace.profile_file.root, workspace.guarded
        copies = {
            str(live): str(copy / place) for live, place in workspace.snapshot.sources.items()
        }
        environment = partial(self.resolved.environment, copy, workspace.snapshot, gateway.urls)
        if agent.adapter:
            search = [str(copy), str(root)]
            load = LoadRequest(self.resolved.name, agent.adapter, search, guarded, copies)
            async with ChildAgent(copy, environment(0), python) as child:
                yield child, partial(child.load, load)
            return
        assert agent.command and agent.endpoint
        # These packages are too many to copy, and Node.js finds them only by their folder.
        if (packages := root / "node_modules").is_dir():
            (copy / packages.name).symlink_to(packages)
        log = copy.with_suffix(".log")
        with free_port() as port:
            variables = server_environment(environment(port), python, guarded, copies, log)
            async with AgentServer(agent.endpoint, port, copy, variables, log) as server:
                yield server, partial(server.start, agent.command)

    async def _prepare(
        self, process: _Process, start: _Start, copy: Path, messages: Sequence[Message]
    ) -> None:
        """Without a warm-up, the agent never sees the copy unchanged."""
        agent = self.resolved.profile
        if not self.warm_up:
            await asyncio.to_thread(self.patch.apply_to, copy)
        await self._step("while it was imported" if agent.adapter else "while it started", start())
        if self.warm_up:
            if fault := (await self._ask(process, new_id(), 1, messages)).fault:
                raise _SetupFailed(_during("while it warmed up", fault))
            await asyncio.to_thread(self.patch.apply_to, copy)
        if agent.refresh and messages:
            await self._step(f"in {agent.refresh}", process.call(agent.refresh))

    async def _step(self, when: str, step: Awaitable[Fault | None]) -> None:
        limit_s = self.workspace.profile_file.profile.start_timeout_s
        try:
            fault = await asyncio.wait_for(step, limit_s)
        except TimeoutError:
            fault = Fault(FaultKind.TIMEOUT, f"not done within {limit_s:g} s (start_timeout_s)")
        if fault:
            raise _SetupFailed(_during(when, fault))

    async def _ask(
        self, process: _Process, conversation_id: str, run: int, messages: Sequence[Message]
    ) -> AgentReply:
        """The deadline is enforced here, so that a timeout can be traced to a provider."""
        limit_s = self.workspace.profile_file.profile.timeout_s
        try:
            async with (
                asyncio.timeout(limit_s),
                process.conversation(conversation_id, run) as respond,
            ):
                return await respond(messages)
        except TimeoutError:
            return AgentReply(
                fault=Fault(FaultKind.TIMEOUT, f"no answer within {limit_s:g} s (timeout_s)")
            )

    def _live_access_fault(self, use: LiveFileUse, calls_made: CallSummary) -> Fault | None:
        def places(paths: set[str]) -> list[str]:
            place_of, root = self.workspace.snapshot.place_of, self.workspace.profile_file.root
            return sorted(place_of(Path(path)) or os.path.relpath(path, root) for path in paths)

        advice = "Have it find its files from the working folder, or from $CIAGENT_COPY."
        calls_made.refused_writes = places(use.refused)
        if calls_made.refused_writes:
            what = f"tried to write to the live {calls_made.refused_writes[0]}, and was stopped"
        elif read := [p for p in places(use.read) if p in self.patch.contents]:
            what = f"read the live {read[0]}, where the change was not made"
        else:
            return None
        return Fault(FaultKind.CRASH, f"the agent {self.resolved.name} {what}. {advice}")

    def _add_uncaptured(self, reply: AgentReply, spans: list[Span]) -> None:
        """Adds the gateway's spans if none of the agent's own model calls was captured."""
        if spans and not any(span.kind is SpanKind.LLM for span in reply.spans):
            text = without_keys(msgspec.json.encode(spans).decode(), self.resolved.endpoints)
            # A server's reply may report the usage of the same calls.
            own = [s for s in reply.spans if s.kind is not SpanKind.TRACE or not s.input_tokens]
            reply.spans = own + msgspec.json.decode(text, type=list[Span])


def _during(when: str, fault: Fault) -> Fault:
    return Fault(fault.kind, f"{when}: {fault.message}", fault.provider)


def _span_of(calls_made: CallSummary) -> Span:
    """Its kind is not a step of the agent, which would imply that tool use was observed."""
    attributes = msgspec.to_builtins(calls_made)
    return Span(
        trace_id="",
        span_id=new_id(),
        kind=SpanKind.TRACE,
        name=CALL_SUMMARY_SPAN,
        attributes=attributes,
    )
