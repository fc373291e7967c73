"""Computes the list price of a model call from genai-prices' bundled table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache

_PROBE_TOKENS = 1_000


@dataclass(frozen=True, slots=True)
class Rates:
    """Dollars per token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


def cost_usd(model: str, input_tokens: int, output_tokens: int) -> float | None:
    """Returns None for a model whose price is unknown."""
    return _price(model, None, input_tokens=input_tokens, output_tokens=output_tokens)


def rates(model: str, day: date | None, input_tokens: int) -> Rates | None:
    """Returns the rates for a call of this size on this day, so that SQL can price many calls."""
    size = max(input_tokens, _PROBE_TOKENS)
    plain = _price(model, day, input_tokens=size)
    if plain is None:
        return None

    def extra(kind: str) -> float:
        return ((_price(model, day, input_tokens=size, **{kind: size}) or 0) - plain) / size

    rate = plain / size
    return Rates(
        input=rate,
        output=extra("output_tokens"),
        cache_read=rate + extra("cache_read_tokens"),
        cache_write=rate + extra("cache_write_tokens"),
    )


def _price(model: str, day: date | None, **tokens: int) -> float | None:
    from genai_prices import Usage, calc_price

    listing = _listing(model)
    if listing is None:
        return None
    when = datetime.combine(day, time(12), UTC) if day else None
    price = calc_price(
        Usage(**tokens), listing[1], provider_id=listing[0], genai_request_timestamp=when
    )
    return float(price.total_price)


@lru_cache(maxsize=4096)
def _listing(model: str) -> tuple[str | None, str] | None:
    from genai_prices import Usage, calc_price

    for provider, name in _spellings(model):
        try:
            calc_price(Usage(input_tokens=1), name, provider_id=provider)
        except LookupError:
            continue
        return provider, name
    return None


def _spellings(model: str) -> Iterator[tuple[str | None, str]]:
    """Gateways write `provider/model` or `provider:model`, and Bedrock `vendor.model`."""
    if prefixed := re.fullmatch(r"([a-z_-]+)[/:](.+)", model):
        yield prefixed[1], prefixed[2]
        yield from _spellings(prefixed[2])
    elif re.match(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere)\.", model):
        yield "aws", model
    else:
        yield None, model
