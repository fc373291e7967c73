"""A spec's validation and its calibrated budgets on the console."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.core.errors import CiagentError
from ciagent.report.terminal import count, excerpt, printable, say_next
from ciagent.run.suite.calibrate import HEADROOM, LATENCY_HEADROOM, Calibration
from ciagent.run.suite.validate import Validation

_MAX_WARNINGS = 20
_BUDGETS = {
    "max_llm_calls": "Model calls",
    "max_total_tokens": "Tokens",
    "max_cost_usd": "Dollars",
    "max_latency_ms": "Latency (ms)",
    "max_tool_calls": "Tool calls",
}


def render_validation(found: Validation, console: Console) -> None:
    size = f"{count(found.queries, 'query', 'queries')}, {count(found.scenarios, 'scenario')}"
    word = ("VALID", "bold green") if found.valid else ("INVALID", "bold red")
    console.print(Text.assemble(word, printable(f"  {found.file}: {found.agent}, {size}")))
    for kind, findings, style in (
        ("Error", found.errors, "red"),
        ("Warning", found.warnings[:_MAX_WARNINGS], "yellow"),
    ):
        for each in findings:
            said = CiagentError(each.cause, file=each.file, line=each.line, hint=each.hint)
            console.print(Text.assemble((f"{kind}: ", style), printable(str(said))))
    if len(found.warnings) > _MAX_WARNINGS:
        console.print(f"and {len(found.warnings) - _MAX_WARNINGS:,} more (--format json lists all)")
    if found.valid:
        say_next(console, "Check that the agent loads and that its keys are set", "doctor")


def render_calibration(calibration: Calibration, console: Console) -> None:
    console.print(
        f"The maximum in {count(calibration.runs, 'run')} → the budget "
        f"({HEADROOM:g}×; latency {LATENCY_HEADROOM:g}×). Unknown figures get none.\n"
    )
    keys = [key for key in _BUDGETS if any(key in q.suggested for q in calibration.queries)]
    table = Table("Query", *(_BUDGETS[key] for key in keys), box=None, pad_edge=False)
    for query in calibration.queries:
        cells = (
            f"{_number(query.most_seen[key])} → {_number(query.suggested[key])}"
            if key in query.suggested
            else ""
            for key in keys
        )
        table.add_row(excerpt(query.query, 40), *cells)
    console.print(table)
    for query in (query for query in calibration.queries if query.error):
        said = f"Not measured: {excerpt(query.query, 40)}: {excerpt(query.error or '', 200)}"
        console.print(said, style="magenta")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
