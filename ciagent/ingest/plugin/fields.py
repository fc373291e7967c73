"""Reads ids, times, counts and usage in the many spellings that exporters use."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
import xxhash

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.trace import Span

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_EPOCH_COUNT = re.compile(r"\d{1,30}(\.\d+)?([eE]\+?\d\d?)?")
_MICROSECOND = timedelta(microseconds=1)
_LAST_MICROSECOND = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_MAX_TOKENS = 10**12
_GEMINI_CACHE = "cached_content_token_count"
_canonical = msgspec.json.Encoder(enc_hook=str, order="sorted").encode


def first(record: Mapping[str, Any], *keys: str) -> Any:
    """Returns the first of these fields that is set. Both null and "" count as unset."""
    for key in keys:
        if key in record and (value := record[key]) is not None and value != "":
            return value
    return None


def text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json_text(value).strip('"')


def mapping(value: Any) -> dict[str, Any]:
    """Returns the object in a field, decoding JSON text. Anything else gives {}."""
    if value is None:
        return {}
    if isinstance(value, str):
        value = decoded(value)
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = decoded(value)
    return value if isinstance(value, list) else []


def tags(value: Any) -> list[str] | None:
    return (list(filter(None, map(text, listed(value)))) or None) if value else None


def without(record: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Returns the fields that are set, except for `keys`."""
    kept = {**record}  # copying all and removing a few is faster than adding each
    for key, value in record.items():
        if value is None:
            del kept[key]
    for key in keys:
        kept.pop(key, None)
    return kept


def content_key(value: Any) -> str:
    """Returns an id made from the content, which does not depend on the order of keys."""
    return xxhash.xxh3_128_hexdigest(_canonical(value))


def number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return parsed if math.isfinite(parsed) else None


def count(value: Any) -> int | None:
    if value is None:
        return None
    parsed = value if type(value) is int else number(value)
    return int(parsed) if parsed is not None and 0 <= parsed < _MAX_TOKENS else None


def microseconds(value: Any) -> int | None:
    """Reads ISO text (UTC unless it has a zone), or an epoch count in any unit."""
    if not value:
        return None
    if isinstance(value, str):
        value = _parse_time(value.strip())
    if isinstance(value, datetime):
        return (value - (_EPOCH if value.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND
    if isinstance(value, list):  # JavaScript's [seconds, nanoseconds]
        return from_nanoseconds(int(value[0]) * 10**9 + int(value[1]))
    # The units are told apart by size, which holds for the years 1973 to 5138.
    for below, nanoseconds in ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3)):
        if value < below:
            return from_nanoseconds(Decimal(str(value)) * nanoseconds)
    return from_nanoseconds(value)


def from_nanoseconds(value: Any) -> int | None:
    try:
        time = int(value or 0) // 1000
    except ValueError:
        return microseconds(value)
    if not 0 <= time <= _LAST_MICROSECOND:
        raise CiagentError(
            f"the time {str(value)[:40]} is out of range",
            hint="Export it as an epoch count or as ISO text.",
        )
    return time or None


def _parse_time(spelled: str) -> datetime | Decimal:
    if "-" not in spelled and _EPOCH_COUNT.fullmatch(spelled):
        return Decimal(spelled)
    try:
        return datetime.fromisoformat(spelled.removesuffix(" UTC"))
    except ValueError:
        raise CiagentError(
            f"{spelled[:40]!r} is not a time", hint="Write it as 2026-01-31T09:30:00Z."
        ) from None


def set_tokens(span: Span, input_tokens: Any, output_tokens: Any) -> None:
    """Sets both counts, unless both are zero: many exporters write that for "unknown"."""
    tokens = count(input_tokens), count(output_tokens)
    if any(tokens):
        span.input_tokens, span.output_tokens = tokens


def add_tokens_missing_from_parts(span: Span, total: Any) -> None:
    """Adds the tokens that only the total includes: cached input, or the model's thinking."""
    total = count(total)
    if not total or span.input_tokens is None or span.output_tokens is None:
        return
    missing = total - span.input_tokens - span.output_tokens
    if missing <= 0:
        return
    cached = (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)
    if 0 < cached <= missing and missing != span.reasoning_tokens:
        span.input_tokens += cached
        missing -= cached
    # Anthropic's output always includes thinking, so the rest of its total can only be cache.
    if "claude" in (span.model or "").lower():
        span.input_tokens += missing
    elif missing:
        span.output_tokens += missing
        span.reasoning_tokens = span.reasoning_tokens or missing


def set_provider_usage(span: Span, usage: Mapping[str, Any]) -> None:
    """Reads a usage object as OpenAI, Anthropic, Gemini or LangChain write it."""
    if not usage:
        return
    inputs = mapping(
        first(usage, "input_token_details", "input_tokens_details", "prompt_tokens_details")
    )
    outputs = mapping(
        first(usage, "output_token_details", "output_tokens_details", "completion_tokens_details")
    )
    given = count(first(usage, "input_tokens", "prompt_tokens", "prompt_token_count"))
    made = count(first(usage, "output_tokens", "completion_tokens", "candidates_token_count"))
    # Anthropic counts the cache beside the input, and Gemini its thinking beside the output.
    read = count(usage.get("cache_read_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    thoughts = count(usage.get("thoughts_token_count"))
    if "input_tokens" in usage and not inputs:
        given = (given or 0) + (read or 0) + (written or 0)
    set_tokens(span, given, (made or 0) + thoughts if thoughts else made)
    span.cache_read_tokens = read or count(
        first(inputs, "cache_read", "cached_tokens") if inputs else usage.get(_GEMINI_CACHE)
    )
    span.cache_write_tokens = written or count(
        first(inputs, "cache_creation", "cache_write_tokens")
    )
    span.reasoning_tokens = thoughts or count(first(outputs, "reasoning", "reasoning_tokens"))
    if span.input_tokens is not None:  # Gemini counts its built-in tools' results apart
        span.input_tokens += count(usage.get("tool_use_prompt_token_count")) or 0
    add_tokens_missing_from_parts(span, first(usage, "total_tokens", "total_token_count"))
