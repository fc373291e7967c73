"""What an agent is told: only what a real user's program would send."""

from collections.abc import Sequence
from typing import Any

from ciagent.agents.base import Message


def as_dicts(messages: Sequence[Message]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]


def turn_metadata(chat_id: str, messages: Sequence[Message]) -> dict[str, Any]:
    """For an agent that keeps its own history, and so has no place for a system message."""
    turn_id = sum(message.role == "user" for message in messages) - 1
    context = {"agent_context": messages[0].content} if messages[0].role == "system" else {}
    return {"chat_id": chat_id, "turn_id": turn_id, **context}
