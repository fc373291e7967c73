"""Parses messages from the layout of any provider or framework into one form."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from ciagent.core.jsontext import decoded, json_text

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "tool-response"), "tool"),
}
_LANGCHAIN_CLASS = re.compile(r"(human|ai|system|tool|function)message(?:chunk)?", re.IGNORECASE)
_LANGCHAIN_TURN = re.compile(r"^(System|Human|AI|Tool): ", re.MULTILINE)

# The keys under which wrappers and providers keep messages, in order of preference.
_MESSAGE_KEYS = {
    "user": (
        *("question", "query", "user_input", "user_message", "new_message", "input", "inputs"),
        *("messages", "contents", "prompt", "prompts", "message", "task", "text", "content"),
        *("user", "q", "kwargs", "args"),
    ),
    "assistant": (
        *("answer", "final_answer", "final_output", "final_result", "response", "reply"),
        *("output_text", "choices", "candidates", "generations", "generation", "output"),
        *("outputs", "messages", "message", "update", "result", "raw", "completion", "text"),
        "content",
    ),
}
_KEY_ENDINGS = {
    "user": ("question", "query", "input", "message"),
    "assistant": ("answer", "response", "reply", "output"),
}
_ALTERNATIVES = ("choices", "candidates", "generations")

_TEXT_PARTS = {None, "text", "input_text", "output_text", "refusal"}
_CALL_PARTS = {"tool_call", "tool-call", "tool_use", "function_call", "function", "server_tool_use"}
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_RESULT_PARTS = {"tool_call_response", "tool_result", "tool-result", "function_call_output"}
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_PARTS_WITHOUT_TEXT = {
    *("reasoning", "thinking", "redacted_thinking", "image", "image_url", "input_image"),
    *("file", "input_file", "audio", "input_audio", "blob", "uri", "web_search_call"),
}
_PART_TYPES = (_TEXT_PARTS - {None}) | _CALL_PARTS | _RESULT_PARTS | _PARTS_WITHOUT_TEXT
_PART_KEYS = {*_CALL_KEYS, *_RESULT_KEYS, "toolCallId", "reasoningContent", "inline_data"}
_KEYS_BESIDE_CONTENT = {"additional_kwargs", "tool_calls", "function_call", "refusal"}
# pydantic-ai asks for structured output as a call of this tool, which nothing executes.
_OUTPUT_TOOL = "final_result"
_DOCUMENT_PARTS = ("document", "search_result")


# A Struct is cheap to create, and an import creates several of these for every span.
class ParsedMessage(Struct, gc=False):
    role: str
    texts: list[str] = field(default_factory=list)
    calls: list[tuple[dict[str, Any], str, Any]] = field(default_factory=list)
    """For each tool call: the object that holds its id, the tool's name, and the arguments."""
    results: list[Any] = field(default_factory=list)
    result_parts: list[dict[str, Any]] = field(default_factory=list)
    """The parts that the first `results` came from. They hold the ids of the calls."""
    documents: list[dict[str, Any]] = field(default_factory=list)
    """Attached documents, each with `content` and `source`."""
    tool_message: dict[str, Any] | None = None
    """For the role "tool": the original message, which may hold the id of the call."""

    def add_result(self, holder: dict[str, Any], *keys: str) -> None:
        self.results.append(_first(holder, keys))
        self.result_parts.append(holder)

    @property
    def results_by_call(self) -> dict[str, Any]:
        pairs = zip(map(call_id_of, self.result_parts), self.results, strict=False)
        results = {call_id: result for call_id, result in pairs if call_id}
        if not results and self.tool_message and (call_id := call_id_of(self.tool_message)):
            results[call_id] = _content(self.tool_message) or self.tool_message.get("content")
        return results

    @property
    def text(self) -> str | None:
        text = "\n".join(self.texts)
        return None if not text or text.isspace() else text


