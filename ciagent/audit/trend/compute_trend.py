"""`ciagent trend`: loads the stored verdicts, and computes the periods and the drift."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.evidence import VerdictRule
from ciagent.audit.judges import NothingToAudit
from ciagent.audit.load import load_audit
from ciagent.audit.options import AuditOptions
from ciagent.audit.trend.periods import PERIODS_PER_YEAR, find_drift, period_of
from ciagent.audit.trend.recheck import Rechecks, recheck
from ciagent.audit.trend.result import Drift, Period, Recheck, Trend
from ciagent.core.errors import CiagentError
from ciagent.core.stats.drift import Cause
from ciagent.store import Store


def compute_trend(store: Store, options: AuditOptions) -> Trend:
    """The periods use stored verdicts only. A judge is asked only about the fixed set."""
    by = options.by or "week"
    if by not in PERIODS_PER_YEAR:
        raise CiagentError(f"a trend cannot go by {by!r}", hint="Give week, day or release.")
    found, askable = _load(store, replace(options, by=by, offline=True))
    groups = {name: rows for name, rows in found.groups.items() if name is not None}
    if not groups:
        raise CiagentError(
            f"no answer has a {'release' if by == 'release' else 'timestamp'}",
            hint="Import traces that have one, or name the table's column with --column.",
        )
    periods = [period_of(name, found.evidence[rows]) for name, rows in groups.items()]
    drift = find_drift(found.evidence, groups, by)
    rechecks = Rechecks()
    if askable:
        if options.since:  # the fixed set may be older
            whole = load_audit(store, replace(options, offline=True, since=None, by=None))
            [askable] = [j for j in whole.judges if j.judge.title == askable.judge.title]
        rechecks = recheck(store, askable, options)
        drift = _with_rechecks(drift, rechecks.days, by)
    judged = [bool(period.judge_pass_rate.total) for period in periods]
    is_compared = (sum(judged) > 1 and judged[-1]) or len(rechecks.days) > 1
    return Trend(
        judge=found.judge.title,
        by=by,
        periods=periods,
        drift=drift,
        measured=bool(drift) or (is_compared and not rechecks.failed),
        rechecks=rechecks.days,
        notes=[*_notes(found, periods, by), *rechecks.notes],
    )


def _load(store: Store, options: AuditOptions) -> tuple[JudgeEvidence, JudgeEvidence | None]:
    """The judge whose verdicts are shown, and a judge that can be asked again."""
    try:
        judges = load_audit(store, options).judges
    except NothingToAudit as error:
        hint = "Import traces with a judge's scores, or run `ciagent judge-audit --judge NAME`."
        raise CiagentError(error.cause, hint=hint) from None
    recorded = [each for each in judges if not each.judge.members]
    askable = [each for each in judges if each.judge.members]
    for several in (each for each in (recorded, askable) if len(each) > 1):
        titles = ", ".join(each.judge.title for each in several)
        raise CiagentError(
            f"a trend follows one judge, and there are several: {titles}",
            hint="Choose one with --judge or --criterion.",
        )
    for each in judges:
        if each.evidence.rule is not VerdictRule.PASS_FAIL:
            raise CiagentError(
                f"{each.judge.title} has no rule for passing, so it has no pass rate",
                hint="Give one with --pass-at, --pass-below or --pass-values.",
            )
    return (recorded or askable)[0], next(iter(askable), None)


def _with_rechecks(drift: Drift | None, rechecks: Sequence[Recheck], by: str) -> Drift | None:
    """A judge that differs on the fixed set has changed, whatever the periods show."""
    if not (rechecks and rechecks[-1].changed):
        return drift
    if drift:
        is_agent = drift.cause in (Cause.AGENT, Cause.BOTH)
        return replace(drift, cause=Cause.BOTH if is_agent else Cause.JUDGE, labels_needed=None)
    day = next(each.day for each in rechecks if each.changed)
    return Drift(cause=Cause.JUDGE, since=f"{day:%G-W%V}" if by == "week" else day.isoformat())


def _notes(found: JudgeEvidence, periods: Sequence[Period], by: str) -> Iterator[str]:
    if (unplaced := found.groups.get(None)) is not None:
        what = "release" if by == "release" else "timestamp"
        yield f"Left out {len(unplaced):,} answers that have no {what}."
    if not periods[-1].judge_pass_rate.total:
        yield f"The judge has no verdict in the newest {by}, {periods[-1].period}."
    if not any(period.labels for period in periods):
        yield "Without labels, an agent that gets worse under a lenient judge does not show."
    elif not periods[-1].labels:
        yield f"The newest {by} has no labels, so its true pass rate is unknown."
    yield from found.notes
