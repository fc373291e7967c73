"""Reads all that a span's input gave the model: the question, documents and earlier turns."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from ciagent.core.context import ContextDocument, DocumentOrigin, HistoryMessage
from ciagent.core.damaged_text import is_cut_off_json, is_message_repr, parse_repr
from ciagent.core.documents import LONG_TEXT, pasted_documents, result_documents, system_documents
from ciagent.core.jsontext import decoded
from ciagent.core.message_layouts import ParsedMessage, newest_first
from ciagent.core.messages import current_turn, question_of

_SYSTEM_ATTRIBUTE = "gen_ai.system_instructions"
# Providers and frameworks take these arguments beside the messages.
_SYSTEM_KEYS = (
    *("system", "instructions", "system_prompt", "systemPrompt", "system_instruction"),
    *("system_instructions", "systemInstruction", "preamble"),
)
_HISTORY_KEYS = ("chat_history", "history", "message_history", "conversation_history")
_DOCUMENT_KEYS = (
    *("context", "contexts", "documents", "docs", "retrieved_contexts", "retrieval_context"),
    *("source_documents", "input_documents"),
)
_NESTED_ARGUMENTS = ("kwargs", "config", "inputs", "input")


class ModelInput(Struct, gc=False):
    has_messages: bool = False
    """False if the input holds no messages in a known layout."""
    question: str | None = None
    tool_results: list[ContextDocument] | None = None
    """What tools returned after the question. None if the input shows no tool result."""
    documents: list[ContextDocument] = field(default_factory=list)
    """The other documents, in the order of the prompt."""
    history: list[HistoryMessage] = field(default_factory=list)


def read_model_input(value: Any, instructions: Any = None) -> ModelInput:
    """`instructions` is the system message, for a span that records it apart from its input."""
    value = with_repr_parsed(decoded(value))
    remaining = newest_first(value, "user")
    turn = current_turn(remaining)
    earlier = list(remaining)[::-1]
    found = ModelInput(has_messages=bool(turn))
    systems = [] if instructions is None else _system_texts(instructions)
    if isinstance(value, dict):
        for arguments in _argument_sets(value):
            for key in _SYSTEM_KEYS:
                systems += _system_texts(arguments[key]) if arguments.get(key) else ()
            for key in _HISTORY_KEYS:
                if arguments.get(key) and not any(map(question_of, earlier)):
                    earlier += _history_messages(arguments[key])
    systems += [text for m in (*earlier, *turn) if m.role == "system" and (text := m.text)]
    for text in dict.fromkeys(systems):
        found.documents += system_documents(text)
    if earlier:
        _add_earlier_turns(found, earlier)
    if turn:
        _add_current_turn(found, turn)
    found.documents += documents_in_arguments(value)
    return found


def read_history(value: Any) -> list[HistoryMessage]:
    """Reads earlier turns that are given on their own, as messages or as plain text."""
    return [turn for message in _history_messages(value) if (turn := _as_history(message))]


def documents_in_arguments(value: Any) -> list[ContextDocument]:
    """Returns the documents that a function took or returned under a name such as `context`."""
    if not isinstance(value, dict):
        return []
    return [
        document
        for arguments in _argument_sets(value)
        for key in _DOCUMENT_KEYS
        if isinstance(arguments.get(key), str | list)  # an object here describes the request
        for document in result_documents(arguments[key], DocumentOrigin.GIVEN)
    ]


def with_repr_parsed(value: Any) -> Any:
    """Returns the messages as data if `value` is their Python repr, and otherwise `value`."""
    if isinstance(value, str) and is_message_repr(value):
        return parse_repr(value) or value
    return value


def instructions_of(attributes: Mapping[str, Any] | None, events: Iterable[Any] | None) -> Any:
    """Returns the system message that the GenAI conventions record apart from the messages."""
    if attributes and _SYSTEM_ATTRIBUTE in attributes:
        return attributes[_SYSTEM_ATTRIBUTE]
    if attributes and isinstance(metadata := decoded(attributes.get("metadata")), dict):
        # Langfuse keeps a span's original attributes in its metadata, nested or flattened.
        nested = decoded(metadata.get("attributes"))
        if isinstance(nested, dict) and _SYSTEM_ATTRIBUTE in nested:
            return nested[_SYSTEM_ATTRIBUTE]
        return metadata.get(f"attributes.{_SYSTEM_ATTRIBUTE}")
    for event in events or ():
        if isinstance(fields := event.get("attributes"), dict) and _SYSTEM_ATTRIBUTE in fields:
            return fields[_SYSTEM_ATTRIBUTE]
    return None


def _argument_sets(value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield value
    for key in _NESTED_ARGUMENTS:
        if isinstance(nested := value.get(key), dict):
            yield nested


def _system_texts(value: Any) -> list[str]:
    value = decoded(value)
    if isinstance(value, str) and is_cut_off_json(value):
        return []
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    return [text for m in newest_first(value, "system") if (text := m.text)][::-1]


def _history_messages(value: Any) -> list[ParsedMessage]:
    value = with_repr_parsed(decoded(value))
    if isinstance(value, list) and value and all(map(_is_exchange, value)):
        roles = ("user", "assistant")
        return [ParsedMessage(r, [t]) for pair in value for r, t in zip(roles, pair, strict=True)]
    return list(newest_first(value, "user"))[::-1]


def _is_exchange(item: Any) -> bool:
    """Whether this is a (question, answer) pair, and not a (role, text) pair."""
    is_pair = isinstance(item, list | tuple) and [type(text) for text in item] == [str, str]
    return is_pair and len(list(newest_first(item, "user"))) == 2


def _as_history(message: ParsedMessage) -> HistoryMessage | None:
    text = message.text if message.role == "assistant" else question_of(message)
    return HistoryMessage(message.role, text) if text else None


def _add_earlier_turns(found: ModelInput, messages: list[ParsedMessage]) -> None:
    last_reply = max((at for at, m in enumerate(messages) if m.role == "assistant"), default=-1)
    for place, message in enumerate(messages):
        origin = DocumentOrigin.EARLIER if place <= last_reply else DocumentOrigin.USER
        if message.results or message.documents:
            found.documents += result_documents(message.results, DocumentOrigin.EARLIER)
            found.documents += result_documents(message.documents, origin)
        if not (turn := _as_history(message)):
            continue
        pasted = pasted_documents(turn.content, origin) if turn.role == "user" else []
        # Applications also send documents as a message of their own, just before the question.
        if origin is DocumentOrigin.USER and (pasted or len(turn.content) >= LONG_TEXT):
            found.documents += pasted or [ContextDocument(turn.content, None, origin)]
        else:
            found.documents += pasted
            found.history.append(turn)


def _add_current_turn(found: ModelInput, turn: list[ParsedMessage]) -> None:
    found.question = question_of(turn[0])
    if found.question:
        found.documents += pasted_documents(found.question, DocumentOrigin.USER)
    results: list[Any] = []
    for message in turn:
        results += message.results
        if message.documents:
            found.documents += result_documents(message.documents, DocumentOrigin.USER)
    if results:
        found.tool_results = result_documents(results, DocumentOrigin.TOOL)
