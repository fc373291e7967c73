"""`ciagent.trend`: the pass rates over time, for Python users."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ciagent.api.notebook import displayed
from ciagent.audit.flags import AnyPath, JudgeName, options_from_flags
from ciagent.audit.trend.compute_trend import compute_trend
from ciagent.audit.trend.result import Period, Trend
from ciagent.core.errors import RefusedError
from ciagent.core.spec.load import load_spec_file
from ciagent.core.stats.rates import Estimate
from ciagent.ingest.options import Setting
from ciagent.store import Store

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, kw_only=True)
class TrendWithFrame(Trend):
    def to_frame(self) -> "pandas.DataFrame":
        """A row for each period, with the figures' values and without their intervals."""
        import pandas

        rows = ((getattr(each, field.name) for field in fields(Period)) for each in self.periods)
        values = [[v.value if isinstance(v, Estimate) else v for v in row] for row in rows]
        return pandas.DataFrame(values, columns=[field.name for field in fields(Period)])


@displayed
def trend(
    *,
    by: Literal["week", "day", "release"] = "week",
    fail_on_drift: bool = False,
    judge: JudgeName | Sequence[JudgeName] | None = None,
    rubric: str | None = None,
    prompt_file: AnyPath | None = None,
    offline: bool = False,
    scale: Setting = None,
    pass_at: Setting = None,
    pass_below: Setting = None,
    pass_values: Setting = None,
    criterion: str | None = None,
    dataset: str | Sequence[str] | None = None,
    since: str | date | None = None,
    labels: AnyPath | Sequence[AnyPath] | None = None,
    label_name: str | None = None,
    max_cost: float | None = None,
    workers: int = 4,
    temperature: float | Literal["none"] | None = None,
    max_tokens: int | None = None,
    timeout: float | None = None,
    config: AnyPath | None = None,
    store: AnyPath | None = None,
) -> TrendWithFrame:
    """Does what `ciagent trend` does. No spec is read unless `config` names it.

    With `fail_on_drift`, it raises `CiagentError` on a change, or if nothing could be compared.
    """
    flags = {k: v for k, v in locals().items() if k not in ("fail_on_drift", "config", "store")}
    spec_file = load_spec_file(Path(config), may_be_empty=True) if config else None
    found = compute_trend(Store(store), options_from_flags(spec_file=spec_file, **flags))
    if fail_on_drift and found.drift:
        raise RefusedError(f"there is drift since {found.drift.since}: {found.drift.cause}")
    if fail_on_drift and not found.measured:
        raise RefusedError("there is too little to compare", hint="Import more periods.")
    return TrendWithFrame(**vars(found))
