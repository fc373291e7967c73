"""What the commands that run an agent share: flags, progress, output and the exit code."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NoReturn

import click

from ciagent.cli import shared
from ciagent.cli.shared import Exit
from ciagent.cli.usercode import user_code

if TYPE_CHECKING:
    from ciagent.judge.calls import CostEstimate
    from ciagent.report.run.reports import LoadBackground
    from ciagent.run.result import RunResult
    from ciagent.run.runner import RunOptions
    from ciagent.store import Store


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


result_options = shared.together(
    shared.store_option, shared.format_option(*FORMATS), shared.output_option, shared.yes_option
)
flaky_options = shared.together(
    click.option("--fail-on-flaky", is_flag=True, help="Exit 1 on any flip."),
    click.option(
        "--flaky-sources",
        multiple=True,
        metavar="A,B",
        help="Exit 1 on flips from these sources only: their names, or real, judge, infra, sim.",
    ),
)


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


def history_in(store: "Store") -> "LoadBackground":
    from ciagent.run.history import background_of

    return partial(background_of, store)


def exit_for(result: "RunResult") -> NoReturn:
    from ciagent.core.outcome import Status

    if result.verdict is Status.FAIL:
        sys.exit(Exit.GATE_FAILED)
    unmeasured = (Status.ERROR,) if result.mock else (Status.ERROR, Status.SKIP)
    sys.exit(Exit.NOT_MEASURED if result.verdict in unmeasured else Exit.DONE)
