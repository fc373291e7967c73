"""The sentences and table cells that every format of an audit shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ciagent.audit.answer_kinds import HARMLESS_PLANTS, WRONG_PLANTS, AnswerKind
from ciagent.audit.compare import Comparison
from ciagent.audit.evidence import VerdictRule
from ciagent.audit.groups import Group
from ciagent.audit.limits import Reading, readings
from ciagent.audit.measures import DecidingMeasures, Measures
from ciagent.audit.options import PERIODS
from ciagent.audit.pass_rates import CorrectionMethod
from ciagent.audit.result import AuditReport
from ciagent.audit.scales import describe_rule
from ciagent.audit.verdict import Verdict
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Estimate, Rate
from ciagent.report.terminal import count, excerpt, printable

_MAX_UNMATCHED = 3
_SCORE_FIGURES = {
    "auc": "AUC",
    "weighted_kappa": "weighted κ",
    "ordinal_alpha": "ordinal α",
    "spearman": "Spearman",
    "kendall": "Kendall",
    "pearson": "Pearson",
    "mae": "MAE",
    "rmse": "RMSE",
    "bias": "bias",
    "retest_spread": "retest spread",
}


@dataclass(frozen=True)
class FigureCell:
    text: str = "–"
    interval: str = ""
    tone: str = "skip"
    """`pass`, `warn` or `fail` for a figure that decides the verdict."""


@dataclass(frozen=True)
class OverviewRow:
    name: str
    verdict: Verdict
    cells: list[FigureCell]


@dataclass(frozen=True)
class Overview:
    """A table of judges or groups. `headers` also names the columns of the name and the verdict."""

    headers: list[str]
    rows: list[OverviewRow]


def tone(reading: Reading) -> str:
    if not (reading.measured and reading.decides):
        return "skip"
    return "fail" if reading.unreliable else "pass" if reading.trustworthy else "warn"


def subject(report: AuditReport) -> str:
    if not report.judge:
        return ""
    noun = "pair" if report.scale is ScaleKind.PAIRWISE else report.level.value
    nouns = {
        AnswerKind.ANSWER: noun,
        AnswerKind.GOLDEN: "golden",
        AnswerKind.REFERENCE: "reference",
    }
    parts = [count(report.answers[kind], nouns[kind]) for kind in nouns if kind in report.answers]
    if planted := sum(report.answers.get(kind, 0) for kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)):
        parts.append(f"{planted:,} planted")
    return printable(f"{report.title} on {report.source} ({', '.join(parts) or 'no answers'})")


def scale_line(report: AuditReport) -> str | None:
    """The scale and the cut-off in use, for any judge that gives more than pass or fail."""
    scale, labels = report.judge_scale, report.label_scale
    rule = describe_rule(scale)
    if scale.kind is ScaleKind.PAIRWISE or (scale.kind is ScaleKind.BINARY and not rule):
        return None
    no_rule = "no cut-off" if scale.kind is ScaleKind.GRADED else "no --pass-values"
    line = f"Scale: {scale}; {rule or no_rule}{' (assumed)' if scale.assumed else ''}."
    if labels and labels.kind is not ScaleKind.BINARY and labels != scale:
        line += f" Labels: {labels}; {describe_rule(labels) or 'no cut-off'}."
    return line


def score_figures(measures: Measures) -> list[tuple[str, Estimate]]:
    """The measured figures of a graded judge that do not decide its verdict."""
    deciding = {reading.limits.key for reading in readings(measures)}
    found = {
        name: getattr(measures, key) for key, name in _SCORE_FIGURES.items() if key not in deciding
    }
    if measures.auc_against == "checks" and "AUC" in found:
        found["AUC against checks"] = found.pop("AUC")
    if measures.rule is VerdictRule.SCORES:
        found |= {"exact agreement": measures.label_agreement, "Cohen's κ": measures.cohens_kappa}
    return [(name, estimate) for name, estimate in found.items() if estimate.interval]


def number(estimate: Estimate) -> str:
    low, high = estimate.interval or (0, 0)
    return f"{estimate.value:.2f} ({low:.2f} to {high:.2f})"


def percent(estimate: Estimate) -> str:
    low, high = estimate.interval or (0, 0)
    return f"{estimate.value:.1%} ({low:.1%} to {high:.1%})"


def _share(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.count:,}/{rate.total:,})"


def _points(estimate: Estimate) -> str:
    low, high = (100 * end for end in estimate.interval or (0, 0))
    return f"{100 * (estimate.value or 0):+.1f} points ({low:+.1f} to {high:+.1f})"


def findings(report: AuditReport) -> Iterator[str]:
    m = report.measures
    if m.verdicts_attempted:
        yield _calls(report)
    if report.error_causes:
        cause, times = next(iter(report.error_causes.items()))
        yield f"Most common error ({times:,}): {excerpt(cause, 300)}"
    for title, kinds in (
        ("Planted errors caught", WRONG_PLANTS),
        ("Harmless changes passed", HARMLESS_PLANTS),
    ):
        found = [(kind.replace("_", " "), m.planted[kind]) for kind in kinds if kind in m.planted]
        if found:
            yield f"{title}: " + ", ".join(f"{k} {r.count:,}/{r.total:,}" for k, r in found) + "."
    if m.wrong_share_of_passes.total:
        yield f"Of its passes with a label, {_share(m.wrong_share_of_passes)} were wrong."
    if (cell := m.check_accuracy.wrong_when_judge_passed_check_failed).total:
        yield f'By the labels, "judge passed, check failed" was truly wrong in {_share(cell)}.'
    if m.passes_on_empty_retrieval.total:
        yield f"Where retrieval found nothing, it passed {_share(m.passes_on_empty_retrieval)}."
    if m.recall and m.rule is VerdictRule.PASS_FAIL:
        yield "Recall: " + ", ".join(f"{name} {_share(r)}" for name, r in m.recall.items()) + "."
    yield from _preferences(m)
    yield from _raters(m)
    yield from _pass_rate(m)
    if latest := next((g for g in reversed(report.groups) if g.pass_rate_change), None):
        yield group_change(latest)


def _preferences(m: Measures) -> Iterator[str]:
    if m.first_shown_wins.total:
        ties = f"; labels {m.label_tie_rate.value:.1%}" if m.label_tie_rate.total else ""
        yield (
            f"The answer shown first wins {percent(m.first_shown_wins)}. "
            f"Ties: judge {m.tie_rate.value:.1%}{ties}."
        )
    if m.longer_wins.total:
        by_labels = m.longer_wins_by_labels
        others = f"; by the labels, {percent(by_labels)}" if by_labels.total else ""
        yield f"The longer answer wins {percent(m.longer_wins)}{others}."


def _raters(m: Measures) -> Iterator[str]:
    if m.raters.agreement is not None:
        yield (
            f"Raters agree with each other {m.raters.agreement:.1%} of the time "
            f"({count(m.raters.answers, 'answer')}), which is about the most to expect of a judge."
        )
    if test := m.alt_test:
        outcome = "can" if test.can_replace_a_rater else "was not shown to be able to"
        yield (
            f"It {outcome} stand in for a person: it passes the annotator test against "
            f"{round(test.winning_rate * test.raters)} of {count(test.raters, 'rater')} "
            f"(ε {test.epsilon:g}), and does as well as a rater on "
            f"{test.advantage_probability:.1%} of answers."
        )


def _pass_rate(m: Measures) -> Iterator[str]:
    corrected = m.corrected_pass_rate
    if not m.label_prevalence.total or not (m.judge_pass_rate.total or corrected.interval):
        return
    if not m.judge_pass_rate.total:
        yield f"The agent's pass rate, from the labels and the scores, is {percent(corrected)}."
    else:
        outcome = f"not corrected: {corrected.why_undefined}"
        if corrected.interval:
            outcome = f"corrected for its errors, {percent(corrected)}"
        yield f"The agent's pass rate by this judge is {m.judge_pass_rate.value:.1%}; {outcome}."
    if m.correction_method is CorrectionMethod.ROGAN_GLADEN:
        yield "The labels cover only some datasets or weeks, so that assumes equal errors in all."
    if (needed := m.labels_needed) and needed.more_labels:
        labels = count(needed.more_labels, "more random label")
        yield f"About {labels} would narrow that interval to {100 * needed.width:g} points."


def group_change(group: Group) -> str:
    change = group.pass_rate_change or Estimate(None)
    low, high = change.interval or (0, 0)
    clear = "a clear change" if low > 0 or high < 0 else "which may be chance"
    names = f"{group.name} against {group.compared_with}"
    return f"Corrected pass rate, {names}: {_points(change)}, {clear}."


def _calls(report: AuditReport) -> str:
    m, spent = report.measures, report.spending
    said = f"{m.verdicts_readable:,} of {count(m.verdicts_attempted, 'verdict')} readable"
    if report.judge_errors:
        said += f" ({count(report.judge_errors, 'error')})"
    if m.krippendorffs_alpha.value is not None:
        said += f"; α over repeats {m.krippendorffs_alpha.value:.2f}"
    if spent is None:
        return f"{said}; all from the store."
    cost = f" for ${spent.cost_usd:.4f}" if spent.cost_usd else ""
    return f"{said}; {count(spent.calls, 'call')} made{cost}, {spent.replayed:,} replayed."


def comparison(pair: Comparison) -> str:
    said = f"{pair.first} and {pair.second} differ on {pair.disagreements:,}"
    said += f" of {count(pair.answers, 'answer')}"
    test = pair.accuracy
    if test.difference.interval is None:
        return f"{said}; no label says which is right."
    return (
        f"{said}. Only the first is right on {test.only_first:,}, and only the second on "
        f"{test.only_second:,}: {_points(test.difference)}, p = {test.p_value:.2g}. "
        f"{pair.better or 'Neither'} is clearly better."
    )


def overviews(report: AuditReport) -> list[Overview]:
    """The judges' figures, in one table for each verdict rule."""
    tables: dict[VerdictRule, Overview] = {}
    for judge in report.judges or [report]:
        figures = _summary_readings(judge.measures)
        headers = ["Judge", "verdict", *(reading.limits.short_title for reading in figures)]
        table = tables.setdefault(judge.measures.rule, Overview(headers, []))
        table.rows.append(OverviewRow(judge.title, judge.verdict, list(map(_cell, figures))))
    return list(tables.values())


