"""What the commands that run an agent share: flags, progress, output and the exit code."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from ciagent.cli import shared
from ciagent.cli.shared import Exit
from ciagent.cli.usercode import user_code

if TYPE_CHECKING:
    from rich.console import Console

    from ciagent.judge.calls import CostEstimate
    from ciagent.report.html.page import Page
    from ciagent.report.run.github import Locate
    from ciagent.run.result import RunResult
    from ciagent.run.runner import RunOptions

_F = TypeVar("_F", bound=Callable[..., Any])

FORMATS = ("html", "junit", "github", "prometheus")

runs_option = click.option(
    "--runs", "-n", type=click.IntRange(min=1), metavar="N", help="How often to run the suite."
)
workers_option = click.option(
    "--workers",
    "-w",
    type=click.IntRange(1, 1000),
    metavar="N",
    default=4,
    show_default=True,
    help="Calls at once.",
)
tags_option = click.option(
    "--tags", "-t", multiple=True, metavar="A,B", help="Only the cases with one of these."
)
judge_option = click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help="provider:model or python:module:function. Several vote.  [default: the spec's]",
)
verbose_option = click.option("--verbose", "-v", is_flag=True, help="List every case and reason.")
mock_option = click.option("--mock", is_flag=True, help="Make answers up: no agent, key or cost.")
quorum_option = click.option("--quorum", metavar="K/N", help="Run N times, and need K passes.")
resume_option = click.option(
    "--resume",
    is_flag=False,
    flag_value="latest",
    metavar="[RUN]",
    help="Finish an interrupted run.  [default: the latest]",
)


def result_options(command: _F) -> _F:
    """Where a run is stored, and how it is shown."""
    options = (
        shared.store_option,
        shared.format_option(*FORMATS),
        shared.output_option,
        shared.yes_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def flaky_options(command: _F) -> _F:
    command = click.option(
        "--flaky-sources",
        multiple=True,
        metavar="A,B",
        help="Exit 1 on flips from these sources only: their names, or real, judge, infra, sim.",
    )(command)
    return click.option("--fail-on-flaky", is_flag=True, help="Exit 1 on any flip.")(command)


@contextmanager
def watching(options: "RunOptions", *, resumable: bool = True) -> Iterator[None]:
    """Shows progress while the user's code runs, and says how to go on after Ctrl-C."""
    from ciagent.report.progress import progress

    run_ids: list[str] = []
    with user_code(), ExitStack() as bar:
        show = bar.enter_context(progress("Running", "attempts"))

        def announce(quote: "CostEstimate") -> None:
            nonlocal show
            bar.close()
            shared.announce_calls(quote, confirm=False)
            show = bar.enter_context(progress("Judging", "calls"))

        options.progress, options.started = lambda done, total: show(done, total), run_ids.append
        if options.panel:
            options.panel.approve, options.panel.progress = announce, options.progress
        try:
            yield
        except KeyboardInterrupt:
            bar.close()
            if run_ids and resumable:
                shared.warn(f"Go on with: ciagent {options.command} --resume {run_ids[0]}")
            raise


def emit_run(
    result: "RunResult",
    render: "Callable[[Console], None]",
    document: Callable[[], object],
    output_format: str,
    output: Path | None,
    locate: "Locate" = lambda case: None,
) -> None:
    """A file gets the format that was asked for, and the terminal still gets the console report."""
    from ciagent.report.run import github
    from ciagent.report.terminal import make_console

    write = partial(write_run, result, render, document, locate=locate)
    output = shared.page_file(output) if output_format == "html" else output
    in_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    if in_actions and output:  # the runner reads annotations in the log, not in a file
        write("github", None)
    elif output and output_format not in ("console", "github"):
        render(make_console(sys.stderr))
    write(
        "github" if in_actions and output_format == "console" and not output else output_format,
        output,
    )
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(github.step_summary(result))
        except OSError as error:
            shared.warn(f"The step summary cannot be written to {summary}: {error.strerror}.")


def write_run(
    result: "RunResult",
    render: "Callable[[Console], None]",
    document: Callable[[], object],
    output_format: str,
    output: Path | None,
    *,
    locate: "Locate" = lambda case: None,
    page: "Callable[[], Page] | None" = None,
) -> None:
    """One format, to one place."""
    from ciagent.report.run import github
    from ciagent.report.terminal import make_console

    if output_format == "html":
        shared.write_page(page() if page else _page(result), shared.page_file(output))
    elif output_format == "github":
        render(make_console(text := io.StringIO()))
        fenced = github.without_commands(text.getvalue())
        shared.write_output(fenced + github.annotations(result, locate), output)
    elif output_format == "console":
        shared.emit(result, lambda _, console: render(console), output_format, output)
    else:
        shared.write_output(_data(result, document, output_format), output)


def write_final_report(result: "RunResult", folder: Path) -> None:
    """ArkSim's page, which is shown at once to a person at a terminal."""
    path = folder / "final_report.html"
    shared.write_page(_page(result), path, show=shared.can_prompt() and sys.stdout.isatty())


def _page(result: "RunResult") -> "Page":
    from ciagent.report.stored import page_of
    from ciagent.store import Store

    return page_of(Store(click.get_current_context().params["store_path"]), result)


def _data(result: "RunResult", document: Callable[[], object], output_format: str) -> str:
    from ciagent.report.json import to_json_text
    from ciagent.report.run.junit import junit_xml
    from ciagent.report.run.prometheus import prometheus_text

    if output_format == "json":
        return to_json_text(document())
    return junit_xml(result) if output_format == "junit" else prometheus_text(result)


def exit_for(result: "RunResult") -> NoReturn:
    from ciagent.core.outcome import Status

    if result.verdict is Status.FAIL:
        sys.exit(Exit.GATE_FAILED)
    unmeasured = (Status.ERROR,) if result.mock else (Status.ERROR, Status.SKIP)
    sys.exit(Exit.NOT_MEASURED if result.verdict in unmeasured else Exit.DONE)