def newest_first(value: Any, speaker: str) -> Iterator[ParsedMessage]:
    """Yields the messages in `value`, last one first. Text without a role belongs to `speaker`."""
    value = decoded(value)
    if isinstance(value, str):
        yield ParsedMessage(speaker, [value])
    elif isinstance(value, dict):
        yield from _from_mapping(value, speaker)
    elif isinstance(value, list | tuple):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            yield _message(_ROLES[value[0]], {"content": value[1]})
        elif value and _is_part(value[0]) and all(map(_is_part, value)):
            yield _message(speaker, {"content": value})
        elif speaker == "user" or len(value) == 1 or not all(isinstance(v, str) for v in value):
            for item in reversed(value):
                if isinstance(item, dict) and "lc" not in item and (role := _role_of(item)):
                    yield _message(role, item)
                else:
                    yield from newest_first(item, speaker)


def _from_mapping(mapping: dict[str, Any], speaker: str) -> Iterator[ParsedMessage]:
    if "lc" in mapping and isinstance(mapping.get("kwargs"), dict):
        mapping = {"type": _last(mapping.get("id")), **mapping["kwargs"]}
    if role := _role_of(mapping):
        yield _message(role, mapping)
    elif _is_part(mapping):
        kind = mapping.get("type")  # Responses API items stand outside any message
        role = "tool" if kind in _RESULT_PARTS else speaker if kind in _TEXT_PARTS else "assistant"
        yield _message(role, {"content": [mapping]})
    elif "parts" in mapping or "tool_calls" in mapping:
        yield _message(speaker, mapping)
    else:
        yield from _from_wrapper(mapping, speaker)


@lru_cache(maxsize=1024)
def _likely_keys(keys: tuple[str, ...], speaker: str) -> list[tuple[str, bool]]:
    """Returns the keys to try in order, each with whether its value must be a string."""
    speaker = "user" if speaker == "system" else speaker
    known = [(key, False) for key in _MESSAGE_KEYS[speaker] if key in keys]
    return known + [(key, True) for key in keys if str(key).lower().endswith(_KEY_ENDINGS[speaker])]


def _from_wrapper(mapping: dict[str, Any], speaker: str) -> Iterator[ParsedMessage]:
    for key, only_text in _likely_keys(tuple(mapping), speaker):
        held = mapping[key]
        if only_text and not isinstance(held, str):
            continue
        if key in _ALTERNATIVES and isinstance(held, list):
            held = held[:1]
        elif key == "args" and isinstance(held, list):
            held = held[::-1]  # the first argument is the likeliest question
        elif key == "prompts" and isinstance(held, list) and held:
            held = _langchain_turns(str(held[-1]))
        messages = newest_first(held, speaker) if held else iter(())
        if first := next(messages, None):
            yield first
            yield from messages
            return
        # A number, or text that happens to be JSON.
        if isinstance(held, int | float) or (isinstance(held, str) and held):
            yield ParsedMessage(speaker, [json_text(decoded(held))])
            return


def _langchain_turns(prompt: str) -> list[Any]:
    """LangChain flattens a chat to "System: …\\nHuman: …" for handlers that take text."""
    before, *pieces = _LANGCHAIN_TURN.split(prompt)
    if before or not pieces:
        return [prompt]
    turns = zip(pieces[::2], pieces[1::2], strict=True)
    return [[role.lower(), text.removesuffix("\n")] for role, text in turns]


def _role_of(mapping: dict[str, Any]) -> str | None:
    role = mapping.get("role")
    if isinstance(role, str):
        return _ROLES.get(role) or _ROLES.get(role.lower().removeprefix("messagerole."))
    kind = mapping.get("type")
    if not isinstance(kind, str) or not ("content" in mapping or "data" in mapping):
        return None
    named = _LANGCHAIN_CLASS.fullmatch(kind)
    return _ROLES.get(named[1].lower() if named else kind)


def _is_part(item: Any) -> bool:
    if not isinstance(item, dict) or "role" in item:
        return False
    kind = item.get("type")
    if kind is None:
        return item.keys() == {"text"} or not _PART_KEYS.isdisjoint(item)
    return isinstance(kind, str) and kind in _PART_TYPES


