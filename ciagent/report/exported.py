"""What an export wrote."""

import shlex

from rich.console import Console
from rich.filesize import decimal

from ciagent.report.terminal import count, printable
from ciagent.store.export import ExportResult

_SHOWN = ("trace", "span", "judgment", "label", "run", "attempt")


def render_export(result: ExportResult, console: Console) -> None:
    counts = [count(rows, noun) for noun in _SHOWN if (rows := result.rows[f"{noun}s"])]
    folder = printable(result.folder)
    console.print(
        f"Exported {', '.join(counts) or 'an empty store'} to {folder} "
        f"({count(result.files, 'file')}, {decimal(result.bytes)})",
        style="bold",
        soft_wrap=True,
    )
    quoted = shlex.quote(folder)
    console.print(
        f"Next: ciagent import {quoted} elsewhere, or read it in place with --store {quoted}",
        style="dim",
        soft_wrap=True,
    )
