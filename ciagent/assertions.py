"""Assertions on a trace, with upstream CIAgent's names."""

from ciagent.api.upstream.assertions import Assertion, assert_golden_match, evaluate_assertion
from ciagent.api.upstream.decorators import assert_budget

__all__ = ["Assertion", "assert_budget", "assert_golden_match", "evaluate_assertion"]


def __getattr__(name: str) -> object:
    if name == "truncate_tokens":
        raise ImportError(
            "ciagent has no truncate_tokens. Shorten the text in your own code, and limit the "
            "tokens with assert_budget(max_tokens=...)."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
