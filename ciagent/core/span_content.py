"""Finds the question, the answer, the context and the history in one span of any source."""

from itertools import groupby
from typing import Any

from msgspec import Struct

from ciagent.core.context import DOCUMENT_SEPARATOR, ContextDocument, DocumentOrigin, context_text
from ciagent.core.damaged_text import is_cut_off_json, is_message_repr, is_placeholder, parse_repr
from ciagent.core.documents import LONG_TEXT, result_documents, system_documents
from ciagent.core.jsontext import decoded, json_bytes, json_text
from ciagent.core.messages import read_prompt, read_reply, result_text
from ciagent.core.model_input import (
    documents_in_arguments,
    instructions_of,
    read_history,
    read_model_input,
    with_repr_parsed,
)
from ciagent.core.trace import Span, SpanKind

_RESULT_ORIGINS = {
    SpanKind.TOOL: DocumentOrigin.TOOL,
    SpanKind.RETRIEVER: DocumentOrigin.RETRIEVER,
}
_KINDS_WITHOUT_CONTENT = {
    *(SpanKind.EMBEDDING, SpanKind.GUARDRAIL, SpanKind.EVALUATOR),
    *(SpanKind.HANDOFF, SpanKind.MESSAGE),
}
_KINDS_WITH_A_PROMPT = {SpanKind.LLM, SpanKind.AGENT, SpanKind.TRACE}
# A longer list is a query's rows. Its text is kept, without the boundaries.
_MAX_DOCUMENTS = 200
_RELEASE_KEYS = ("release", "langfuse.release", "service.version")
# Where LangSmith and ATIF keep a version on the root of a trace.
_ROOT_RELEASE_PATHS = (
    ("metadata", ("revision_id",)),
    ("extra", ("metadata", "revision_id")),
    ("agent", ("version",)),
)


class SpanContent(Struct, gc=False):
    """The columns of `data.spans` that are derived from a span. Lists are held as JSON."""

    question_is_raw: bool | None = None
    """True for a whole input in no known layout. None if the span has no question."""
    answer_is_raw: bool | None = None
    release: str | None = None
    history: bytes | None = None
    context_marks: bytes | None = None
    prompt_documents: bytes | None = None
    is_damaged: bool | None = None
    """True if the exporter cut off or replaced the input or the output."""


def find_content(span: Span) -> SpanContent:
    """Sets the span's question, answer, context and requested tools, unless they are set."""
    content = SpanContent(release=span.release or _release(span))
    if span.documents is not None:
        origin = _RESULT_ORIGINS.get(span.kind, DocumentOrigin.GIVEN)  # type: ignore[arg-type]
        _set_context(span, content, result_documents(span.documents, origin))
    if span.kind in _RESULT_ORIGINS:
        _find_result(span, content, _RESULT_ORIGINS[span.kind])
    elif span.kind not in _KINDS_WITHOUT_CONTENT:
        _find_question(span, content)
        _find_answer(span, content)
    elif span.kind is SpanKind.MESSAGE and span.name == "system" and span.input:
        content.prompt_documents = _json_list(system_documents(result_text(span.input)))
    if span.history is not None:
        content.history = _json_list(read_history(span.history))
    if span.context is not None and content.context_marks is None:
        content.context_marks = b""
    return content


def _release(span: Span) -> str | None:
    attributes = span.attributes
    for fields in (attributes, span.resource):
        if fields and not fields.keys().isdisjoint(_RELEASE_KEYS):
            for key in _RELEASE_KEYS:
                if release := _version_text(fields.get(key)):
                    return release
    if span.parent_id is None and attributes:
        for first, rest in _ROOT_RELEASE_PATHS:
            if value := attributes.get(first):
                for key in rest:
                    value = value.get(key) if isinstance(value := decoded(value), dict) else None
                if release := _version_text(value):
                    return release
    return None


def _version_text(value: Any) -> str | None:
    return str(value) if type(value) in (str, int, float) and value != "" else None


def _json_list(items: Any) -> bytes | None:
    return json_bytes(items) if items else None


def _set_context(span: Span, content: SpanContent, documents: list[ContextDocument]) -> None:
    span.context = context_text(documents)
    if 1 < len(documents) <= _MAX_DOCUMENTS or (len(documents) == 1 and documents[0].source):
        marks, start = [], 0
        for document in documents:
            marks.append({"start": start, "length": len(document.text), "source": document.source})
            start += len(document.text) + len(DOCUMENT_SEPARATOR)
        content.context_marks = json_bytes(marks)