def group_table(report: AuditReport, groups: Sequence[Group] | None = None) -> Overview | None:
    """The pass rates of `groups`, or of all, and those figures that were measured in any."""
    groups = report.groups if groups is None else groups
    if not groups:
        return None
    columns = {
        "judge passes": [_plain_cell(g.measures.judge_pass_rate) for g in groups],
        "corrected": [_plain_cell(g.measures.corrected_pass_rate) for g in groups],
        "mean score": [_plain_cell(g.measures.mean_score, "{:.2f}", "{:.2f}") for g in groups],
    }
    for row in zip(*(_summary_readings(group.measures) for group in groups), strict=False):
        columns[row[0].limits.short_title] = list(map(_cell, row))
    columns = {name: cells for name, cells in columns.items() if any(c.interval for c in cells)}
    rows = [
        OverviewRow(
            f"{g.name or '(none)'} ({g.answers:,})", g.verdict, [c[n] for c in columns.values()]
        )
        for n, g in enumerate(groups)
    ]
    return Overview([f"{(report.by or 'group').capitalize()} (answers)", "verdict", *columns], rows)


def groups_to_show(report: AuditReport, limit: int) -> tuple[list[Group], str | None]:
    """At most `limit` groups, and a sentence if some are left out. Periods keep the newest."""
    groups = report.groups
    if len(groups) <= limit:
        return groups, None
    word, ranked = "newest", list(reversed(range(len(groups))))
    if report.by not in PERIODS:
        word, ranked = "largest", sorted(ranked, key=lambda n: -groups[n].answers)
    note = f"Showing the {limit} {word} of {len(groups):,} groups. Use --format json to see all."
    return [groups[n] for n in sorted(ranked[:limit])], note


