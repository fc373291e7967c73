"""Where a command's result goes, and in which format: `--format`, `--output` and `--open`."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from ciagent.cli.shared import FILE, together, warn
from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.report.formats import Report
    from ciagent.report.html.page import Page

_JSON_PENDING = "ciagent.json_pending"
_SHOWN = "ciagent.page_shown"
_DEFAULT_PAGE = Path("ciagent-report.html")
_WITH_CONSOLE_TEXT = ("console", "github")
_BROWSER_WAIT_S = 2.0

_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None = None
    """None is standard output."""
    opens_page: bool = False

    def emit(
        self,
        result: _R,
        render: Callable[[_R, "Console"], None],
        page: "Callable[[], Page] | None" = None,
    ) -> None:
        """Shows a result that has no CI formats. Without `to_json`, the result is its own JSON."""
        from ciagent.report.formats import Report

        document = getattr(result, "to_json", lambda: result)
        self.show(Report(lambda console: render(result, console), document, page))

    def emit_lines(self, document: object, *lines: str) -> None:
        """Shows a result whose console report is only these lines."""
        from ciagent.report.terminal import say

        self.emit(document, lambda _, console: say(console, lines))

    def show(self, report: "Report") -> None:
        """Writes a report as the flags ask.

        When a page or a gate's report goes to a file, the terminal still gets the console report.
        In GitHub Actions, a gate also writes annotations and the step summary.
        """
        is_gate = report.step_summary is not None
        in_actions = is_gate and os.environ.get("GITHUB_ACTIONS") == "true"
        target = self
        if self.format == "html" and not self.path and (self.opens_page or sys.stdout.isatty()):
            target = replace(self, path=_DEFAULT_PAGE)
        if in_actions and target.path:  # the runner reads annotations from the log, not from a file
            Output("github")._write_report(report)
        elif in_actions and self.format == "console":
            target = Output("github")
        elif target.path and (
            self.format == "html" or (is_gate and self.format not in _WITH_CONSOLE_TEXT)
        ):
            from ciagent.report.terminal import make_console

            report.console(make_console(sys.stderr))
        target._write_report(report)
        if report.step_summary and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
            try:
                with Path(path).open("a", encoding="utf-8") as file:
                    file.write(report.step_summary())
            except OSError as error:
                warn(f"The step summary cannot be written to {path}: {error.strerror}.")

    def _write_report(self, report: "Report") -> None:
        if self.format == "json":
            self.write_json(report.document())
            return
        from ciagent.report.ci_text import without_commands
        from ciagent.report.terminal import make_console

        if self.format == "html" and report.page:
            self.write_page(report.page())
        elif self.format not in ("console", *report.texts):
            cause = f"this report has no {self.format} format"
            raise CiagentError(cause, hint="Use --format json.")
        elif self.format == "github":
            report.console(make_console(text := io.StringIO()))
            self.write(without_commands(text.getvalue()) + report.texts["github"]())
        elif self.format in report.texts:
            self.write(report.texts[self.format]())
        elif self.path:
            report.console(make_console(text := io.StringIO()))
            self.write(text.getvalue())
        else:
            report.console(make_console())

    def write_json(self, document: object) -> None:
        from ciagent.report.json import to_json_text

        self.write(to_json_text(document))

    def write_page(self, page: "Page") -> None:
        """A command opens at most one page in the browser."""
        from ciagent.report.html.page import standalone

        self.write(standalone(page))
        meta = click.get_current_context().meta
        if self.path and self.opens_page and not meta.get(_SHOWN):
            meta[_SHOWN] = True
            open_in_browser(self.path.resolve().as_uri())

    def write(self, text: str) -> None:
        from ciagent.core.files.atomic import write_atomically

        if self.path is None:
            click.echo(text.encode(), nl=False)  # as bytes: data is UTF-8 whatever the locale
            click.get_current_context().meta[_JSON_PENDING] = False
        else:
            write_atomically(self.path, text)
            warn(f"Wrote {self.path}")


def output_options(
    *more_formats: str, default: str = "console", to_file: bool = True
) -> Callable[[_F], _F]:
    """Adds --format, --output, and --open if html is a format. The command gets one `output`.

    --open or `-o x.html` selects html. A command whose -o means something else has no `to_file`.
    """

    def keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
        ctx.meta[f"ciagent.{option.name}"] = value

    def combine(ctx: click.Context, _: click.Parameter, value: str) -> Output:
        path, opening = ctx.meta.get("ciagent.output_path"), bool(ctx.meta.get("ciagent.open_page"))
        names_page = isinstance(path, Path) and path.suffix.lower() in (".html", ".htm")
        if ctx.get_parameter_source("output") is not ParameterSource.COMMANDLINE:
            value = "html" if "html" in more_formats and (opening or names_page) else value
        if opening and value != "html":
            raise click.UsageError(f"--open shows a page, so it takes no --format {value}.")
        ctx.meta[_JSON_PENDING] = value == "json"
        return Output(value, path, opening)

    format_option = click.option(
        "--format",
        "output",
        type=click.Choice(["console", "json", *more_formats]),
        default=default,
        show_default=True,
        callback=combine,
        help="With json, standard output is one JSON document.",
    )
    read_first: dict[str, Any] = {"is_eager": True, "expose_value": False, "callback": keep}
    about_open = f"Write the page to -o, or else {_DEFAULT_PAGE}, and show it in the browser."
    about_path = "Write to this file instead of standard output."
    options = [format_option]
    if "html" in more_formats:
        options += [
            click.option("--open", "open_page", is_flag=True, help=about_open, **read_first)
        ]
    if to_file:
        options += [
            click.option("--output", "-o", "output_path", type=FILE, help=about_path, **read_first)
        ]
    return together(*options)


def report_error(error: CiagentError) -> None:
    warn(f"Error: {error}")
    if click.get_current_context().meta.get(_JSON_PENDING):
        Output("json").write_json({"error": error.to_json()})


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
