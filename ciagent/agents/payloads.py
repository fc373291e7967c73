"""Builds the span of a model call from an OpenAI, Anthropic, Gemini or Bedrock payload."""

from collections.abc import Iterator
from typing import Any

from ciagent.agents.capture.bodies import Json
from ciagent.checks.visibility import OFFERED_TOOLS
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.fields import count, first, listed, mapping, text

# The keys under which a request holds a tool's definition, or a list of them.
_TOOL_KEYS = (
    *("tools", "functions", "function", "custom", "toolConfig", "toolSpec"),
    *("functionDeclarations", "function_declarations"),
)


def model_call(span_id: str, request: Json, response: Json) -> Span:
    model = text(first(response, "model", "modelVersion") or request.get("model"))
    span = Span(
        trace_id="",
        span_id=span_id,
        kind=SpanKind.LLM,
        name=text(request.get("model")) or model or "llm",
        input=_prompt(request),
        output=said(response),
        model=model,
        call_id=text(first(response, "id", "responseId")),
        error=error_in(response),
    )
    _read_usage(span, mapping(first(response, "usage", "usageMetadata")))
    set_offered_tools(span, request)
    return span


def set_offered_tools(span: Span, request: Json) -> None:
    """Lists the request's tools on the span, if the reply shows which of them were called."""
    if span.output is not None and (names := list(dict.fromkeys(_tool_names(request)))):
        span.attributes = (span.attributes or {}) | {OFFERED_TOOLS: names}


def _tool_names(holder: Json) -> Iterator[str]:
    for held in map(holder.get, _TOOL_KEYS):
        for tool in map(mapping, held if isinstance(held, list) else [held] * bool(held)):
            if isinstance(tool.get("name"), str):
                yield tool["name"]
            yield from _tool_names(tool)


def said(response: Json) -> Any:
    """The model's message, or None if `response` holds none."""
    if choices := listed(first(response, "choices", "candidates")):
        message = mapping(first(mapping(choices[0]), "message", "content"))
        return {"role": "assistant"} | message if message else None
    if isinstance(response.get("content"), list):
        return {"role": "assistant", "content": response["content"]}
    output = response.get("output")
    return output if isinstance(output, list) else mapping(output).get("message")


def error_in(response: Json) -> str | None:
    error = response.get("error")
    return text(mapping(error).get("message") or error) if error else None


def _prompt(request: Json) -> list[Any]:
    messages = first(request, "messages", "input", "contents", "prompt")
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    system = first(request, "system", "instructions")
    return [*([{"role": "system", "content": system}] if system else ()), *listed(messages)]


def _read_usage(span: Span, usage: Json) -> None:
    def number(holder: Any, *keys: str) -> int | None:
        return count(first(mapping(holder), *keys))

    given = number(usage, "prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens")
    written = number(
        usage, "completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens"
    )
    if not (given or written):  # some servers write 0 for "unknown"
        return
    # Anthropic and Bedrock count cached tokens separately, and Gemini its thinking tokens.
    read = number(usage, "cache_read_input_tokens", "cacheReadInputTokens")
    span.cache_write_tokens = number(usage, "cache_creation_input_tokens", "cacheWriteInputTokens")
    if given is not None and "prompt_tokens" not in usage:
        given += (read or 0) + (span.cache_write_tokens or 0)
    thoughts = number(usage, "thoughtsTokenCount")
    span.input_tokens = given
    span.output_tokens = (written or 0) + thoughts if thoughts else written
    span.cache_read_tokens = (
        read
        or number(first(usage, "prompt_tokens_details", "input_tokens_details"), "cached_tokens")
        or number(usage, "cachedContentTokenCount")
    )
    details = first(usage, "completion_tokens_details", "output_tokens_details")
    span.reasoning_tokens = thoughts or number(details, "reasoning_tokens", "thinking_tokens")
