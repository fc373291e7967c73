"""From a judge's evidence to the figures of each period, and to the drift among them. Pure."""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np

from ciagent.audit.evidence import Evidence
from ciagent.audit.measures import deciding_measures
from ciagent.audit.pass_rates import pass_rates
from ciagent.audit.trend.result import Drift, Period
from ciagent.core.stats.drift import Series, Signal, latest_change
from ciagent.core.stats.rates import Counts, Design, Estimate, Flags, rate

PERIODS_PER_YEAR = {"week": 52, "day": 365, "release": 52}
_EPOCH = date(1970, 1, 1)
_NO_LABELS = Estimate(None, why_undefined="no answer of this period is labelled")


def period_of(name: str, e: Evidence) -> Period:
    """A period uses only its own labels. The judge's errors in other periods may have differed."""
    measures, rates = deciding_measures(e), pass_rates(e)
    labels, days = int(np.sum(e.labelled & e.real)), e.days[e.days >= 0]
    checked, everyone = e.checked & e.real, e.design.unweighted()
    return Period(
        period=name,
        start=_EPOCH + timedelta(int(days.min())) if len(days) else None,
        answers=int(e.real.sum()),
        labels=labels,
        judge_pass_rate=rates.judged,
        corrected_pass_rate=rates.corrected.estimate if labels else _NO_LABELS,
        check_fail_rate=rate(e.check_failed, checked, everyone, if_none="nothing was checked"),
        false_pass_rate=measures.false_pass_rate,
        false_fail_rate=measures.false_fail_rate,
    )


def find_drift(e: Evidence, groups: Mapping[str, Counts], by: str) -> Drift | None:
    counts = np.array([_signal_counts(e[rows]) for rows in groups.values()])
    per_year = max(PERIODS_PER_YEAR[by], len(groups) if by == "release" else 0)
    change = latest_change(Series(counts[..., 0], counts[..., 1]), per_year)
    if change is None:
        return None
    names = list(groups)

    def together(some: list[str]) -> Period:
        title = " to ".join(dict.fromkeys((some[0], some[-1])))
        return period_of(title, e[np.concatenate([groups[name] for name in some])])

    return Drift(
        cause=change.cause,
        since=names[change.start],
        before=together(names[change.baseline : change.start]),
        after=together(names[change.start :]),
        labels_needed=change.labels_needed,
    )


def _signal_counts(e: Evidence) -> list[tuple[float, float]]:
    judged, everyone = e.judged & e.real, e.design.unweighted()
    labelled = judged & e.labelled
    signals = {
        Signal.JUDGE_PASSED: (e.passed, judged, everyone),
        Signal.RIGHT_IF_PASSED: (e.labelled_right, labelled & e.passed, e.design),
        Signal.RIGHT_IF_FAILED: (e.labelled_right, labelled & ~e.passed, e.design),
        Signal.CHECK_FAILED: (e.check_failed, e.checked & e.real, everyone),
        Signal.PASSED_IF_CHECK_FAILED: (e.passed, judged & e.check_failed, everyone),
    }
    return [_effective_counts(*signals[signal]) for signal in Signal]


def _effective_counts(hits: Flags, among: Flags, design: Design) -> tuple[float, float]:
    """The hits and the size of an independent sample that would be as precise as this one."""
    hits, design = hits[among], design[among]
    if not len(hits):
        return 0, 0
    share = float(np.average(hits, weights=design.weights))
    size = design.weights.sum() ** 2 / np.sum(design.weights**2) / design.effect(hits - share, hits)
    return share * size, size
