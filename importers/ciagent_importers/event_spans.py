"""Frameworks such as BeeAI record one span for each event of a call: start, success and finish."""

import re

from ciagent.importer import Span, SpanKind

_EVENT_NAME = re.compile(r"(.+\..+)\.(start|success|error|finish|retry|newToken|new_token)-(\d+)")
_CALL_KINDS = (SpanKind.LLM, SpanKind.TOOL)
_CALL_EVENTS = ("start", "success", "error", "finish")


def join_events_of_one_call(span: Span) -> None:
    """Gives the event spans of one call the same id, so that the store merges them into one."""
    if not (name := span.name) or not name[-1].isdigit() or span.kind not in _CALL_KINDS:
        return
    if not (found := _EVENT_NAME.fullmatch(name)):
        return
    target, event, number = found.groups()
    if event not in _CALL_EVENTS:
        span.kind = None
        return
    span.span_id, span.name = f"{span.parent_id or ''}/{target}-{number}", target
    if span.kind is SpanKind.TOOL:
        span.tool_name = span.tool_name or target.removeprefix("tool.")
    if event != "start":
        span.started_us = None
    # A count of 0 on one event must not replace the count on another.
    span.input_tokens, span.output_tokens = span.input_tokens or None, span.output_tokens or None
