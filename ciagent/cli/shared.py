"""The options, exit codes and output that commands share."""

import io
import sys
from collections.abc import Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ciagent.errors import CiagentError

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.judge.asking import Quote

_JSON_OWED = "ciagent.json_owed"
_CONFIRM_ABOVE_USD = 1.0
_CONFIRM_ABOVE_CALLS = 1000


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    NOT_MEASURED = 2
    INTERRUPTED = 130


_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])

store_option = click.option(
    "--store",
    "store_path",
    type=click.Path(),
    # A Path would drop one of a URL's slashes. `Store` takes either.
    callback=lambda ctx, option, value: Path(value) if value and "://" not in value else value,
    help="The store, or to read only, an exported folder or its URL.  "
    "[default: $CIAGENT_STORE, else .ciagent/store.duckdb]",
)
config_option = click.option(
    "--config",
    "-c",
    "spec_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The spec.  [default: ciagent_spec.yaml]",
)
output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file instead of standard output.",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


def format_option(*more_formats: str) -> Callable[[_F], _F]:
    def remember(ctx: click.Context, _: click.Parameter, value: str) -> str:
        ctx.meta[_JSON_OWED] = value == "json"
        return value

    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["console", "json", *more_formats]),
        default="console",
        show_default=True,
        callback=remember,
        help="With json, standard output is one JSON document.",
    )


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def emit(
    report: _R, render: Callable[[_R, "Console"], None], output_format: str, output: Path | None
) -> None:
    """Show a report as `--format` and `--output` ask. Without `to_json`, it is its own JSON."""
    if output_format == "json":
        from ciagent.report.json import to_json_text

        document = report.to_json() if hasattr(report, "to_json") else report
        write_output(to_json_text(document), output)
        return
    from ciagent.report.terminal import make_console

    if output is None:
        render(report, make_console())
    else:
        page = io.StringIO()
        render(report, make_console(page))
        write_output(page.getvalue(), output)


def write_output(text: str, output: Path | None) -> None:
    from ciagent.files.atomic import write_atomically

    if output is None:
        click.echo(text.encode(), nl=False)  # as bytes: data is UTF-8 whatever the locale
        click.get_current_context().meta[_JSON_OWED] = False
    else:
        write_atomically(output, text)
        warn(f"Wrote {output}")


def warn(message: str) -> None:
    from ciagent.report.terminal import printable

    click.echo(printable(message), err=True)


def announce_calls(quote: "Quote", *, confirm: bool) -> None:
    from ciagent.report.terminal import count

    if quote.cost_usd is None:
        cost, large = "price unknown", quote.calls > _CONFIRM_ABOVE_CALLS
    else:
        cost, large = f"about ${quote.cost_usd:.4f}", quote.cost_usd > _CONFIRM_ABOVE_USD
    warn(f"Asking {', '.join(quote.judges)}: {count(quote.calls, 'call')}, {cost}.")
    if large and confirm and can_prompt() and not click.confirm("Go on?", err=True):
        raise CiagentError("no call was made", hint="Ask less with --sample or --repeats.")


def split_commas(values: Iterable[str]) -> list[str]:
    """For a flag that takes a list, and may be repeated."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def report_error(error: CiagentError) -> None:
    warn(f"Error: {error}")
    if click.get_current_context().meta.get(_JSON_OWED):
        from ciagent.report.json import to_json_text

        write_output(to_json_text({"error": error.to_json()}), None)
