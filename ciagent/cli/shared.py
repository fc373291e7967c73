"""The options, exit codes and output that commands share."""

import io
import os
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

    from ciagent.judge.budget import CostEstimate
    from ciagent.report.formats import Report
    from ciagent.report.html.page import Page

_JSON_PENDING = "ciagent.json_pending"
_OPEN_PAGE = "ciagent.open_page"
_SHOWN = "ciagent.page_shown"
_DEFAULT_PAGE = Path("ciagent-report.html")
_WITH_CONSOLE_TEXT = ("console", "github")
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


def _open_store(ctx: click.Context, _: click.Parameter, value: str | None) -> Path | str | None:
    """Also stores the traces that an `import --listen` acknowledged before it was killed."""
    if not ctx.resilient_parsing:
        from ciagent.store import Store

        if any((store := Store(value)).side_files("listen", "*.complete")):
            from ciagent.ingest.listen import import_leftover_requests

            import_leftover_requests(store)
    # A Path would drop one of a URL's slashes. `Store` takes either.
    return Path(value) if value and "://" not in value else value


store_option = click.option(
    "--store",
    "store_path",
    type=click.Path(),
    callback=_open_store,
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
    help=f"Write the page to -o, or else {_DEFAULT_PAGE}, and show it in the browser.",
)


def format_option(*more_formats: str, default: str = "console") -> Callable[[_F], _F]:
    """Adds --format, and --open if html is a format. --open or `-o x.html` selects html."""

    def resolve(ctx: click.Context, _: click.Parameter, value: str) -> str:
        output, opening = ctx.params.get("output"), ctx.meta.get(_OPEN_PAGE)
        names_page = isinstance(output, Path) and output.suffix.lower() in (".html", ".htm")
        if ctx.get_parameter_source("output_format") is not ParameterSource.COMMANDLINE:
            value = "html" if "html" in more_formats and (opening or names_page) else value
        if opening and value != "html":
            raise click.UsageError(f"--open shows a page, so it takes no --format {value}.")
        ctx.meta[_JSON_PENDING] = value == "json"
        return value

    option = click.option(
        "--format",
        "output_format",
        type=click.Choice(["console", "json", *more_formats]),
        default=default,
        show_default=True,
        callback=resolve,
        help="With json, standard output is one JSON document.",
    )
    return (lambda command: option(_open_option(command))) if "html" in more_formats else option


def together(*options: Callable[[Any], Any]) -> Callable[[_F], _F]:
    """One decorator that adds several options, in this order."""

    def decorate(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def emit(
    result: _R,
    render: Callable[[_R, "Console"], None],
    output_format: str,
    output: Path | None,
    page: "Callable[[], Page] | None" = None,
) -> None:
    """Shows a result that has no CI formats. Without `to_json`, the result is its own JSON."""
    from ciagent.report.formats import Report

    document = getattr(result, "to_json", lambda: result)
    show(Report(lambda console: render(result, console), document, page), output_format, output)


def show(report: "Report", output_format: str, output: Path | None) -> None:
    """Writes a report as `--format` and `--output` ask.

    When a page or a gate's report goes to a file, the terminal still gets the console report.
    In GitHub Actions, a gate also writes annotations and the step summary.
    """
    is_gate = report.step_summary is not None
    in_actions = is_gate and os.environ.get("GITHUB_ACTIONS") == "true"
    output = _page_file(output) if output_format == "html" else output
    if in_actions and output:  # the runner reads annotations from the log, not from a file
        _write(report, "github", None)
    elif in_actions and output_format == "console":
        output_format = "github"
    elif output and (
        output_format == "html" or (is_gate and output_format not in _WITH_CONSOLE_TEXT)
    ):
        from ciagent.report.terminal import make_console

        report.console(make_console(sys.stderr))
    _write(report, output_format, output)
    if report.step_summary and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(report.step_summary())
        except OSError as error:
            warn(f"The step summary cannot be written to {path}: {error.strerror}.")


def _write(report: "Report", output_format: str, output: Path | None) -> None:
    if output_format == "json":
        from ciagent.report.json import to_json_text

        write_output(to_json_text(report.document()), output)
        return
    from ciagent.report.ci_text import without_commands
    from ciagent.report.terminal import make_console

    if output_format == "html" and report.page:
        write_page(report.page(), output)
    elif output_format not in ("console", *report.texts):
        raise CiagentError(f"this report has no {output_format} format", hint="Use --format json.")
    elif output_format == "github":
        report.console(make_console(text := io.StringIO()))
        write_output(without_commands(text.getvalue()) + report.texts["github"](), output)
    elif output_format in report.texts:
        write_output(report.texts[output_format](), output)
    elif output:
        report.console(make_console(text := io.StringIO()))
        write_output(text.getvalue(), output)
    else:
        report.console(make_console())


def _page_file(output: Path | None) -> Path | None:
    """Where a page goes. None is standard output, which must not be a terminal."""
    needs_file = click.get_current_context().meta.get(_OPEN_PAGE) or sys.stdout.isatty()
    return output or (_DEFAULT_PAGE if needs_file else None)


def write_page(page: "Page", output: Path | None, *, show: bool = False) -> None:
    """Opens the page in a browser after --open or with `show`. A command opens one at most."""
    from ciagent.report.html.page import standalone

    write_output(standalone(page), output)
    meta = click.get_current_context().meta
    if output and (show or meta.get(_OPEN_PAGE)) and not meta.get(_SHOWN):
        meta[_SHOWN] = True
        open_in_browser(output.resolve().as_uri())


def open_in_browser(address: str) -> None:
    import subprocess

    # A separate process keeps the browser's messages out of standard output, and this command
    # does not wait for a browser that stays in the foreground.
    script = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"
    discarded = subprocess.DEVNULL
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", script],
        stdin=subprocess.PIPE,
        stdout=discarded,
        stderr=discarded,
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
        click.get_current_context().meta[_JSON_PENDING] = False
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
    if large and confirm and can_prompt() and not click.confirm("Continue?", err=True):
        raise CiagentError("no call was made", hint="Make fewer calls with --sample or --repeats.")


def split_commas(values: Iterable[str]) -> list[str]:
    """The values of a flag that takes a comma-separated list and may be repeated."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def report_error(error: CiagentError) -> None:
    warn(f"Error: {error}")
    if click.get_current_context().meta.get(_JSON_PENDING):
        from ciagent.report.json import to_json_text

        write_output(to_json_text({"error": error.to_json()}), None)
