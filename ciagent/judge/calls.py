"""The earlier entry point to `JudgeService`, for callers that have not switched yet."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from ciagent.judge.base import JudgeCall
from ciagent.judge.budget import Budget, CostEstimate
from ciagent.judge.service import JudgeService
from ciagent.store import Store

__all__ = ["CostEstimate", "JudgeCall", "ask"]


def ask(
    store: Store,
    calls: Iterable[JudgeCall],
    *,
    workers: int = 4,
    max_cost_usd: float | None = None,
    approve: Callable[[CostEstimate], None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Any:
    service = JudgeService(
        workers=workers,
        budget=Budget(max_cost_usd),
        require_estimate=True,
        approve=approve,
        progress=progress,
    )
    service.ask(store, list(calls))
    counts = service.counts
    return SimpleNamespace(**vars(counts), asked_again=counts.retried, changed_answers=0)
