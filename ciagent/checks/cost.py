"""The cost layer: budgets and spikes. It warns, and skips a figure that is unknown."""

from collections.abc import Iterator
from dataclasses import dataclass

from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import Cost
from ciagent.core.turn import Turn

DEFAULT_SPIKE = 3.0
# A value equal to its limit passes, although sums of prices are not exact in floating point.
_ROUNDING_FACTOR = 1 + 1e-9


@dataclass(frozen=True, slots=True)
class Usage:
    """The cost and tokens of an earlier answer to the same question."""

    cost_usd: float | None
    tokens: float | None


def check_cost(
    cost: Cost, turn: Turn, baseline: Turn | None, recent: Usage | None
) -> list[Outcome]:
    outcomes = list(_budgets(cost, turn))
    if (limit := cost.max_cost_multiplier) is not None:
        before = baseline and Usage(baseline.cost_usd, baseline.total_tokens)
        spike = before and _spike("max_cost_multiplier", turn, before, limit, "the baseline's")
        why = "the baseline's cost is unknown or zero" if before else "there is no baseline"
        outcomes.append(spike or _outcome("max_cost_multiplier", Status.SKIP, why))
    limit = limit or DEFAULT_SPIKE
    if recent and (spike := _spike("cost_spike", turn, recent, limit, "the recent median")):
        outcomes.append(spike)
    return outcomes


def _outcome(check: str, status: Status, reason: str) -> Outcome:
    return Outcome(check, status, reason, layer=Layer.COST)


def _within_limit(check: str, value: float, limit: float, reason: str) -> Outcome:
    return _outcome(
        check, Status.PASS if value <= limit * _ROUNDING_FACTOR else Status.WARN, reason
    )


def _budgets(cost: Cost, turn: Turn) -> Iterator[Outcome]:
    for check, limit, value, what, style in (
        ("max_llm_calls", cost.max_llm_calls, turn.llm_calls, "number of model calls", "{:,}"),
        ("max_total_tokens", cost.max_total_tokens, turn.total_tokens, "number of tokens", "{:,}"),
        ("max_cost_usd", cost.max_cost_usd, turn.cost_usd, "cost", "${:.4g}"),
        ("max_latency_ms", cost.max_latency_ms, turn.duration_ms, "latency", "{:,.0f} ms"),
    ):
        if limit is not None and value is None:
            yield _outcome(check, Status.SKIP, f"the {what} is unknown")
        elif limit is not None and value is not None:
            reason = f"the {what} is {style.format(value)}; the limit is {style.format(limit)}"
            yield _within_limit(check, value, limit, reason)


def _spike(check: str, turn: Turn, before: Usage, limit: float, whose: str) -> Outcome | None:
    """Compares dollars if both answers are priced, and otherwise tokens."""
    for what, now, then in (
        ("cost", turn.cost_usd, before.cost_usd),
        ("token use", turn.total_tokens, before.tokens),
    ):
        if now is not None and then:
            ratio = now / then
            return _within_limit(
                check, ratio, limit, f"{what} is {ratio:.1f}× {whose}; the limit is {limit:g}×"
            )
    return None
