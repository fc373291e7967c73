"""The Agent Trajectory Interchange Format, 1.0 to 1.8: a span for each step and each tool call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ciagent import CiagentError
from ciagent.core.damaged_text import is_placeholder
from ciagent.core.messages import read_reply
from ciagent.importer import Importer, Origin, Span, SpanKind, Translated, translate_each
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text

_VERSION = re.compile(r"(?:ATIF-?)?v?(\d+)(?:\.\d+)*", re.IGNORECASE)
_BRACKETED = re.compile(r"[(\[<][^\n]*[)\]>]")
_MAX_PLACEHOLDER_LENGTH = 120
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
        raise CiagentError("the ATIF trajectory has no steps", hint="Export it again.")
    users, replies = _own_turns(steps)
    # A session id is shared by sub-agents and continuations, which begin differently. The key
    # leaves out later steps, so that a trajectory that has grown is still the same one.
    opening = steps[: replies[0] + 1] if replies else steps
    key = fields.content_key([[first(s, "message"), s.get("timestamp")] for s in opening])
    own_id = text(record.get("trajectory_id"))
    trace_id = own_id or text(record.get("session_id")) or key
    asked = _last_question(steps, users, replies)

    whole = Span(
        trace_id=trace_id,
        span_id="trajectory",
        kind=SpanKind.TRACE,
        name=text(mapping(record.get("agent")).get("name")),
        session_id=text(record.get("session_id")),
        attributes=fields.without(record, "steps", "subagent_trajectories"),
        question=None if asked is None else _words(steps[asked]),
        answer=_words(steps[replies[-1]]) if replies else None,
        history=_history(steps[: asked or 0]) or None,
    )
    items = list(_Trajectory(trace_id, record).spans())
    _set_totals(whole, mapping(record.get("final_metrics")), items)
    for item in (whole, *items):
        if isinstance(item, Span):
            item.document_key = key
        yield item


def _own_turns(steps: list[dict[str, Any]]) -> tuple[list[int], list[int]]:
    """Returns the places of the user's steps and of the agent's, without copied context."""
    users, replies = [], []
    for place, step in enumerate(steps):
        if step.get("is_copied_context"):
            continue
        if step.get("source") == "user":
            users.append(place)
        elif step.get("source") in _AGENT_SOURCES:
            replies.append(place)
    return users, replies


def _last_question(steps: list[dict[str, Any]], users: list[int], replies: list[int]) -> int | None:
    """Returns the place of the user step that the last reply answers.

    A user step starts a new turn only after a finished answer. Otherwise it is a handoff or a
    correction within the task that came before it.
    """
    users = users or [place for place, step in enumerate(steps) if step.get("source") == "user"]
    last_reply = replies[-1] if replies else 0
    for place in reversed(users[1:]):
        if place < last_reply and _is_answer(steps[place - 1]):
            return place
    return users[0] if users else None


def _is_answer(step: dict[str, Any]) -> bool:
    is_reply = step.get("source") in _AGENT_SOURCES and _words(step) is not None
    return is_reply and not (step.get("tool_calls") or _results(step))


def _history(steps: list[dict[str, Any]]) -> list[dict[str, str]]:
    return [
        {"role": step["source"], "content": words}
        for step in steps
        if step.get("source") in ("user", *_AGENT_SOURCES) and (words := _words(step))
    ]


def _words(step: dict[str, Any]) -> str | None:
    """Returns the step's message as text, unless it is blank or a converter's placeholder."""
    message = step.get("message")
    if not isinstance(message, str):
        reply = read_reply({"role": "assistant", "content": message})
        message = reply.answer if reply else None
    if not message or message.isspace() or is_placeholder(message):
        return None
    return None if _only_names_its_calls(message, step) else message


def _only_names_its_calls(message: str, step: dict[str, Any]) -> bool:
    """Converters give a bare tool call a message like "Executed Read toolu_1" or "(tool use)"."""
    calls = listed(step.get("tool_calls"))
    if not calls or len(message) > _MAX_PLACEHOLDER_LENGTH * len(calls):
        return False
    calls = [mapping(call) for call in calls]
    if _BRACKETED.fullmatch(message.strip()):
        return True
    names = {text(first(call, "tool_call_id", "id")) for call in calls} | set(
        map(_tool_name, calls)
    )
    words = [word.strip(".,:`") for word in message.split()]
    others = [word for word in words if word not in names]
    # A label comes first, and only names and ids follow it.
    return len(others) <= 2 and len(others) < len(words) and words[: len(others)] == others


def _set_totals(whole: Span, final_metrics: dict[str, Any], items: list[Translated]) -> None:
    """The totals may include other files' work, so they count only if no step has usage."""
    totals = {name.removeprefix("total_"): value for name, value in final_metrics.items()}
    counted = [item for item in items if isinstance(item, Span) and item.in_totals]
    given = sum(span.input_tokens or 0 for span in counted)
    made = sum(span.output_tokens or 0 for span in counted)
    if not given:
        _set_metrics(whole, totals)
    elif (totals.get("prompt_tokens"), totals.get("completion_tokens")) != (given, made):
        # They are kept so that the import can point out the difference.
        fields.set_tokens(whole, totals.get("prompt_tokens"), totals.get("completion_tokens"))