def _find_result(span: Span, content: SpanContent, origin: DocumentOrigin) -> None:
    if span.context is not None or (output := span.output) is None:
        return
    if isinstance(output, str) and len(output) < LONG_TEXT and is_placeholder(output):
        content.is_damaged = True
    else:
        _set_context(span, content, result_documents(output, origin))


def _find_question(span: Span, content: SpanContent) -> None:
    given = span.question
    if span.kind in _KINDS_WITH_A_PROMPT or span.parent_id is None:
        question, has_messages = _read_whole_input(span, content)
    elif given is None and span.input is not None:
        prompt = read_prompt(with_repr_parsed(span.input))
        question, has_messages = prompt.question if prompt else None, bool(prompt)
    else:
        question, has_messages = None, False
    if given is None and question:
        span.question = _intact(question, "user", span.input, content)
    elif given is None and not has_messages and span.parent_id is None and span.input is not None:
        span.question = _as_json(span.input)
        content.question_is_raw = True if span.question else None
        return
    content.question_is_raw = None if span.question is None else False


def _read_whole_input(span: Span, content: SpanContent) -> tuple[str | None, bool]:
    """Sets the documents and the history. Returns the question, and whether it had messages."""
    is_call = span.kind is SpanKind.LLM
    if span.input is None and (is_call or span.output is None):
        return None, False
    found = read_model_input(span.input, instructions_of(span.attributes, span.events))
    if found.documents and found.question and _is_damaged(found.question, span.input):
        found.documents = [d for d in found.documents if d.origin is not DocumentOrigin.USER]
    if not is_call:
        found.documents += found.tool_results or ()
        found.documents += documents_in_arguments(decoded(span.output))
    elif found.tool_results is not None and span.context is None:
        _set_context(span, content, found.tool_results)
    if len(found.documents) > _MAX_DOCUMENTS:
        found.documents = _joined_by_origin(found.documents)
    content.prompt_documents = _json_list(found.documents)
    content.history = _json_list(found.history)
    return found.question, found.has_messages


def _joined_by_origin(documents: list[ContextDocument]) -> list[ContextDocument]:
    return [
        ContextDocument(context_text(group), None, origin)
        for origin, group in groupby(documents, lambda document: document.origin)
    ]


def _find_answer(span: Span, content: SpanContent) -> None:
    if span.answer is None and span.output is not None:
        if reply := read_reply(with_repr_parsed(span.output)):
            span.answer = reply.answer and _intact(reply.answer, "assistant", span.output, content)
            span.requested_tools = span.requested_tools or reply.requested_tools or None
        elif span.kind is SpanKind.LLM:
            span.answer = _as_json(span.output)  # structured output
        elif span.parent_id is None and (whole := _as_json(span.output)):
            span.answer, content.answer_is_raw = whole, True
            return
    content.answer_is_raw = None if span.answer is None else False


def _intact(text: str, role: str, whole: Any, content: SpanContent) -> str | None:
    """Returns what was really said, or None if `text` is an exporter's remains of it."""
    if text[0] in "{[" or "=" in text[:80]:
        # A decorator may record `str(result)`, and an instrumentation `str(message)`.
        is_repr = is_message_repr(text)
        if (is_repr or text == whole) and (data := parse_repr(text)):
            if role == "user" and (prompt := read_prompt(data)):
                return prompt.question
            if role == "assistant" and (reply := read_reply(data)):
                return reply.answer
        if is_repr and _looks_like_whole_repr(text, whole):
            content.is_damaged = True
            return None
    if _is_damaged(text, whole):
        content.is_damaged = True
        return None
    return text


def _looks_like_whole_repr(text: str, whole: Any) -> bool:
    """A user may start a message with code, but an exporter's repr is all of the value."""
    return bool(text == decoded(whole) and "\n" not in text)


def _is_damaged(text: str, whole: Any) -> bool:
    # Broken JSON inside a well-formed message is what the user or the model really wrote.
    return is_placeholder(text) or (
        text[0] in '{["' and is_cut_off_json(text) and (text == whole or '"role"' in text[:200])
    )


def _as_json(value: Any) -> str | None:
    value = decoded(value)
    members = value.values() if isinstance(value, dict) else [value]
    return json_text(value) if any(held not in (None, "", [], {}) for held in members) else None
