"""Background for a run's page: the earlier runs, and the source lines that its checks cite."""

from dataclasses import dataclass, field
from datetime import datetime

from ciagent.core.jsontext import decoded
from ciagent.core.stats.rates import Rate
from ciagent.run.figures import pass_rate_of
from ciagent.run.result import RunResult
from ciagent.store import Store
from ciagent.store.history import past_runs
from ciagent.store.passages import Passages, find_passages
from ciagent.store.runs import rows_of

_MAX_PAST_RUNS = 30


@dataclass(frozen=True, slots=True)
class PastRun:
    run_id: str
    started_at: datetime
    pass_rate: Rate
    attempted: int
    cost_usd: float | None
    """The agent's mean cost per attempt."""


@dataclass(frozen=True)
class Background:
    past: list[PastRun] = field(default_factory=list)
    """The oldest first, and the run itself last."""
    passages: Passages = field(default_factory=dict)


def background_of(store: Store, result: RunResult) -> Background:
    with store.read() as db:
        rows = past_runs(db, result.run_id, _MAX_PAST_RUNS)
        cases = rows_of(db, "cases", result.run_id)
        passages = find_passages(db, (decoded(case["definition"]) for case in cases))
    past = [
        PastRun(run_id, started_at, pass_rate_of(tries), attempted, cost_usd)
        for run_id, started_at, tries, attempted, cost_usd in rows
    ]
    return Background(past, passages)
