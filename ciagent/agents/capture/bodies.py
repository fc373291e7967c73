"""Reads the body of a model's request or response. A stream is joined into one response."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ciagent.core.snapshot import snapshot

Json = dict[str, Any]
# An AWS event starts with its length, its headers' length and a checksum, and ends with a checksum.
_AWS_PRELUDE = struct.Struct("!III")
_AWS_CHECKSUM_BYTES = 4


def read_body(body: bytes) -> Json:
    """Returns a JSON object, or the response that a stream has sent so far, or else {}."""
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
        if body.startswith((b"{", b"[")):
            whole = _parse(body)
        else:
            whole = list(_aws_events(body) if body.startswith(b"\0") else _sent_events(body))
        return _object(snapshot(whole if isinstance(whole, dict) else _joined(whole)))
    return {}


def _parse(text: bytes) -> Any:
    return json.loads(text.decode(), strict=False)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _sent_events(body: bytes) -> Iterator[Any]:
    for line in body.splitlines():
        if line.startswith(b"data:"):
            with suppress(ValueError):  # "[DONE]", or a line that was cut off
                yield _parse(line[5:])


def _aws_events(body: bytes) -> Iterator[Any]:
    start = 0
    while start + _AWS_PRELUDE.size <= len(body):
        length, headers_length, _ = _AWS_PRELUDE.unpack_from(body, start)
        payload_start = start + _AWS_PRELUDE.size + headers_length
        with suppress(ValueError):  # the event was cut off
            event = _parse(body[payload_start : start + length - _AWS_CHECKSUM_BYTES])
            yield _parse(base64.b64decode(event["bytes"])) if "bytes" in event else event
        start += max(length, _AWS_PRELUDE.size)


def _joined(events: list[Any]) -> Json:
    events = [event for event in events if isinstance(event, dict)]
    failure = next(({"error": event["error"]} for event in events if event.get("error")), {})
    for key, kind, join in (
        ("choices", list, _openai_chat),
        ("response", dict, _openai_response),
        ("candidates", list, _gemini),
        ("message", dict, _anthropic),
        ("contentBlockIndex", int, _bedrock),
    ):
        if any(isinstance(event.get(key), kind) for event in events):
            return join(events) | failure
    return failure


def _latest(events: list[Json], *keys: str) -> Json:
    return {key: event[key] for event in events for key in keys if event.get(key)}


def _arguments(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, strict=False)
    return text


def _openai_chat(events: list[Json]) -> Json:
    choices = (choice for event in events for choice in _array(event.get("choices")))
    deltas = [_object(choice.get("delta")) for choice in choices if not choice.get("index")]
    message: Json = {
        key: "".join(delta.get(key) or "" for delta in deltas) or None
        for key in ("content", "refusal")
    }
    calls: list[Json] = []
    at_index: dict[Any, Json] = {}
    for piece in (piece for delta in deltas for piece in _array(delta.get("tool_calls"))):
        call = at_index.get(piece.get("index"))
        # Some servers give every call the same index.
        if call is None or (piece.get("id") or call["id"]) != call["id"]:
            function = {"name": "", "arguments": ""}
            call = {"id": piece.get("id"), "type": "function", "function": function}
            at_index[piece.get("index")] = call
            calls.append(call)
        function = _object(piece.get("function"))
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
    if calls:
        message["tool_calls"] = calls
    return _latest(events, "id", "model", "usage") | {"choices": [{"message": message}]}


def _openai_response(events: list[Json]) -> Json:
    response: Json = _latest(events, "response")["response"]
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or done}


def _gemini(events: list[Json]) -> Json:
    parts: list[Json] = []
    for candidate in (each for event in events for each in _array(event.get("candidates"))[:1]):
        for part in _array(_object(candidate.get("content")).get("parts")):
            if parts and part.keys() == parts[-1].keys() == {"text"}:
                parts[-1]["text"] += part["text"]
            else:
                parts.append(part)
    whole = _latest(events, "responseId", "modelVersion", "usageMetadata")
    return whole | {"candidates": [{"content": {"parts": parts}}]}


def _anthropic(events: list[Json]) -> Json:
    message: Json = _latest(events, "message")["message"]
    # The first event's count of output tokens is not final.
    usage = _object(message.get("usage")) | {"output_tokens": None}
    blocks: dict[Any, Json] = {}
    for event in events:
        if "content_block" in event:
            blocks[event.get("index")] = event["content_block"]
        elif (block := blocks.get(event.get("index"))) is not None:
            for key in _object(event.get("delta")).keys() & {"text", "thinking", "partial_json"}:
                block[key] = block.get(key, "") + event["delta"][key]
        usage |= {key: n for key, n in _object(event.get("usage")).items() if n is not None}
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = _arguments(arguments)
    return message | {"content": list(blocks.values()), "usage": usage}


def _bedrock(events: list[Json]) -> Json:
    blocks: dict[Any, Json] = {}
    for event in events:
        index, delta = event.get("contentBlockIndex"), _object(event.get("delta"))
        if tool := _object(event.get("start")).get("toolUse"):
            blocks[index] = {"toolUse": tool | {"input": ""}}
        elif "toolUse" in delta:
            blocks[index]["toolUse"]["input"] += delta["toolUse"]["input"]
        elif "text" in delta:
            blocks.setdefault(index, {"text": ""})["text"] += delta["text"]
    for tool in (block["toolUse"] for block in blocks.values() if "toolUse" in block):
        tool["input"] = _arguments(tool["input"] or "{}")
    message = {"role": "assistant", "content": list(blocks.values())}
    return _latest(events, "usage") | {"output": {"message": message}}