def _summary_readings(measures: DecidingMeasures) -> list[Reading]:
    return [reading for reading in readings(measures) if reading.limits.short_title]


def _cell(reading: Reading) -> FigureCell:
    if not reading.estimate.interval:
        return FigureCell()
    interval = " to ".join(reading.limits.show(end, 0) for end in reading.estimate.interval)
    return FigureCell(reading.limits.show(reading.estimate.value or 0), interval, tone(reading))


def _plain_cell(estimate: Estimate, form: str = "{:.1%}", ends: str = "{:.0%}") -> FigureCell:
    if not estimate.interval:
        return FigureCell()
    return FigureCell(form.format(estimate.value), " to ".join(map(ends.format, estimate.interval)))


def notes(report: AuditReport) -> Iterator[str]:
    """The notes on label files, then all others except the warnings, which are shown on top."""
    files = report.label_files
    if files.blank:
        yield f"{count(files.blank, 'row')} of the labels left blank."
    if files.unmatched:
        listed = [
            f"\n  {label.file}{f':{label.line}' if label.line else ''}: "
            f'"{excerpt(label.key, 50)}" {label.cause}'
            + (f'; nearest: "{excerpt(label.nearest, 50)}"' if label.nearest else "")
            for label in files.first_unmatched[:_MAX_UNMATCHED]
        ]
        total = count(files.unmatched + files.matched, "label")
        yield f"{files.unmatched:,} of {total} could not be used:{''.join(listed)}"
    yield from (note for note in report.notes if note not in report.warnings)
