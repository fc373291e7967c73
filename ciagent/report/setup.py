"""The console output of `init`, `examples` and `doctor`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ciagent.core.outcome import Status
from ciagent.report.terminal import count, printable

if TYPE_CHECKING:
    from ciagent.workflows.setup.doctor import Checkup
    from ciagent.workflows.setup.examples import ExampleProject
    from ciagent.workflows.setup.scaffold import Scaffold

_WORDS = {
    Status.PASS: ("ok", "green"),
    Status.WARN: ("warning", "yellow"),
    Status.ERROR: ("problem", "bold red"),
    Status.SKIP: ("-", "dim"),
}


def _grid(columns: int) -> Table:
    grid = Table.grid(padding=(0, 2))
    for _ in range(columns):
        grid.add_column(overflow="fold")
    return grid


def render_scaffold(scaffold: "Scaffold", console: Console) -> None:
    grid = _grid(3)
    for file in scaffold.files:
        result = Text(file.result, "dim" if file.result == "kept" else "green")
        remark = f"the old one is {file.backup}" if file.backup else file.purpose
        grid.add_row(result, printable(str(file.path)), Text(printable(remark), "dim"))
    console.print(grid)
    if scaffold.notes:
        console.print("", *map(printable, scaffold.notes), sep="\n")
    console.print("\nNext:", style="bold")
    for number, step in enumerate(scaffold.next_steps, 1):
        console.print(printable(f"  {number}. {step}"))


def render_examples(examples: Sequence["ExampleProject"], console: Console) -> None:
    grid = _grid(2)
    for example in examples:
        grid.add_row(Text(example.name, "bold"), Text(example.description))
    console.print(grid)
    console.print("\nTo copy one: ciagent examples NAME")


def render_checkup(checkup: "Checkup", console: Console) -> None:
    grid = _grid(3)
    for check in checkup.checks:
        finding = Text(printable(check.finding), "dim" if check.status is Status.SKIP else "")
        if check.fix:
            finding.append(printable(f"\n→ {check.fix}"), "cyan")
        grid.add_row(Text(*_WORDS[check.status]), check.area, finding)
    console.print(grid)
    problems, warnings = (
        sum(check.status is status for check in checkup.checks)
        for status in (Status.ERROR, Status.WARN)
    )
    total = f"{count(problems, 'problem')}, {count(warnings, 'warning')}"
    console.print(f"\n{total}. Nothing was called, so no key was tried.", style="bold")
    console.print(f"Next: {'Fix each problem, then run ' * bool(problems)}{checkup.next_command}")
