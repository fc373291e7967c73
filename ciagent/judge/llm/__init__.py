"""Calls to language models.

    model = open_model("openai:gpt-4o-mini", timeout_s=60)  # checks the SDK and the key

    async def ask() -> ModelReply:
        async with model:
            return await model.complete(ModelRequest("Name a colour."))

    reply = run_to_end(ask())

`complete` retries temporary errors. It raises `CallFailed` when one call is lost, and
`ModelRefused` when every call will fail. Check `reply.truncated` and `reply.refusal`, and pass
`reply.text` through `without_thinking` before you read it.
"""

from ciagent.judge.llm.event_loop import run_to_end
from ciagent.judge.llm.lookup import full_name, open_model
from ciagent.judge.llm.model import CallFailed, ChatModel, ModelRefused, ModelReply, ModelRequest
from ciagent.judge.llm.thinking import without_thinking

__all__ = [
    "CallFailed",
    "ChatModel",
    "ModelRefused",
    "ModelReply",
    "ModelRequest",
    "full_name",
    "open_model",
    "run_to_end",
    "without_thinking",
]
