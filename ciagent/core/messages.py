"""Finds the question, the answer, tool calls and tool results in messages of any layout."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ciagent.core.context import DocumentOrigin, context_text
from ciagent.core.documents import result_documents
from ciagent.core.message_layouts import ParsedMessage, call_id_of, newest_first


class ToolRequest(Struct, gc=False):
    call_id: str | None
    name: str
    arguments: Any


class PromptInput(Struct, frozen=True):
    question: str | None
    """The user's last message."""
    tool_results: str | None
    """What tools have returned since that message."""


class AssistantOutput(Struct, frozen=True):
    answer: str | None
    requests: list[ToolRequest]

    @property
    def requested_tools(self) -> list[str]:
        return [request.name for request in self.requests]


def read_prompt(value: Any) -> PromptInput | None:
    """Returns None if `value` holds no messages in a known layout."""
    turn = current_turn(newest_first(value, "user"))
    if not turn:
        return None
    results = [result for message in turn for result in message.results]
    return PromptInput(question_of(turn[0]), result_text(results) if results else None)


def current_turn(messages: Iterator[ParsedMessage]) -> list[ParsedMessage]:
    """Takes messages, newest first, up to the user's question. Returns them oldest first."""
    turn = []
    for message in messages:
        turn.append(message)
        if question_of(message):
            break
    return turn[::-1]


def question_of(message: ParsedMessage) -> str | None:
    # Anthropic and Gemini return tool results in the user's role.
    return message.text if message.role == "user" and not message.results else None


def read_reply(value: Any) -> AssistantOutput | None:
    """Returns None if `value` holds no messages in a known layout."""
    answer, known = None, False
    calls: list[ToolRequest] = []
    for message in newest_first(value, "assistant"):
        known = True
        if message.role != "assistant":
            break
        answer = answer or message.text
        if message.calls:
            calls[:0] = _requests(message)
    return AssistantOutput(answer, calls) if known else None


def read_tool_results(value: Any) -> dict[str, Any]:
    """Returns the latest tool results in a prompt, by the id of their call."""
    results: dict[str, Any] = {}
    for message in newest_first(value, "user"):
        if message.role == "assistant" and results:
            break
        results = message.results_by_call | results
    return results


def read_tool_traffic(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the arguments and the results of the current turn's tool calls, by call id."""
    arguments: dict[str, Any] = {}
    results: dict[str, Any] = {}
    for message in current_turn(newest_first(value, "user")):
        arguments |= {call.call_id: call.arguments for call in _requests(message) if call.call_id}
        results |= message.results_by_call
    return arguments, results


def result_text(value: Any) -> str:
    """Returns a tool's or a retriever's result as plain text, or "" if it found nothing."""
    return context_text(result_documents(value, DocumentOrigin.TOOL))


def _requests(message: ParsedMessage) -> list[ToolRequest]:
    return [ToolRequest(call_id_of(call), name, given) for call, name, given in message.calls]
