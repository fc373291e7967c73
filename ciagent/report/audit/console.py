"""A judge audit on one screen: the verdict and why, the figures, examples, and the next step."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.category_measures import ConfusionMatrix
from ciagent.audit.examples import Example
from ciagent.audit.limits import readings
from ciagent.audit.measures import Measures
from ciagent.audit.result import Audit, AuditReport
from ciagent.audit.verdict import Verdict
from ciagent.core.scale import ScaleKind
from ciagent.core.stats.rates import Rate
from ciagent.report.audit import sentences
from ciagent.report.terminal import excerpt, indented, say_wrapped

_STYLES = {
    Verdict.UNRELIABLE: "bold red",
    Verdict.ERROR: "bold red",
    Verdict.NEEDS_CALIBRATION: "bold yellow",
    Verdict.INCONCLUSIVE: "bold cyan",
    Verdict.TRUSTWORTHY: "bold green",
}
_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "skip": ""}
_MAX_EXAMPLES = 3
_MAX_REASONS = 3
_MAX_GROUPS = 20
_MAX_FIGURES = 9
_MAX_MATRIX_SIDE = 7
_MAX_CUTOFFS = 10


def render_audit(audit: Audit, console: Console) -> None:
    report = audit.report
    console.print(
        Text.assemble((report.verdict, _STYLES[report.verdict]), "  ", sentences.subject(report))
    )
    say_wrapped(console, report.reasons[:_MAX_REASONS])
    say_wrapped(console, (f"Warning: {text}" for text in report.warnings), "bold yellow")
    if report.judges:
        for overview in sentences.overviews(report):
            _block(console, _overview(overview))
        say_wrapped(console, map(sentences.comparison, report.comparisons))
        flag = "--judge" if len({judge.judge for judge in report.judges}) > 1 else "--criterion"
        say_wrapped(
            console, [f"The rest is about the worst of them. {flag} NAME shows any other."], "dim"
        )
    if report.measures.verdicts_readable:
        _block(console, _figures(report.measures))
        say_wrapped(console, filter(None, [sentences.scale_line(report)]))
        if figures := sentences.score_figures(report.measures):
            say_wrapped(
                console, ["; ".join(f"{name} {sentences.number(e)}" for name, e in figures) + "."]
            )
        if not (report.groups or report.judges):
            for table in _detail_tables(report):
                _block(console, table)
    groups, left_out = sentences.groups_to_show(report, _MAX_GROUPS)
    if by_group := sentences.group_table(report, groups):
        _block(console, _overview(by_group))
        say_wrapped(console, filter(None, [left_out]), "dim")
    if found := list(sentences.findings(report)):
        console.print()
        say_wrapped(console, found)
    if report.examples and not (report.judges or report.groups):
        limit = _MAX_EXAMPLES if report.scale is ScaleKind.BINARY else 1
        _show_examples(report.examples, limit, console)
    console.print()
    say_wrapped(console, (f"Note: {note}" for note in sentences.notes(report)), "yellow")
    if report.verdict is not Verdict.ERROR:
        say_wrapped(console, [report.claim], "dim")
    say_wrapped(console, [f"Next: {report.next_step}"], "bold")


def _block(console: Console, table: Table) -> None:
    console.print()
    console.print(table)


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for column, header in enumerate(headers):
        table.add_column(header, justify="right" if column else "left", overflow="fold")
    return table


def _figures(measures: Measures) -> Table:
    table = _table("", "found", "count", "95% interval", "target", "limit")
    figures = readings(measures)
    for reading in figures[:_MAX_FIGURES]:
        limits, estimate, title = (
            reading.limits,
            reading.estimate,
            excerpt(reading.limits.title, 40),
        )
        sign = "≥" if limits.higher_is_better else "≤"
        bounds = [f"{sign} {limits.show(limits.target, 0)}", limits.show(limits.limit, 0)]
        if estimate.value is None or estimate.interval is None:
            one_class = not limits.is_share and measures.largest_class == 1
            why = "undefined: one class" if one_class else "not measured"
            table.add_row(title, "–", "", why, *bounds, style="dim")
            continue
        table.add_row(
            title,
            Text(limits.show(estimate.value), _COLOURS[sentences.tone(reading)]),
            f"{estimate.count:,}/{estimate.total:,}" if isinstance(estimate, Rate) else "",
            " to ".join(map(limits.show, estimate.interval)),
            *(bounds if reading.decides else ["not", "used"]),
        )
    if len(figures) > _MAX_FIGURES:
        table.add_row(f"{len(figures) - _MAX_FIGURES} more in --format json", style="dim")
    return table


def _detail_tables(report: AuditReport) -> Iterable[Table]:
    """At most two tables, so that the report fits one screen."""
    tables, matrix = [], report.confusion
    if report.measures.cutoffs:
        tables.append(_cutoffs(report))
    elif report.checks.total or (report.labels.total and not matrix):
        tables.append(_pass_fail_counts(report))
    if matrix and max(len(matrix.verdicts), len(matrix.labels)) <= _MAX_MATRIX_SIDE:
        tables.append(_confusion(matrix))
    return tables


def _pass_fail_counts(report: AuditReport) -> Table:
    labels = (
        "label"
        if report.label_name in (None, "label")
        else f"label ({excerpt(str(report.label_name), 24)})"
    )
    table = _table("", "both pass", "both fail", "", "")
    for name, m in (("check", report.checks), (labels, report.labels)):
        if m.total:
            table.add_row(
                name[0].upper() + name[1:],
                f"{m.both_pass:,}",
                f"{m.both_fail:,}",
                Text(f"judge passed, {name[:5]} failed: {m.false_pass:,}", "bold"),
                f"judge failed, {name[:5]} passed: {m.false_fail:,}",
            )
    return table


def _confusion(matrix: ConfusionMatrix) -> Table:
    table = _table("Label ↓  Judge →", *(excerpt(name, 12) for name in matrix.verdicts))
    for column, label in enumerate(matrix.labels):
        if any(row[column] for row in matrix.counts):
            table.add_row(excerpt(label, 24), *(f"{row[column]:,}" for row in matrix.counts))
    return table


def _cutoffs(report: AuditReport) -> Table:
    found, in_use = report.measures.cutoffs, report.judge_scale.pass_at
    step = -(-len(found) // _MAX_CUTOFFS)
    shown = [c for n, c in enumerate(found, 1) if n % step == 0 or c.cutoff == in_use]
    names = (f"[{c.cutoff:.3g}]" if c.cutoff == in_use else f"{c.cutoff:.3g}" for c in shown)
    table = _table("Pass below" if report.judge_scale.lower_is_better else "Pass at", *names)
    titles = ("Wrong passed", "Right failed")
    if report.measures.auc_against == "checks":
        titles = ("Judge passed, check failed", "Judge failed, check passed")
    table.add_row(titles[0], *(f"{c.false_pass_rate.value:.0%}" for c in shown))
    table.add_row(titles[1], *(f"{c.false_fail_rate.value:.0%}" for c in shown))
    return table


def _overview(overview: sentences.Overview) -> Table:
    table = _table(
        *(header.replace(" ", "\n", len(overview.headers) > 7) for header in overview.headers)
    )
    for row in overview.rows:
        cells = (Text(cell.text, _COLOURS[cell.tone]) for cell in row.cells)
        table.add_row(excerpt(row.name, 60), Text(row.verdict, _STYLES[row.verdict]), *cells)
    return table


def _show_examples(examples: Sequence[Example], limit: int, console: Console) -> None:
    more = " (--format json lists more)" if len(examples) > limit else ""
    console.print(f"\nWorst examples{more}", style="dim")
    width = max(40, console.width - 2)
    for example in examples[:limit]:
        problem = example.problem.capitalize()
        if example.kind != AnswerKind.ANSWER:
            problem += f" ({example.kind.replace('_', ' ')})"
        if example.rating:
            problem += (
                f" (judge {example.rating}{f'; label {example.label}' if example.label else ''})"
            )
        elif example.passes and example.fails:
            problem += f", {example.passes} to {example.fails}"
        detail = example.failed_check or example.judge_reason
        if not detail and example.kind == AnswerKind.ANSWER:
            detail = example.trace_id
        console.print(excerpt(f"{problem}: {detail}" if detail else problem, width + 2))
        if example.answer is not None:
            question = excerpt(example.question or "", width * 2 // 5)
            line = excerpt(f"{question} → {example.answer}", width)
            console.print(indented(line))
