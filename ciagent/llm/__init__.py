"""Calls to language models.

    model = open_model("openai:gpt-4o-mini", timeout_s=60)  # checks SDK and key; calls nothing

    async def ask() -> Reply:
        async with model:  # closes its connections on the way out
            return await model.complete(Request("Name a colour.", schema={"type": "object", ...}))

    reply = run_to_end(ask())  # reply.text is JSON text, if the server kept to the schema

`complete` retries what may pass, and raises `CallFailed` when one call is lost, or `ModelRefused`
when the next would fare no better. Check `reply.truncated` before reading `reply.text`.
"""

from ciagent.llm.loop import run_to_end
from ciagent.llm.model import CallFailed, Model, ModelRefused, Reply, Request
from ciagent.llm.names import full_name, open_model

__all__ = [
    "CallFailed",
    "Model",
    "ModelRefused",
    "Reply",
    "Request",
    "full_name",
    "open_model",
    "run_to_end",
]