def _continues_in(step: dict[str, Any], following: Any) -> bool:
    """Whether both steps are parts of one model reply, each with a copy of its metrics.

    A new call always has a longer prompt than the call before it.
    """
    if not isinstance(following, dict) or following.get("source") not in _AGENT_SOURCES:
        return False
    own, next_ = mapping(step.get("metrics")), mapping(following.get("metrics"))
    keys = ["prompt_tokens", "cached_tokens", "completion_tokens"]
    # Within one reply, thinking comes first, then text, and then calls without text of their own.
    only_calls = following.get("tool_calls") and _words(following) is None
    if step.get("tool_calls") or _results(step):
        if not only_calls:
            return False
    elif not (step.get("reasoning_content") or _words(step)):
        return False
    elif only_calls or _words(step) is None:
        keys.pop()  # a streamed reply's count grows from part to part
    return bool(own.get("prompt_tokens")) and all(own.get(key) == next_.get(key) for key in keys)


@dataclass
class _Trajectory:
    trace_id: str
    record: dict[str, Any]
    prefix: str = ""
    """The id prefix of an embedded sub-agent, whose work stays out of the totals."""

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

    def _step(self, numbered: tuple[int, dict[str, Any]]) -> list[Span]:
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
            return [span]
        span.llm_calls = fields.count(step.get("llm_call_count"))
        span.kind = SpanKind.CHAIN if span.llm_calls == 0 else SpanKind.LLM
        span.answer = _words(step)
        span.output = step.get("message")
        if span.answer is None and isinstance(span.output, str) and span.output.strip():
            span.attributes, span.output = fields.without(step), None  # it is a placeholder
        span.model = text(
            step.get("model_name") or mapping(self.record.get("agent")).get("model_name")
        )
        steps = self.record["steps"]
        if number < len(steps) and _continues_in(step, steps[number]):
            span.kind, span.llm_calls = SpanKind.MESSAGE, None  # the last part counts as the call
        else:
            _set_metrics(span, mapping(step.get("metrics")))
        if not (calls := listed(step.get("tool_calls"))):
            return [span]
        tools = list(self._tools(span, calls, _results(step)))
        span.requested_tools = [tool.name for tool in tools if tool.name] or None
        return [span, *tools]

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
        span.cache_write_tokens = fields.count(
            first(extra, "cache_creation_input_tokens", "cache_write_tokens")
        )
    span.cost_usd = fields.number(metrics.get("cost_usd")) or None


importer = Importer(_recognises, _translate)
