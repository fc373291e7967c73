"""What a span says of the question, the answer and their context, whatever its source."""

from typing import Any

from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import read_prompt, read_reply, result_text
from ciagent.core.trace import Span, SpanKind

_GIVES_CONTEXT = {SpanKind.TOOL, SpanKind.RETRIEVER}
_SILENT = {
    *(SpanKind.EMBEDDING, SpanKind.GUARDRAIL, SpanKind.EVALUATOR),
    *(SpanKind.HANDOFF, SpanKind.MESSAGE),
}


def find_content(span: Span) -> tuple[bool | None, bool | None]:
    """Fill in what the importer left unset. Says whether question and answer are raw."""
    if span.kind in _GIVES_CONTEXT:
        if span.context is None and span.output is not None:
            span.context = result_text(span.output)
    elif span.kind not in _SILENT:
        return _find_question(span), _find_answer(span)
    return None, None


def _find_question(span: Span) -> bool | None:
    if span.question is None and span.input is not None:
        if prompt := read_prompt(span.input):
            span.question = prompt.question
            if span.context is None and span.kind is SpanKind.LLM:
                span.context = prompt.tool_results
        elif span.parent_id is None and (whole := _whole(span.input)):
            span.question = whole
            return True
    return None if span.question is None else False


def _find_answer(span: Span) -> bool | None:
    if span.answer is None and span.output is not None:
        if reply := read_reply(span.output):
            span.answer = reply.answer
            span.requested_tools = span.requested_tools or reply.requested_tools or None
        elif span.kind is SpanKind.LLM:
            span.answer = _whole(span.output)  # structured output
        elif span.parent_id is None and (whole := _whole(span.output)):
            span.answer = whole
            return True
    return None if span.answer is None else False


def _whole(value: Any) -> str | None:
    value = decoded(value)
    members = value.values() if isinstance(value, dict) else [value]
    return json_text(value) if any(held not in (None, "", [], {}) for held in members) else None
