"""What the commands that run an agent share: flags, progress and the exit code."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NoReturn

import click

from ciagent.cli import shared
from ciagent.cli.output import output_options
from ciagent.cli.shared import COUNT, Exit
from ciagent.cli.usercode import user_code
from ciagent.core.progress import ShowProgress
from ciagent.core.secrets import without_url_secrets

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.judge.budget import CostEstimate
    from ciagent.report.run.github import Locate
    from ciagent.report.run.reports import LoadBackground
    from ciagent.run.options import RunOptions
    from ciagent.run.result import RunResult
    from ciagent.store import Store


_INPUT_PATHS = ("spec_path", "store_path", "baseline_dir", "replay", "world")
FORMATS = ("html", "junit", "github", "prometheus")

runs_option = click.option("--runs", "-n", **COUNT, help="How often to run the suite.")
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
mock_option = click.option(
    "--mock", is_flag=True, help="Use made-up answers, without an agent, key or cost."
)
quorum_option = click.option("--quorum", metavar="K/N", help="Run N times, and need K passes.")
resume_option = click.option(
    "--resume",
    is_flag=False,
    flag_value="latest",
    metavar="[RUN]",
    help="Finish an interrupted run.  [default: the latest]",
)


result_options = shared.together(shared.store_option, output_options(*FORMATS), shared.yes_option)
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
    """Shows progress while the user's code runs, and says how to continue after Ctrl-C."""
    from ciagent.report.progress import progress

    run_ids: list[str] = []
    bars: dict[str, ShowProgress] = {}
    with user_code(), ExitStack() as bar:

        def show(unit: str, done: int, total: int) -> None:
            if unit not in bars:
                close()
                bars[unit] = bar.enter_context(progress("Running", unit))
            bars[unit](done, total)

        def close() -> None:
            bar.close()
            bars.clear()

        def announce(estimate: "CostEstimate") -> None:
            close()
            shared.announce_calls(estimate, confirm=False)

        def started(run_id: str) -> None:
            run_ids.append(run_id)
            if options.resume:
                shared.warn(f"Resuming the run {run_id}.")

        options.progress, options.announce, options.started = show, announce, started
        options.resume_command = _resume_command() if resumable else None
        try:
            yield
        except KeyboardInterrupt:
            close()
            if run_ids and resumable:
                shared.warn(f"To continue: {options.resume_command} --resume {run_ids[0]}")
            raise


def _resume_command() -> str:
    """This command with only the arguments that name its inputs. The run stores the rest."""
    context = click.get_current_context()
    words = ["ciagent", "test" if context.info_name == "eval" else context.info_name or ""]
    words += context.params.get("words", ())
    for parameter in context.command.params:
        if parameter.name in _INPUT_PATHS and (value := context.params.get(parameter.name)):
            words += [parameter.opts[0], without_url_secrets(str(value))]
    return shlex.join(words)


def history_in(store: "Store") -> "LoadBackground":
    from ciagent.run.history import background_of

    return partial(background_of, store)


def locator(spec_file: "SpecFile", key: str, cases: Iterable[tuple[str, object]]) -> "Locate":
    """Finds a case's line. `cases` are the ids and entries of the spec's list under `key`."""
    places = {case_id: place for place, (case_id, _) in enumerate(cases)}
    return lambda case: (
        (spec_file.path, spec_file.line_of((key, places[case.case_id])))
        if case.case_id in places
        else None
    )


def exit_for(result: "RunResult") -> NoReturn:
    from ciagent.core.outcome import Status

    if result.verdict is Status.FAIL:
        sys.exit(Exit.GATE_FAILED)
    unmeasured = (Status.ERROR,) if result.mock else (Status.ERROR, Status.SKIP)
    sys.exit(Exit.NOT_MEASURED if result.verdict in unmeasured else Exit.DONE)
