"""Estimates what a request will cost before it is sent."""

from functools import cache

from ciagent.core import prices
from ciagent.judge.llm.model import ModelRequest

_BYTES_PER_TOKEN = 3.5
_TOKENS_AROUND_A_PROMPT = 60
_USUAL_REPLY_TOKENS = 100
_PRICED_TOKENS = 10_000


def has_price(model: str) -> bool:
    return _usd_per_token(model) is not None


def estimate_usd(
    model: str, request: ModelRequest, reply_tokens: int = _USUAL_REPLY_TOKENS
) -> float | None:
    """Return the expected cost at list price, or None if the price of `model` is unknown."""
    if (rates := _usd_per_token(model)) is None:
        return None
    size = len((request.prompt + (request.system or "")).encode(errors="replace"))
    input_tokens = size / _BYTES_PER_TOKEN + _TOKENS_AROUND_A_PROMPT
    return input_tokens * rates[0] + min(reply_tokens, request.max_tokens) * rates[1]


@cache
def _usd_per_token(model: str) -> tuple[float, float] | None:
    """Return the input and output prices of `provider:model`."""
    name = model.partition(":")[2]
    input_usd = prices.cost_usd(name, _PRICED_TOKENS, 0)
    output_usd = prices.cost_usd(name, 0, _PRICED_TOKENS)
    if input_usd is None or output_usd is None:
        return None
    return input_usd / _PRICED_TOKENS, output_usd / _PRICED_TOKENS
