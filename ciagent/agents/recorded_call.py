"""Makes one call of a Python agent, and returns its result and its steps as JSON data."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ciagent.agents.capture.hooks import install
from ciagent.agents.capture.recording import FRAMEWORK_TOOLS, RawStep, now_us, recording
from ciagent.agents.exceptions import RawFault, classify
from ciagent.agents.world.tool import WRAPPED
from ciagent.core.snapshot import snapshot, sound_text
from ciagent.core.usercode.threads import Raised, run_user_code


@dataclass
class RawReply:
    """What `replies.read_raw_reply` needs. It has an answer, a trace or a fault."""

    started_us: int
    ended_us: int = 0
    answer: str | None = None
    tool_calls: list[Any] | None = None
    """The calls that an `AgentResponse` listed. None if the agent did not set them."""
    trace: dict[str, Any] | None = None
    fault: RawFault | None = None
    steps: list[RawStep] = field(default_factory=list)
    wrapped_tools: list[str] = field(default_factory=list)
    traced_tools: list[str] = field(default_factory=list)
    """The tools whose every call during this one is among `steps`."""
    may_lack_calls: bool = False
    """Whether a wrapped tool may have run for this call without being recorded."""


async def call_and_record(call: Callable[[], object], patience_s: float) -> RawReply:
    install()
    reply = RawReply(now_us())
    with recording() as recorded:
        try:
            result = await run_user_code(call, patience_s)
        except Raised as raised:
            reply.fault = classify(raised)
        reply.ended_us = now_us()
        await recorded.wait_for_workers()
        reply.steps = recorded.steps()
    reply.wrapped_tools = sorted(WRAPPED.copy())
    if not recorded.used_other_processes:
        reply.traced_tools = sorted((WRAPPED | FRAMEWORK_TOOLS) - recorded.unattributed_tools)
    reply.may_lack_calls = recorded.used_other_processes or bool(recorded.unattributed_tools)
    if not reply.fault:
        _set_result(reply, result)
    return reply


def _set_result(reply: RawReply, result: object) -> None:
    if isinstance(result, str):
        reply.answer = sound_text(result)
        return
    # These import pydantic, which would double the start-up time of a rehearsal's processes.
    from ciagent.agents.arksim_types import AgentResponse
    from ciagent.core.upstream.models import Trace

    if isinstance(result, Trace):
        reply.trace = snapshot(result)
    elif isinstance(result, AgentResponse) and isinstance(result.content, str):
        reply.answer = sound_text(result.content)
        # An empty list says that no tool was used, but only if the agent gave it.
        if result.tool_calls or "tool_calls" in result.model_fields_set:
            reply.tool_calls = snapshot(result.tool_calls)
    else:
        what = _describe(result.content if isinstance(result, AgentResponse) else result)
        reply.fault = RawFault(kind="crash", message=f"the agent returned {what}", provider=None)


def _describe(result: object) -> str:
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        return "a generator. Join its pieces, and return the answer as a string."
    what = "None" if result is None else f"a value of type {type(result).__name__}"
    return f"{what}. Return the answer as a string, or a ciagent.models.Trace."
