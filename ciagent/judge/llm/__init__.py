"""Calls to language models.

    model = open_model("openai:gpt-4o-mini", timeout_s=60)  # checks SDK and key; calls nothing

    async def ask() -> Reply:
        async with model:  # closes its connections on the way out
            return await model.complete(Request("Name a colour.", schema={"type": "object", ...}))

    reply = run_to_end(ask())  # reply.text is JSON text, if the server kept to the schema

`complete` retries what may pass, and raises `CallFailed` when one call is lost, or `ModelRefused`
when the next would fare no better. Check `reply.truncated` before reading `reply.text`.
"""

from ciagent.judge.llm.lookup import full_name, open_model
from ciagent.judge.llm.loop import run_to_end
from ciagent.judge.llm.model import CallFailed, ChatModel, ModelRefused, ModelReply, ModelRequest

__all__ = [
    "CallFailed",
    "ChatModel",
    "ModelRefused",
    "ModelReply",
    "ModelRequest",
    "full_name",
    "open_model",
    "run_to_end",
]
