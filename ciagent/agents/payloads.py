"""A model call from what went over the wire, in OpenAI's, Anthropic's or Gemini's shape."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ciagent.core.jsontext import decoded, parse_json
from ciagent.core.trace import Span, SpanKind
from ciagent.ingest.plugin.fields import count, first, listed, mapping, text

Json = dict[str, Any]


def read_body(body: bytes) -> Json:
    """A JSON reply, or what a stream of events adds up to so far. Empty if it is neither."""
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
        whole = parse_json(body) if body.startswith((b"{", b"[")) else list(_events(body))
        return whole if isinstance(whole, dict) else _assembled(whole)
    return {}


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
    return span


def said(response: Json) -> Any:
    """The model's message, or None if `response` holds none."""
    if choices := listed(first(response, "choices", "candidates")):
        message = mapping(first(mapping(choices[0]), "message", "content"))
        return {"role": "assistant"} | message if message else None
    if isinstance(response.get("content"), list):
        return {"role": "assistant", "content": response["content"]}
    return response["output"] if isinstance(response.get("output"), list) else None


def error_in(response: Json) -> str | None:
    error = response.get("error")
    return text(mapping(error).get("message") or error) if error else None


def _prompt(request: Json) -> list[Any]:
    messages = first(request, "messages", "input", "contents")
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    system = first(request, "system", "instructions")
    return [*([{"role": "system", "content": system}] if system else ()), *listed(messages)]


def _read_usage(span: Span, usage: Json) -> None:
    def number(holder: Any, *keys: str) -> int | None:
        return count(first(mapping(holder), *keys))

    given = number(usage, "prompt_tokens", "input_tokens", "promptTokenCount")
    written = number(usage, "completion_tokens", "output_tokens", "candidatesTokenCount")
    if not (given or written):  # some servers write 0 for "unknown"
        return
    # Anthropic leaves the cache out of the input, and Gemini the thoughts out of the output.
    read = number(usage, "cache_read_input_tokens")
    span.cache_write_tokens = number(usage, "cache_creation_input_tokens")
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


def _events(body: bytes) -> Iterator[Any]:
    for line in body.splitlines():
        if line.startswith(b"data:"):
            with suppress(ValueError):  # "[DONE]", or a line that was cut off
                yield parse_json(line[5:])


def _assembled(events: list[Any]) -> Json:
    events = [event for event in events if isinstance(event, dict)]
    failure = next(({"error": event["error"]} for event in events if event.get("error")), {})
    for key, assemble in (
        ("choices", _chat),
        ("response", _response),
        ("candidates", _gemini),
        ("message", _anthropic),
    ):
        if any(isinstance(event.get(key), dict | list) for event in events):
            return assemble(events) | failure
    return failure


def _latest(events: list[Json], *keys: str) -> Json:
    return {key: event[key] for event in events for key in keys if event.get(key)}


def _chat(events: list[Json]) -> Json:
    choices = (choice for event in events for choice in listed(event.get("choices")))
    deltas = [mapping(choice.get("delta")) for choice in choices if not choice.get("index")]
    message: Json = {
        key: "".join(delta.get(key) or "" for delta in deltas) or None
        for key in ("content", "refusal")
    }
    calls: list[Json] = []
    at_index: dict[Any, Json] = {}
    for piece in (piece for delta in deltas for piece in listed(delta.get("tool_calls"))):
        call = at_index.get(piece.get("index"))
        # Some servers give every call the same index.
        if call is None or (piece.get("id") or call["id"]) != call["id"]:
            function = {"name": "", "arguments": ""}
            call = {"id": piece.get("id"), "type": "function", "function": function}
            at_index[piece.get("index")] = call
            calls.append(call)
        function = mapping(piece.get("function"))
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
    if calls:
        message["tool_calls"] = calls
    return _latest(events, "id", "model", "usage") | {"choices": [{"message": message}]}


def _response(events: list[Json]) -> Json:
    response: Json = _latest(events, "response")["response"]
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or done}


def _gemini(events: list[Json]) -> Json:
    parts: list[Json] = []
    for event in events:
        for part in listed(mapping(said(event)).get("parts")):
            if parts and part.keys() == parts[-1].keys() == {"text"}:
                parts[-1]["text"] += part["text"]
            else:
                parts.append(part)
    whole = _latest(events, "responseId", "modelVersion", "usageMetadata")
    return whole | {"candidates": [{"content": {"parts": parts}}]}


def _anthropic(events: list[Json]) -> Json:
    message: Json = _latest(events, "message")["message"]
    # The first event's count of the output is only a start.
    usage = mapping(message.get("usage")) | {"output_tokens": None}
    blocks: dict[Any, Json] = {}
    for event in events:
        if "content_block" in event:
            blocks[event.get("index")] = event["content_block"]
        elif (block := blocks.get(event.get("index"))) is not None:
            for key in mapping(event.get("delta")).keys() & {"text", "thinking", "partial_json"}:
                block[key] = block.get(key, "") + event["delta"][key]
        usage |= {key: n for key, n in mapping(event.get("usage")).items() if n is not None}
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = decoded(arguments)
    return message | {"content": list(blocks.values()), "usage": usage}
