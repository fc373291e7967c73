"""A judge audit on one screen: verdict, why, figures, the worst examples, the next step."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ciagent.audit.kinds import HARMLESS_PLANTS, WRONG_PLANTS, AnswerKind
from ciagent.audit.measures import Deciding, Measures
from ciagent.audit.result import Audit, AuditReport, Comparison, Example
from ciagent.audit.verdict import KAPPA, LINES, Line, Reading, Verdict, kappa_decides
from ciagent.core.stats.rates import Estimate, Rate
from ciagent.report.terminal import count, excerpt, printable

_STYLES = {
    Verdict.UNRELIABLE: "bold red",
    Verdict.ERROR: "bold red",
    Verdict.NEEDS_CALIBRATION: "bold yellow",
    Verdict.INCONCLUSIVE: "bold cyan",
    Verdict.TRUSTWORTHY: "bold green",
}
_MOST_EXAMPLES = 3
_MOST_REASONS = 3
_MOST_GROUPS = 20
_MOST_UNMATCHED = 3


def render_audit(audit: Audit, console: Console) -> None:
    report = audit.report
    if report.judges:
        rows = [(judge.judge, judge.verdict, judge.measures) for judge in report.judges]
        console.print(_overview("Judge", rows))
        _say(console, map(comparison, report.comparisons))
        console.print("\nThe worst of them (--judge NAME shows any other):", style="dim")
    console.print(Text.assemble((report.verdict, _STYLES[report.verdict]), "  ", subject(report)))
    _say(console, report.reasons[:_MOST_REASONS])
    if report.measures.verdicts_readable:
        console.print()
        console.print(_figures(report.measures))
        if report.checks.total or report.labels.total:
            console.print()
            console.print(_matrices(report))
    if found := list(findings(report)):
        console.print()
        _say(console, found)
    if report.groups:
        _show_groups(report, console)
    if report.examples and not report.judges:
        _show_examples(report.examples, console)
    console.print()
    _say(console, (f"Note: {note}" for note in (*label_notes(report), *report.notes)), "yellow")
    if report.verdict is not Verdict.ERROR:
        _say(console, [report.claim], "dim")
    _say(console, [f"Next: {next_step(report)}"], "bold")


def _say(console: Console, lines: Iterable[str], style: str | None = None) -> None:
    for line in lines:
        console.print(printable(line), style=style)


def subject(report: AuditReport) -> str:
    if not report.judge:
        return ""
    nouns = (AnswerKind.ANSWER, AnswerKind.GOLDEN, AnswerKind.REFERENCE)
    parts = [count(report.answers[kind], kind) for kind in nouns if kind in report.answers]
    if planted := sum(report.answers.get(kind, 0) for kind in (*WRONG_PLANTS, *HARMLESS_PLANTS)):
        parts.append(f"{planted:,} planted")
    return printable(f"{report.judge} on {report.source} ({', '.join(parts) or 'no answers'})")


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for place, header in enumerate(headers):
        table.add_column(header, justify="right" if place else "left", overflow="fold")
    return table


def _reading(line: Line, measures: Deciding) -> Text:
    reading = Reading.of(line, getattr(measures, line.key))
    if reading is None:
        return Text("–", "dim")
    style = "red" if reading.unreliable else "green" if reading.trustworthy else "yellow"
    return Text(
        line.show(reading.value), "" if line is KAPPA and not kappa_decides(measures) else style
    )


def _figures(measures: Measures) -> Table:
    table = _table("", "found", "count", "95% interval", "good", "bad")
    for line in LINES:
        estimate: Estimate = getattr(measures, line.key)
        signs = ("≤", ">") if line.good < line.bad else ("≥", "<")
        limits = [
            f"{s} {line.show(at, 0)}" for s, at in zip(signs, (line.good, line.bad), strict=True)
        ]
        if estimate.interval is None:
            one_class = line is KAPPA and measures.label_prevalence.total
            why = "undefined: one class" if one_class else "not measured"
            table.add_row(line.title, "–", "", why, *limits, style="dim")
            continue
        counts = f"{measures.label_prevalence.value or 0:.0%} right"
        if isinstance(estimate, Rate):
            counts = f"{estimate.count:,}/{estimate.total:,}"
        if line is KAPPA and not kappa_decides(measures):
            limits = ["not", "used"]
        interval = " to ".join(map(line.show, estimate.interval))
        table.add_row(line.title, _reading(line, measures), counts, interval, *limits)
    return table


def _matrices(report: AuditReport) -> Table:
    table = _table(
        "Against", "judge alone passed", "judge alone failed", "both passed", "both failed"
    )
    for name, m in (("checks", report.checks), ("labels", report.labels)):
        if m.total:
            if name == "labels" and report.label_name not in (None, "label"):
                name = f"labels ({excerpt(str(report.label_name), 24)})"
            cells = (f"{cell:,}" for cell in (m.false_fail, m.both_pass, m.both_fail))
            table.add_row(name, Text(f"{m.false_pass:,}", "bold"), *cells)
    return table


def _share(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.count:,}/{rate.total:,})"


def findings(report: AuditReport) -> Iterator[str]:
    m = report.measures
    if m.verdicts_attempted:
        yield _calls(report)
    if report.error_causes:
        cause, times = next(iter(report.error_causes.items()))
        yield f"Commonest error ({times:,}): {excerpt(cause, 300)}"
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
    if m.raters.agreement is not None:
        yield (
            f"Raters agree with each other {m.raters.agreement:.1%} of the time "
            f"({count(m.raters.answers, 'answer')}), which is about the most to expect of a judge."
        )
    if m.judge_pass_rate.total and m.label_prevalence.total:
        corrected = m.corrected_pass_rate
        outcome = f"not corrected: {corrected.why_undefined}"
        if corrected.interval:
            low, high = corrected.interval
            outcome = f"corrected for its errors, {corrected.value:.1%} ({low:.1%} to {high:.1%})"
        yield f"The agent's pass rate by this judge is {m.judge_pass_rate.value:.1%}; {outcome}."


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


def _overview(title: str, rows: Sequence[tuple[str, Verdict, Deciding]]) -> Table:
    table = _table(title, "verdict", "wrong passed", "right failed", "flips", "agrees", "κ")
    for name, verdict, measures in rows:
        figures = (_reading(line, measures) for line in LINES)
        table.add_row(excerpt(name, 60), Text(verdict, _STYLES[verdict]), *figures)
    return table


def comparison(pair: Comparison) -> str:
    said = f"{pair.first} and {pair.second} differ on {pair.disagreements:,}"
    said += f" of {count(pair.answers, 'answer')}"
    test = pair.accuracy
    if test.difference.interval is None:
        return f"{said}; none is known to be right or wrong."
    low, high = (100 * end for end in test.difference.interval)
    return (
        f"{said}. The first alone is right on {test.only_first:,}, the second on "
        f"{test.only_second:,} ({100 * (test.difference.value or 0):+.1f} points, {low:+.1f} to "
        f"{high:+.1f}; p = {test.p_value:.2g}): {pair.better or 'neither'} is clearly better."
    )


def _show_groups(report: AuditReport, console: Console) -> None:
    largest = sorted(report.groups, key=lambda group: -group.answers)[:_MOST_GROUPS]
    rows = [
        (f"{group.name or '(none)'} ({group.answers:,})", group.verdict, group.measures)
        for group in report.groups
        if group in largest
    ]
    console.print()
    console.print(_overview("Group (answers)", rows))
    if len(report.groups) > len(rows):
        console.print(f"The largest of {len(report.groups):,}; --format json has all.", style="dim")


def _show_examples(examples: Sequence[Example], console: Console) -> None:
    more = " (--format json lists more)" if len(examples) > _MOST_EXAMPLES else ""
    console.print(f"\nWorst examples{more}", style="dim")
    width = max(40, console.width - 2)
    for example in examples[:_MOST_EXAMPLES]:
        problem = example.problem.capitalize()
        if example.kind != AnswerKind.ANSWER:
            problem += f" ({example.kind.replace('_', ' ')})"
        detail = example.failed_check or example.judge_reason
        if example.passes and example.fails:
            problem += f", {example.passes} to {example.fails}"
        if not detail and example.kind == AnswerKind.ANSWER:
            detail = example.trace_id
        console.print(excerpt(f"{problem}: {detail}" if detail else problem, width + 2))
        if example.answer is not None:
            question = excerpt(example.question or "", width * 2 // 5)
            console.print(
                Padding(
                    excerpt(f"{question} → {example.answer}", width), (0, 0, 0, 2), expand=False
                )
            )


def label_notes(report: AuditReport) -> Iterator[str]:
    files = report.label_files
    if files.blank:
        yield f"{count(files.blank, 'row')} of the labels left blank."
    if files.unmatched:
        listed = [
            f"\n  {label.file}{f':{label.line}' if label.line else ''}: "
            f'"{excerpt(label.key, 50)}" {label.cause}'
            + (f'; nearest: "{excerpt(label.nearest, 50)}"' if label.nearest else "")
            for label in files.first_unmatched[:_MOST_UNMATCHED]
        ]
        total = count(files.unmatched + files.matched, "label")
        yield f"{files.unmatched:,} of {total} could not be used:{''.join(listed)}"


def next_step(report: AuditReport) -> str:
    if report.judges and "--to-label" in report.next_step:
        return f"{report.next_step} A sheet is drawn for one --judge."
    if report.sheet is None:
        return report.next_step
    drawn = count(sum(drawn for drawn, _ in report.sheet.strata.values()), "answer")
    file = report.sheet.file
    return f"Write pass or fail beside the {drawn} in {file}, then add --labels {file}."
