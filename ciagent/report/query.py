"""The rows of a query."""

from rich import box
from rich.console import Console
from rich.table import Table

from ciagent.report.terminal import count, excerpt
from ciagent.store.query import QueryResult

_MAX_ROWS = 200
_MAX_CHARACTERS = 300
_NARROWEST_COLUMN = 12


def render_query(result: QueryResult, console: Console) -> None:
    names = [excerpt(name) for name in result.columns]
    rows = [[_cell(value) for value in row] for row in result.rows[:_MAX_ROWS]]
    if len(names) * _NARROWEST_COLUMN <= console.width:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in names:
            table.add_column(name, overflow="fold")
        for row in rows:
            table.add_row(*row)
        console.print(table)
    else:
        for row in rows:
            record = Table.grid(padding=(0, 2))
            record.add_column(style="bold")
            record.add_column(overflow="fold")
            for name, cell in zip(names, row, strict=True):
                record.add_row(name, cell)
            console.print(record, "")
    total = count(len(result.rows), "row")
    if len(result.rows) > _MAX_ROWS:
        total = f"Showing the first {_MAX_ROWS} of {total}. Use --format json or csv to see all."
    console.print(total, style="dim")


def _cell(value: object) -> str:
    return "NULL" if value is None else excerpt(str(value), _MAX_CHARACTERS)
