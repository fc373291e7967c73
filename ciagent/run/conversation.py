"""Holding one conversation with an agent, under a deadline for each turn."""

import asyncio
import random
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from msgspec import Struct

from ciagent.agents.base import AgentReply, Message, Respond
from ciagent.agents.faults import fault_of
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.snapshot import sound_text
from ciagent.core.span_content import find_content
from ciagent.core.trace import TRACED_TOOLS, Span, SpanKind
from ciagent.run.case import Case
from ciagent.run.step_timer import StepTimer

_RETRIED_FAULTS = (FaultKind.RATE_LIMIT, FaultKind.OUTAGE)
# The agent may seed the `random` module, and `os.urandom` makes each call wait for other threads.
_ids = random.Random()
_FIRST_WAIT_S = 1.0
_ENDING_OF_FAULT = {FaultKind.MAX_COST: "max-cost-aborted", FaultKind.WORLD_MISS: "world-miss"}


class Conversation(Struct, kw_only=True):
    """A finished attempt that has not been graded yet."""

    case_id: str
    run: str
    trace_ids: list[str] = []
    spans: list[Span] = []
    fault: Fault | None = None
    ended_by: str | None = None
    retries: int = 0
    run_spent_usd: float = 0
    """What the whole run had cost when this attempt ended."""


@dataclass(frozen=True, slots=True)
class Limits:
    timeout_s: float = 120
    retries: int = 0


def _new_id() -> str:
    return _ids.randbytes(16).hex()


async def converse(
    case: Case, run: int, timer: StepTimer, retries: int, dataset: str
) -> Conversation:
    assert case.agent is not None
    conversation = Conversation(case_id=case.case_id, run=str(run))
    conversation_id = _new_id()
    stack = AsyncExitStack()
    try:
        try:
            with timer:
                respond = await stack.enter_async_context(
                    case.agent.conversation(conversation_id, run)
                )
            await _take_turns(conversation, case, respond, timer, retries)
        finally:
            with timer:
                await stack.aclose()
    except Exception as error:  # starting and closing run the user's code too
        conversation.fault = conversation.fault or fault_of(error)
    if conversation.fault:
        conversation.ended_by = _ENDING_OF_FAULT.get(conversation.fault.kind, "infra-error")
    for root in (span for span in conversation.spans if span.span_id == span.trace_id):
        root.dataset, root.cluster, root.tags = dataset, case.case_id, list(case.tags) or None
        root.session_id = conversation_id if len(conversation.trace_ids) > 1 else None
    return conversation


async def _take_turns(
    conversation: Conversation, case: Case, respond: Respond, timer: StepTimer, retries: int
) -> None:
    history = [Message("system", case.system)] if case.system else []
    while len(conversation.trace_ids) != case.max_turns:
        said = await case.user.say(history, int(conversation.run))
        if not isinstance(said, str):
            conversation.fault, conversation.ended_by = said, case.user.ending
            return
        history.append(Message("user", said))
        forbidden_calls: list[Span] = []
        for retry in range(retries + 1):
            if retry:
                conversation.retries += 1
                await asyncio.sleep(_FIRST_WAIT_S * 2 ** (retry - 1))
            started_us = time.time_ns() // 1000
            reply = await _reply(respond, history, timer)
            if retry == retries or not (reply.fault and reply.fault.kind in _RETRIED_FAULTS):
                break
            # A retry replaces the steps of the failed try, but it cannot undo a forbidden call.
            forbidden_calls += [
                span
                for span in reply.spans
                if (span.tool_name or span.name) in case.forbidden_tools
                and span.kind is SpanKind.TOOL
            ]
        reply.spans[:0] = forbidden_calls
        _add_turn(conversation, said, reply, started_us)
        if reply.fault:
            conversation.fault = reply.fault
            return
        history.append(Message("assistant", reply.answer or ""))
        if case.stop_tool and any(case.stop_tool in tools_of(span) for span in reply.spans):
            conversation.ended_by = "stop-when-event"
            return
    conversation.ended_by = "max-turns-reached"


async def _reply(respond: Respond, history: Sequence[Message], timer: StepTimer) -> AgentReply:
    try:
        with timer:
            return await respond(tuple(history))
    except Exception as error:
        if timer.expired:
            late = f"no answer within {timer.timeout_s:g} s (timeout_s)"
            return AgentReply(fault=Fault(FaultKind.TIMEOUT, late))
        return AgentReply(fault=fault_of(error))


def _add_turn(
    conversation: Conversation, question: str, reply: AgentReply, started_us: int
) -> None:
    trace_id = _new_id()
    for span in reply.spans:
        span.trace_id = trace_id
    root = Span(
        trace_id=trace_id,
        span_id=trace_id,
        kind=SpanKind.TRACE,
        started_us=reply.started_us or started_us,
        ended_us=reply.ended_us or time.time_ns() // 1000,
        question=sound_text(question),
        answer=None if reply.fault else sound_text(reply.answer or ""),
        error=sound_text(reply.fault.message) if reply.fault else None,
        attributes=None if reply.traced_tools is None else {TRACED_TOOLS: reply.traced_tools},
    )
    conversation.trace_ids.append(trace_id)
    conversation.spans += [root, *reply.spans]


def tools_of(span: Span) -> list[str | None]:
    if span.kind is SpanKind.TOOL:
        return [span.tool_name or span.name]
    if span.kind is SpanKind.LLM:
        find_content(span)
    return [*(span.requested_tools or ())]
