"""One call of an agent that lives in this process, from the call to its `Reply`."""

import inspect
import time
from collections.abc import Callable

from ciagent import models
from ciagent.agents.base import Reply
from ciagent.agents.faults import fault_of
from ciagent.compat.traces import answer_of, spans_of
from ciagent.outcome import Fault, FaultKind
from ciagent.snapshot import sound_text
from ciagent.threads import Raised, run_user_code


async def call_agent(call: Callable[[], object], patience_s: float) -> Reply:
    started_us = time.time_ns() // 1000
    try:
        result = await run_user_code(call, patience_s)
    except Raised as raised:
        return Reply(fault=fault_of(raised.error))
    try:
        return _reply(result, started_us)
    except Exception as error:  # a Trace's fields can be set to anything
        return _crash(f"returned a Trace that cannot be read: {fault_of(error).message}")


def _reply(result: object, started_us: int) -> Reply:
    if isinstance(result, str):
        return Reply(answer=sound_text(result))
    if isinstance(result, models.Trace):
        reply = Reply(answer=answer_of(result))
        if reply.answer is None:
            reply = _crash('returned a Trace with no answer. Set metadata["final_output"].')
        reply.spans = spans_of(result, started_us)
        return reply
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        return _crash("returned a generator. Join its pieces, and return the answer as a string.")
    what = "None" if result is None else f"a value of type {type(result).__name__}"
    return _crash(f"returned {what}. Return the answer as a string, or a ciagent.models.Trace.")


def _crash(what: str) -> Reply:
    return Reply(fault=Fault(FaultKind.CRASH, f"the agent {what}"))
