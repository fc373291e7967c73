"""The Agent Trajectory Interchange Format, 1.0 to 1.8: a span for each step and each tool call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ciagent import CiagentError
from ciagent.core.messages import read_reply
from ciagent.importer import Importer, Origin, Span, SpanKind, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text

_VERSION = re.compile(r"(?:ATIF-?)?v?(\d+)(?:\.\d+)*", re.IGNORECASE)
_AGENT_SOURCES = ("agent", "assistant")


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    version = str(record.get("schema_version"))
    return version.upper().startswith("ATIF") or (
        isinstance(record.get("steps"), list) and "agent" in record
    )


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    version = _VERSION.fullmatch(str(record.get("schema_version")))
    if version and int(version[1]) != 1:
        raise CiagentError(f"{version[0]} is not ATIF 1.x", hint="Upgrade ciagent.")
    steps = [step for step in listed(record.get("steps")) if isinstance(step, dict)]
    if not steps:
        raise CiagentError("the ATIF trajectory has no steps")
    own = [step for step in steps if not step.get("is_copied_context")]
    replies = [step for step in own if step.get("source") in _AGENT_SOURCES]
    # A session id is shared by sub-agents and continuations, which begin differently. The key
    # leaves out later steps, so that a trajectory that has grown is still the same one.
    opening = steps[: steps.index(replies[0]) + 1] if replies else steps
    key = fields.content_key([[first(s, "message"), s.get("timestamp")] for s in opening])
    own_id = text(record.get("trajectory_id"))
    trace_id = own_id or text(record.get("session_id")) or key
    asked = [step for step in (*own, *steps) if step.get("source") == "user"]

    whole = Span(
        trace_id=trace_id,
        span_id="trajectory",
        kind=SpanKind.TRACE,
        name=text(mapping(record.get("agent")).get("name")),
        session_id=text(record.get("session_id")),
        attributes=fields.without(record, "steps", "subagent_trajectories"),
        question=_words(asked[0]) if asked else None,
        answer=_words(replies[-1]) if replies else None,
    )
    # The totals may hold other files' work, so they serve only when no step has its own.
    if not any(mapping(step.get("metrics")).get("prompt_tokens") for step in own):
        totals = mapping(record.get("final_metrics"))
        _set_metrics(whole, {name.removeprefix("total_"): value for name, value in totals.items()})
    for item in (whole, *_Trajectory(trace_id, record).spans()):
        if isinstance(item, Span):
            item.document_key = key
        yield item


def _words(step: dict[str, Any]) -> str | None:
    message = step.get("message")
    if isinstance(message, str):
        return message if message.strip() else None
    reply = read_reply({"role": "assistant", "content": message})
    return reply.answer if reply else None


@dataclass
class _Trajectory:
    trace_id: str
    record: dict[str, Any]
    prefix: str = ""
    """Of an embedded sub-agent, whose work is its own run's and stays out of the totals."""

    def spans(self) -> Iterator[Translated]:
        yield from translate_each(enumerate(self.record["steps"], 1), self._step, "an ATIF step")
        for number, child in enumerate(listed(self.record.get("subagent_trajectories")), 1):
            name = text(child.get("trajectory_id")) or str(number)
            yield Span(
                trace_id=self.trace_id,
                span_id=self.prefix + name,
                parent_id=self._delegating_step(name),
                kind=SpanKind.AGENT,
                name=text(mapping(child.get("agent")).get("name")) or name,
                attributes=fields.without(child, "steps", "subagent_trajectories"),
                started_us=fields.microseconds(mapping(child["steps"][0]).get("timestamp")),
                in_totals=False,
            )
            yield from _Trajectory(self.trace_id, child, f"{self.prefix}{name}/").spans()

    def _delegating_step(self, child_id: str) -> str | None:
        for number, step in enumerate(self.record["steps"], 1):
            for result in _results(step):
                references = listed(result.get("subagent_trajectory_ref"))
                if any(mapping(ref).get("trajectory_id") == child_id for ref in references):
                    return f"{self.prefix}{number}"
        return None

    def _step(self, numbered: tuple[int, dict[str, Any]]) -> Iterator[Span]:
        number, step = numbered
        source = step.get("source")
        time = fields.microseconds(step.get("timestamp"))
        span = Span(
            trace_id=self.trace_id,
            span_id=f"{self.prefix}{number}",
            parent_id=self.prefix.removesuffix("/") or None,
            kind=SpanKind.MESSAGE,
            name=text(source),
            started_us=time,
            ended_us=time,
            attributes=fields.without(step, "message"),
            in_totals=not (self.prefix or step.get("is_copied_context")),
            position=None if self.prefix else number,
        )
        if source not in _AGENT_SOURCES:
            span.input = step.get("message")
            yield span
            return
        calls = listed(step.get("tool_calls"))
        span.llm_calls = fields.count(step.get("llm_call_count"))
        span.kind = SpanKind.CHAIN if span.llm_calls == 0 else SpanKind.LLM
        span.output, span.answer = step.get("message"), _words(step)
        span.model = text(
            step.get("model_name") or mapping(self.record.get("agent")).get("model_name")
        )
        span.requested_tools = list(filter(None, map(_tool_name, calls))) or None
        _set_metrics(span, mapping(step.get("metrics")))
        yield span
        if calls:
            yield from self._tools(span, calls, _results(step))

    def _tools(self, step: Span, calls: list[Any], results: list[dict[str, Any]]) -> Iterator[Span]:
        # Results often name no call; then they are in the calls' order.
        unnamed = [result for result in results if not result.get("source_call_id")]
        for number, call in enumerate(calls, 1):
            call_id = text(first(call, "tool_call_id", "id"))
            own = [
                result for result in results if call_id and result.get("source_call_id") == call_id
            ]
            if not own and unnamed:
                own, unnamed = (unnamed, []) if number == len(calls) else (unnamed[:1], unnamed[1:])
            contents = [result.get("content") for result in own]
            yield Span(
                trace_id=self.trace_id,
                span_id=f"{step.span_id}.{number:03}",
                parent_id=step.span_id,
                kind=SpanKind.TOOL,
                name=_tool_name(call),
                call_id=call_id,
                started_us=step.started_us,
                ended_us=step.ended_us,
                input=first(mapping(call.get("function")) or call, "arguments", "args", "input"),
                output=contents[0] if len(contents) == 1 else contents or None,
                in_totals=step.in_totals,
                position=step.position,
            )


def _tool_name(call: dict[str, Any]) -> str | None:
    return text(first(mapping(call.get("function")) or call, "function_name", "name", "tool_name"))


def _results(step: Any) -> list[dict[str, Any]]:
    results = listed(mapping(mapping(step).get("observation")).get("results"))
    return [result for result in results if isinstance(result, dict)]


def _set_metrics(span: Span, metrics: dict[str, Any]) -> None:
    fields.set_tokens(span, metrics.get("prompt_tokens"), metrics.get("completion_tokens"))
    span.cache_read_tokens = fields.count(metrics.get("cached_tokens"))
    if extra := mapping(metrics.get("extra")):
        span.cache_write_tokens = fields.count(extra.get("cache_creation_input_tokens"))
    span.cost_usd = fields.number(metrics.get("cost_usd")) or None


importer = Importer(_recognises, _translate)
