"""The options, exit codes and output that commands share."""

import io
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.judge.calls import CostEstimate
    from ciagent.report.html.page import Page

_JSON_OWED = "ciagent.json_owed"
_OPEN_PAGE = "ciagent.open_page"
_SHOWN = "ciagent.page_shown"
_USUAL_PAGE = Path("ciagent-report.html")
_BROWSER_WAIT_S = 2.0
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
    help="The store. An exported folder or URL can be read too.  "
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
    is_eager=True,  # --format looks at its ending
    help="Write to this file instead of standard output.",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


_open_option = click.option(
    "--open",
    "open_page",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=lambda ctx, _, wanted: ctx.meta.update({_OPEN_PAGE: wanted}),
    help=f"Write the page to -o, or else {_USUAL_PAGE}, and show it in the browser.",
)


def format_option(*more_formats: str, default: str = "console") -> Callable[[_F], _F]:
    """With html comes --open. That, or an -o that ends in .html, chooses html."""

    def settle(ctx: click.Context, _: click.Parameter, value: str) -> str:
        output, opening = ctx.params.get("output"), ctx.meta.get(_OPEN_PAGE)
        names_page = isinstance(output, Path) and output.suffix.lower() in (".html", ".htm")
        if ctx.get_parameter_source("output_format") is not ParameterSource.COMMANDLINE:
            value = "html" if "html" in more_formats and (opening or names_page) else value
        if opening and value != "html":
            raise click.UsageError(f"--open shows a page, so it takes no --format {value}.")
        ctx.meta[_JSON_OWED] = value == "json"
        return value

    option = click.option(
        "--format",
        "output_format",
        type=click.Choice(["console", "json", *more_formats]),
        default=default,
        show_default=True,
        callback=settle,
        help="With json, standard output is one JSON document.",
    )
    return (lambda command: option(_open_option(command))) if "html" in more_formats else option


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def emit(
    report: _R,
    render: Callable[[_R, "Console"], None],
    output_format: str,
    output: Path | None,
    page: "Callable[[], Page] | None" = None,
) -> None:
    """Show a report as `--format` and `--output` ask. Without `to_json`, it is its own JSON."""
    if output_format == "json":
        from ciagent.report.json import to_json_text

        document = report.to_json() if hasattr(report, "to_json") else report
        write_output(to_json_text(document), output)
        return
    from ciagent.report.terminal import make_console

    if page and output_format == "html":
        if output := page_file(output):
            render(report, make_console(sys.stderr))
        write_page(page(), output)
    elif output is None:
        render(report, make_console())
    else:
        text = io.StringIO()
        render(report, make_console(text))
        write_output(text.getvalue(), output)


def page_file(output: Path | None) -> Path | None:
    """Where a page goes. None is standard output, which must not be a terminal."""
    needs_file = click.get_current_context().meta.get(_OPEN_PAGE) or sys.stdout.isatty()
    return output or (_USUAL_PAGE if needs_file else None)


def write_page(page: "Page", output: Path | None, *, show: bool = False) -> None:
    """It is shown in the browser after --open, or with `show`, but only one page is."""
    from ciagent.report.html.page import standalone

    write_output(standalone(page), output)
    meta = click.get_current_context().meta
    if output and (show or meta.get(_OPEN_PAGE)) and not meta.get(_SHOWN):
        meta[_SHOWN] = True
        open_in_browser(output.resolve().as_uri())


def open_in_browser(address: str) -> None:
    import subprocess

    # In a process of its own: a browser's chatter must not reach standard output, and one that
    # stays in the foreground must not hold this command up.
    script = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"
    unheard = subprocess.DEVNULL
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", script],
        stdin=subprocess.PIPE,
        stdout=unheard,
        stderr=unheard,
        start_new_session=True,
    )
    with suppress(subprocess.TimeoutExpired):
        opener.communicate(address.encode(), timeout=_BROWSER_WAIT_S)
    if opener.returncode:
        warn(f"No browser could be started. Open {address}")


def write_output(text: str, output: Path | None) -> None:
    from ciagent.core.files.atomic import write_atomically

    if output is None:
        click.echo(text.encode(), nl=False)  # as bytes: data is UTF-8 whatever the locale
        click.get_current_context().meta[_JSON_OWED] = False
    else:
        write_atomically(output, text)
        warn(f"Wrote {output}")


def warn(message: str) -> None:
    from ciagent.report.terminal import printable

    click.echo(printable(message), err=True)


def announce_calls(quote: "CostEstimate", *, confirm: bool) -> None:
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
