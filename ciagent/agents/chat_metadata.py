"""The metadata that goes with a message to an agent that keeps its own history."""

from collections.abc import Sequence
from typing import Any

ChatHistory = Sequence[dict[str, str]]
"""A conversation so far, as `{role, content}`. The last message is the user's."""


def turn_metadata(chat_id: str, messages: ChatHistory) -> dict[str, Any]:
    """Such an agent takes no system message, so that is passed as `agent_context`."""
    turn_id = sum(message["role"] == "user" for message in messages) - 1
    context = {"agent_context": messages[0]["content"]} if messages[0]["role"] == "system" else {}
    return {"chat_id": chat_id, "turn_id": turn_id, **context}
