"""Finds a model by the name that the user wrote."""

import re

from ciagent.core.errors import CiagentError
from ciagent.judge.llm.model import ChatModel

OPENAI_MODEL = re.compile(r"(chat)?gpt-|o\d(-|$)|ft:")
_PROVIDER_OF_FAMILY = {"claude": "anthropic", "gemini": "google", OPENAI_MODEL.pattern: "openai"}
_PROVIDER_ALIASES = {"gemini": "google", "google-gla": "google", "openai-chat": "openai"}


def full_name(name: str) -> str | None:
    """Return `name` as `provider:model`, or None if its provider cannot be told from it."""
    for family, provider in _PROVIDER_OF_FAMILY.items():
        if re.match(family, name) and not name.startswith("gemini:"):
            return f"{provider}:{name}"
    provider, _, model = name.partition(":")
    return f"{_PROVIDER_ALIASES.get(provider, provider)}:{model}" if provider and model else None


def open_model(name: str, *, timeout_s: float = 120) -> ChatModel:
    """Return the model `provider:model`, set up from its SDK's usual environment variables.

    `timeout_s` is the deadline of each request. Nothing is sent until the first `complete`.
    """
    known = full_name(name)
    if known is None:
        raise CiagentError(
            f"the model {name!r} has no provider in its name",
            hint=f"Write openai:{name}, anthropic:{name} or google:{name}.",
        )
    try:
        from ciagent.judge.llm.provider import ProviderModel
    except ImportError:
        from ciagent.core.requirements import missing_sdk

        raise missing_sdk(known) from None
    return ProviderModel(known, timeout_s)
