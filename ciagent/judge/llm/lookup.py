"""From the name that a user writes to a model."""

import re

from ciagent.core.errors import CiagentError
from ciagent.judge.llm.model import ChatModel

_PROVIDER_OF_FAMILY = {
    r"claude": "anthropic",
    r"gemini": "google",
    r"(chat)?gpt-|o\d(-|$)|ft:": "openai",
}
_PROVIDER_ALIASES = {"gemini": "google", "google-gla": "google", "openai-chat": "openai"}


def full_name(name: str) -> str | None:
    """`name` as `provider:model`, or None if it names no provider and no well-known family."""
    for family, provider in _PROVIDER_OF_FAMILY.items():
        if re.match(family, name) and not name.startswith("gemini:"):
            return f"{provider}:{name}"
    provider, _, model = name.partition(":")
    return f"{_PROVIDER_ALIASES.get(provider, provider)}:{model}" if provider and model else None


def open_model(name: str, *, timeout_s: float = 120) -> ChatModel:
    """The model called `provider:model`, set up from its SDK's usual environment variables.

    `timeout_s` is the deadline of each request. Nothing is sent until the first `complete`.
    """
    known = full_name(name)
    if known is None:
        raise CiagentError(
            f"{name!r} does not say whose model it is",
            hint=f"Write openai:{name}, anthropic:{name} or google:{name}.",
        )
    from ciagent.judge.llm.provider import ProviderModel

    return ProviderModel(known, timeout_s)
