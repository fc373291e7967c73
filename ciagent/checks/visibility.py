"""Decides whether a call of a tool would have appeared in a turn's trace."""

import re

from ciagent.core.jsontext import decoded, json_text
from ciagent.core.trace import Span, SpanKind
from ciagent.core.turn import Turn

OFFERED_TOOLS = "ciagent.offered_tools"
"""The attribute of a captured model call that lists the tools that the model could call."""


def is_visible(tool: str, turn: Turn) -> bool:
    """Only for a visible tool does a trace without a call prove that it was not called."""
    if turn.traced_tools is not None:
        return tool in turn.traced_tools or _was_offered(tool, turn)
    # The trace was imported, or is the agent's own. Model calls alone do not show what code ran.
    kinds = {span.kind for span in turn.spans}
    has_only_model_calls = SpanKind.LLM in kinds and not kinds & {SpanKind.AGENT, SpanKind.TOOL}
    return turn.tools is not None and (not has_only_model_calls or _was_offered(tool, turn))


def was_requested_untraced(tool: str, turn: Turn) -> bool:
    """Whether the model asked for a tool whose execution would not have been recorded."""
    if turn.traced_tools is None or tool in turn.traced_tools:
        return False
    return any(tool in (span.requested_tools or ()) for span in turn.spans)


def _was_offered(tool: str, turn: Turn) -> bool:
    return any(_offers(span, tool) for span in turn.spans if span.kind is SpanKind.LLM)


def _offers(call: Span, tool: str) -> bool:
    attributes = call.attributes or {}
    if OFFERED_TOOLS in attributes:
        return tool in attributes[OFFERED_TOOLS]
    # Each instrumentation keeps the definitions under other keys, and some as JSON text.
    request = decoded(call.input)
    fields = attributes | (request if isinstance(request, dict) else {})
    name = re.compile(rf"""name\\*["']: ?\\*["']{re.escape(tool)}\\*["']""")
    return bool(name.search(json_text(fields)))
