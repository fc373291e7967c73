import sys
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.output import Output, output_options


@click.command("sql")
@click.argument("query")
@shared.store_option
@output_options("csv")
def command(query: str, store_path: Path | None, output: Output) -> None:
    """Run one read-only QUERY, in DuckDB's SQL, on the store. "-" reads it from standard input.

    \b
    Examples:
      ciagent sql "SHOW TABLES"
      ciagent sql "SELECT question, answer FROM traces LIMIT 5"
    """
    from ciagent.core.files.spreadsheet import to_csv_text
    from ciagent.report.query import render_query
    from ciagent.store import Store
    from ciagent.store.query import run_query

    result = run_query(Store(store_path), sys.stdin.read() if query == "-" else query)
    if output.format == "csv":
        output.write(to_csv_text([result.columns, *result.rows]))
    else:
        output.emit(result, render_query)
