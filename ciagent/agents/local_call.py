"""One call of an agent that lives in this process, from the call to its `AgentReply`."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

from ciagent.agents.base import AgentReply
from ciagent.agents.capture.hooks import install
from ciagent.agents.capture.recording import now_us, recording
from ciagent.agents.faults import fault_of
from ciagent.agents.tools import listed_tools, no_tool_used, with_told_tools
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.snapshot import sound_text
from ciagent.core.trace import Span, SpanKind
from ciagent.core.usercode.loading import describe
from ciagent.core.usercode.threads import Raised, run_user_code

if TYPE_CHECKING:
    from ciagent.agents.interface import AgentResponse


async def call_agent(call: Callable[[], object], patience_s: float) -> AgentReply:
    install()
    started_us = now_us()
    with recording() as steps:
        try:
            result = await run_user_code(call, patience_s)
        except Raised as raised:
            result = fault_of(raised)
        ended_us = now_us()
        await steps.settle()
        captured = steps.spans()
    try:
        reply = _reply(result, captured, started_us)
    except Exception as error:  # its fields can be set to anything
        what = f"returned a {type(result).__name__} that cannot be read: {describe(error)}"
        reply = _crash(what, captured)
    reply.started_us, reply.ended_us = started_us, reply.ended_us or ended_us
    return reply


def _reply(result: object, captured: list[Span], started_us: int) -> AgentReply:
    if isinstance(result, str):
        return AgentReply(answer=sound_text(result), spans=captured)
    if isinstance(result, Fault):
        return AgentReply(fault=result, spans=captured)
    # These bring pydantic, which would double the start of a rehearsal's every process.
    from ciagent.agents.interface import AgentResponse
    from ciagent.core.upstream import models
    from ciagent.core.upstream.traces import answer_of, spans_of

    if isinstance(result, models.Trace):
        spans = _with_model_calls(spans_of(result, started_us), captured)
        if (answer := answer_of(result)) is None:
            return _crash('returned a Trace with no answer. Set metadata["final_output"].', spans)
        stated = (span.ended_us for span in spans if span.kind is SpanKind.TRACE)
        return AgentReply(answer=answer, spans=spans, ended_us=next(filter(None, stated), None))
    if isinstance(result, AgentResponse):
        return AgentReply(answer=sound_text(result.content), spans=_with_tools(result, captured))
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        what = "a generator. Join its pieces, and return the answer as a string."
    else:
        what = "None" if result is None else f"a value of type {type(result).__name__}"
        what += ". Return the answer as a string, or a ciagent.models.Trace."
    return _crash(f"returned {what}", captured)


def _with_model_calls(record: list[Span], captured: list[Span]) -> list[Span]:
    """What the agent says of itself stands. Captured calls are added only where it has none."""
    if any(span.kind is SpanKind.LLM or span.input_tokens is not None for span in record):
        return record
    calls = [span for span in captured if span.kind is SpanKind.LLM]
    for position, span in enumerate(calls, len(record)):
        span.position = position
    return record + calls


def _with_tools(response: "AgentResponse", captured: list[Span]) -> list[Span]:
    told = listed_tools(response.tool_calls)
    # An empty list is the agent's word that it used none; a default is not.
    if not (told or captured) and "tool_calls" in response.model_fields_set:
        return [no_tool_used()]
    return with_told_tools(captured, told)


def _crash(what: str, spans: list[Span]) -> AgentReply:
    return AgentReply(fault=Fault(FaultKind.CRASH, f"the agent {what}"), spans=spans)
