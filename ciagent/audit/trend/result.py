"""The result of `ciagent trend`. `Trend` is, field for field, the JSON document."""

from dataclasses import dataclass, field
from datetime import date

from ciagent.core.stats.drift import Cause
from ciagent.core.stats.rates import Estimate, Rate


@dataclass(frozen=True, kw_only=True)
class Period:
    """The figures of a week, a day or a release, or of several of them together."""

    period: str
    """Such as 2026-W12, 2026-03-16, or the name of a release."""
    start: date | None
    """The date of its first answer."""
    answers: int
    labels: int
    judge_pass_rate: Rate
    corrected_pass_rate: Estimate
    """The agent's true pass rate, estimated from the period's own labels."""
    check_fail_rate: Rate
    """Among the answers that a check could decide."""
    false_pass_rate: Rate
    false_fail_rate: Rate


@dataclass(frozen=True, kw_only=True)
class Drift:
    cause: Cause
    since: str
    """The first period after the change."""
    before: Period | None = None
    after: Period | None = None
    """The periods on each side together. Both are null if only the fixed set showed the change."""
    labels_needed: int | None = None
    """If the cause is undetermined, the labels that each side of the change needs."""


@dataclass(frozen=True, kw_only=True)
class Recheck:
    """The judge's verdicts on the fixed set of labelled answers, on one day."""

    day: date
    agreement: Rate
    """With the labels."""
    now_passed: int
    now_failed: int
    """The verdicts that differ from those of the first day, in each direction."""
    changed: bool
    """Whether the difference is larger than the judge's own noise explains."""


@dataclass(frozen=True, kw_only=True)
class Trend:
    judge: str
    by: str
    periods: list[Period]
    """The oldest first."""
    drift: Drift | None
    measured: bool
    """False if there was too little to compare. `drift` is then null without meaning "stable"."""
    rechecks: list[Recheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
