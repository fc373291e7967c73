"""A trend on the console and as a page: the conclusion first, then the periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.audit.trend.result import Period, Trend
from ciagent.core.stats.drift import Cause
from ciagent.core.stats.rates import Estimate
from ciagent.report.formats import Report
from ciagent.report.run.sentences import percent
from ciagent.report.terminal import count, excerpt, printable

if TYPE_CHECKING:
    from ciagent.report.html.page import Page

_HEADLINES = {
    Cause.AGENT: "THE AGENT CHANGED",
    Cause.JUDGE: "THE JUDGE CHANGED",
    Cause.BOTH: "THE AGENT AND THE JUDGE CHANGED",
    Cause.UNDETERMINED: "SOMETHING CHANGED",
}
# For each figure: its column, its name in a sentence, and its colour in the charts.
_FIGURES = {
    "judge_pass_rate": ("Judge passes", "The judge's pass rate", "accent"),
    "corrected_pass_rate": ("Corrected", "The corrected pass rate", "green"),
    "check_fail_rate": ("Checks fail", "The share that fails a check", "amber"),
    "false_pass_rate": ("False passes", "The share of wrong answers that the judge passes", "red"),
    "false_fail_rate": ("False fails", "The share of right answers that the judge fails", "purple"),
}
_CHARTS = {
    "How good are the answers?": ("corrected_pass_rate", "judge_pass_rate", "check_fail_rate"),
    "How often is the judge wrong?": ("false_pass_rate", "false_fail_rate"),
}
_MAX_ROWS = 12


def trend_report(trend: Trend) -> Report:
    return Report(lambda console: _render(trend, console), lambda: trend, lambda: trend_page(trend))


def _headline(trend: Trend) -> tuple[str, str]:
    """The conclusion in a few words, and its tone."""
    if trend.drift:
        return _HEADLINES[trend.drift.cause], "fail"
    return ("NO CHANGE FOUND", "pass") if trend.measured else ("NOT MEASURED", "error")


def _subject(trend: Trend) -> str:
    since = f"since {trend.drift.since}; " if trend.drift else ""
    return f"{since}{trend.judge}, {count(len(trend.periods), trend.by)}"


def _findings(trend: Trend) -> Iterator[str]:
    drift = trend.drift
    if not trend.measured:
        yield f"A trend needs verdicts in the newest {trend.by} and in an earlier one."
    if drift and drift.before and drift.after:
        for name, (_, title, _) in _FIGURES.items():
            before, after = getattr(drift.before, name).value, getattr(drift.after, name).value
            if before is not None and after is not None:
                yield f"{title} was {percent(before)}, and is now {percent(after)}."
    if drift and drift.labels_needed and drift.before and drift.after:
        yield (
            f"To tell the agent from the judge, each side needs about {drift.labels_needed:,} "
            f"random labels. There are {drift.before.labels:,} before the change, and "
            f"{drift.after.labels:,} since."
        )
    if trend.rechecks:
        first, last = trend.rechecks[0], trend.rechecks[-1]
        fixed = f"On a fixed set of {last.agreement.total:,} labelled answers, the judge agreed"
        agreed = f"{fixed} with {percent(last.agreement.value)} on {last.day}"
        yield (
            f"{agreed}. Later days are compared with this one."
            if first is last
            else f"{agreed}, and with {percent(first.agreement.value)} on {first.day}. "
            f"It now passes {last.now_passed:,} that it failed, and fails {last.now_failed:,} that "
            f"it passed, which is {'beyond' if last.changed else 'within'} its noise."
        )


def _next_step(trend: Trend) -> str:
    drift = trend.drift
    start = drift.after.start if drift and drift.after else None
    since = f" --since {start}" if start else ""
    if drift and drift.cause in (Cause.JUDGE, Cause.BOTH):
        return f"ciagent judge-audit{since}"
    if drift and drift.cause is Cause.AGENT:
        return "ciagent mine-checks --traces, to see the wrong answers"
    if drift or not trend.periods[-1].labels:
        return f"ciagent judge-audit{since} --to-label 100 -o sheet.csv"
    return "ciagent trend --fail-on-drift, on a schedule"


def _cell(figure: Estimate, *, with_interval: bool) -> str:
    if figure.value is None:
        return "–"
    ends = "–".join(map(percent, figure.interval or ())).replace("%", "")
    return percent(figure.value) + (f" ({ends})" if with_interval and ends else "")


def _render(trend: Trend, console: Console) -> None:
    word, tone = _headline(trend)
    style = {"fail": "bold red", "pass": "bold green"}.get(tone, "bold yellow")
    console.print(Text.assemble((word, style), "  ", printable(_subject(trend))))
    for line in _findings(trend):
        console.print(printable(line))
    table = Table(trend.by.capitalize(), box=None, pad_edge=False)
    for title in ("Answers", "Labels", *(column for column, _, _ in _FIGURES.values())):
        table.add_column(title, justify="right")
    for period in trend.periods[-_MAX_ROWS:]:
        cells = (
            _cell(getattr(period, name), with_interval=name == "corrected_pass_rate")
            for name in _FIGURES
        )
        is_start = trend.drift and trend.drift.since == period.period
        name, sizes = excerpt(period.period, 20), (f"{period.answers:,}", f"{period.labels:,}")
        table.add_row(name, *sizes, *cells, style="bold" if is_start else None)
    console.print("", table)
    if len(trend.periods) > _MAX_ROWS:
        console.print(
            f"Showing the newest {_MAX_ROWS} of {len(trend.periods):,} {trend.by}s. "
            "Use -o trend.html to see all, with charts.",
            style="dim",
        )
    for note in trend.notes:
        console.print(f"Note: {printable(note)}", style="yellow")
    console.print(f"\nNext: {printable(_next_step(trend))}")


@dataclass(frozen=True)
class TrendLine:
    """Coordinates are in per cent of the chart, from its upper left corner."""

    title: str
    colour: str
    points: list[tuple[Period, Estimate, float]]
    """Each period that has the figure, with the figure and its x."""


def trend_page(trend: Trend) -> "Page":
    from ciagent.report.html.page import Page

    last = max(len(trend.periods) - 1, 1)
    xs = {each.period: round(2 + 96 * n / last, 2) for n, each in enumerate(trend.periods)}

    def line(name: str) -> TrendLine:
        figures = ((period, getattr(period, name)) for period in trend.periods)
        points = [(p, figure, xs[p.period]) for p, figure in figures if figure.value is not None]
        return TrendLine(*_FIGURES[name][1:], points)

    charts = {
        title: [drawn for drawn in map(line, names) if drawn.points]
        for title, names in _CHARTS.items()
    }
    word, tone = _headline(trend)
    change = xs.get(trend.drift.since) if trend.drift else None
    context = {
        "trend": trend,
        "word": word,
        "tone": tone,
        "subject": _subject(trend),
        "findings": list(_findings(trend)),
        "next_step": _next_step(trend),
        "charts": {title: lines for title, lines in charts.items() if lines},
        "change_x": change and round(change - 48 / last, 2),
        "columns": {name: column for name, (column, _, _) in _FIGURES.items()},
    }
    return Page(f"{word} · {trend.judge}", "trend.html", context)