def _message(role: str, fields: dict[str, Any]) -> ParsedMessage:
    if "data" in fields and isinstance(fields["data"], dict):  # LangChain's messages_to_dict
        fields = fields["data"]
    message = ParsedMessage(role)
    content = _content(fields)
    if isinstance(content, list):
        for part in content:
            _add_part(message, part)
    elif content is not None:
        _add_part(message, content)
    if not _KEYS_BESIDE_CONTENT.isdisjoint(fields):
        _add_calls_and_refusal(message, fields)
    if role == "tool":
        message.results += message.texts
        message.tool_message = fields
    return message


def _content(fields: dict[str, Any]) -> Any:
    return fields.get("parts") or fields.get("content") or fields.get("contents")


def _add_calls_and_refusal(message: ParsedMessage, fields: dict[str, Any]) -> None:
    extra = fields.get("additional_kwargs")
    calls = fields.get("tool_calls") or (isinstance(extra, dict) and extra.get("tool_calls"))
    if calls and not message.calls:  # LangChain lists Anthropic's calls in both places
        calls = decoded(calls)
        for call in calls if isinstance(calls, list) else [calls]:
            _add_call(message, call)
    if fields.get("function_call"):
        _add_call(message, fields["function_call"])
    if isinstance(fields.get("refusal"), str):
        message.texts.append(fields["refusal"])


def _add_part(message: ParsedMessage, part: Any) -> None:
    if not isinstance(part, dict):
        if part is not None and part != "":
            message.texts.append(part if isinstance(part, str) else json_text(part))
        return
    kind = part.get("type")
    if kind == "text" and len(part) == 2:  # most parts are like this
        if isinstance(text := part.get("content") or part.get("text"), str):
            message.texts.append(text)
            return
    elif not isinstance(kind, str):
        kind = None
    if kind in _RESULT_PARTS:
        message.add_result(part, "response", "result", "output", "content")
    elif kind in _CALL_PARTS or (kind is None and "toolCallId" in part):
        _add_call(message, part)
    elif kind in _DOCUMENT_PARTS:
        _add_document(message, part)
    elif kind in _TEXT_PARTS and not part.get("thought"):
        if isinstance(text := _first(part, ("text", "content", "refusal")), str):
            message.texts.append(text)
        else:
            _add_untyped_part(message, part, typed=kind is not None)


def _add_document(message: ParsedMessage, part: dict[str, Any]) -> None:
    """Reads Anthropic's document and search result blocks. Encoded files are left out."""
    source, content = part.get("source"), part.get("content")
    if isinstance(source, dict):
        content = source.get("data") if source.get("type") == "text" else source.get("content")
        source = None
    if content:
        message.documents.append({"content": content, "source": source or part.get("title")})


def _add_untyped_part(message: ParsedMessage, part: dict[str, Any], *, typed: bool) -> None:
    if call := _first(part, _CALL_KEYS):
        _add_call(message, call)
    elif isinstance(result := _first(part, _RESULT_KEYS), dict):
        message.add_result(result, "response", "content")
    elif not typed and not _is_part(part) and "inlineData" not in part:
        message.texts.append(json_text(part))  # structured output


def _add_call(message: ParsedMessage, call: Any) -> None:
    if not isinstance(call, dict):
        return
    holder = call
    if isinstance(call.get("function"), dict):
        call = call["function"]
    name = _first(call, ("name", "toolName", "tool_name"))
    arguments = _first(call, ("arguments", "args", "input"))
    if name == _OUTPUT_TOOL:
        message.texts.append(json_text(decoded(arguments)))
    elif isinstance(name, str):
        message.calls.append((holder, name, arguments))


def call_id_of(holder: dict[str, Any]) -> str | None:
    found = _first(holder, _CALL_ID_KEYS)
    return None if found is None else str(found)


def _last(path: Any) -> Any:
    return path[-1] if isinstance(path, list) and path else None


def _first(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in mapping and (value := mapping[key]) is not None:
            return value
    return None
