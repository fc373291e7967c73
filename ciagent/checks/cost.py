"""The cost layer: budgets and spikes. It warns, and skips a figure that is unknown."""

from collections.abc import Iterator
from dataclasses import dataclass

from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import Cost
from ciagent.core.turn import Turn

DEFAULT_SPIKE = 3.0
# Sums of prices are not exact in binary, and equal to the limit passes.
_SLACK = 1 + 1e-9


@dataclass(frozen=True, slots=True)
class Usage:
    """What an answer to one question took before."""

    cost_usd: float | None
    tokens: float | None


def check_cost(
    cost: Cost, turn: Turn, baseline: Turn | None, recent: Usage | None
) -> list[Outcome]:
    outcomes = list(_budgets(cost, turn))
    if (most := cost.max_cost_multiplier) is not None:
        before = baseline and Usage(baseline.cost_usd, baseline.total_tokens)
        spike = before and _spike("max_cost_multiplier", turn, before, most, "the baseline's")
        why = "the baseline's cost is unknown or zero" if before else "there is no baseline"
        outcomes.append(spike or _outcome("max_cost_multiplier", Status.SKIP, why))
    most = most or DEFAULT_SPIKE
    if recent and (spike := _spike("cost_spike", turn, recent, most, "the recent median")):
        outcomes.append(spike)
    return outcomes


def _outcome(check: str, status: Status, reason: str) -> Outcome:
    return Outcome(check, status, reason, layer=Layer.COST)


def _held(check: str, value: float, most: float, reason: str) -> Outcome:
    return _outcome(check, Status.PASS if value <= most * _SLACK else Status.WARN, reason)


def _budgets(cost: Cost, turn: Turn) -> Iterator[Outcome]:
    for check, most, value, what, style in (
        ("max_llm_calls", cost.max_llm_calls, turn.llm_calls, "model calls", "{:,}"),
        ("max_total_tokens", cost.max_total_tokens, turn.total_tokens, "tokens", "{:,}"),
        ("max_cost_usd", cost.max_cost_usd, turn.cost_usd, "cost", "${:.4g}"),
        ("max_latency_ms", cost.max_latency_ms, turn.duration_ms, "latency", "{:,.0f} ms"),
    ):
        if most is not None and value is None:
            yield _outcome(check, Status.SKIP, f"{what}: unknown")
        elif most is not None and value is not None:
            reason = f"{what}: {style.format(value)}, at most {style.format(most)}"
            yield _held(check, value, most, reason)


def _spike(check: str, turn: Turn, before: Usage, most: float, whose: str) -> Outcome | None:
    """In dollars where both are priced, and else in tokens."""
    for what, now, then in (
        ("cost", turn.cost_usd, before.cost_usd),
        ("token use", turn.total_tokens, before.tokens),
    ):
        if now is not None and then:
            ratio = now / then
            return _held(check, ratio, most, f"{what} is {ratio:.1f}× {whose}, at most {most:g}×")
    return None
