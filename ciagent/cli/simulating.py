"""What `simulate`, `evaluate` and `simulate-evaluate` share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ciagent.cli import running, shared
from ciagent.cli.usercode import user_code

if TYPE_CHECKING:
    from ciagent.judge.asking import Quote
    from ciagent.report.run.github import Locate
    from ciagent.simulate.options import SimulateOptions
    from ciagent.simulate.result import Simulation
    from ciagent.specfile.load import SpecFile

_F = TypeVar("_F", bound=Callable[..., Any])

user_model_option = click.option(
    "--user-model",
    metavar="NAME",
    help="provider:model that plays the user.  [default: the spec's]",
)
agent_context_option = click.option(
    "--send-agent-context",
    is_flag=True,
    help="Give the agent each scenario's agent_context as its system message.",
)


def _a_sum(ctx: click.Context, _: click.Parameter, usd: float | None) -> float | None:
    if usd is not None and not 0 < usd < float("inf"):
        raise click.BadParameter("it must be a sum above 0")
    return usd


def judge_options(command: _F) -> _F:
    options = (
        click.option(
            "--judge",
            "judges",
            multiple=True,
            metavar="NAME",
            help="provider:model that scores each turn, and grades rubrics.  [default: the spec's]",
        ),
        click.option("--no-scores", is_flag=True, help="Ask the judge for no scores."),
        click.option(
            "--max-cost",
            type=float,
            callback=_a_sum,
            metavar="USD",
            help="Stop once the agent, the simulated user and the judge have cost this much.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@contextmanager
def watching(options: "SimulateOptions", resume_with: str | None = None) -> Iterator[None]:
    """Shows each stage's progress while the user's code runs."""
    from ciagent.report.progress import ShowProgress, progress

    run_ids: list[str] = []
    bars: dict[str, ShowProgress] = {}
    with user_code(), ExitStack() as bar:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                close()
                bars[stage] = bar.enter_context(progress("Running", stage))
            bars[stage](done, total)

        def close() -> None:
            bar.close()
            bars.clear()

        def announce(quote: "Quote") -> None:
            close()
            shared.announce_calls(quote, confirm=False)

        options.progress, options.announce, options.started = show, announce, run_ids.append
        try:
            yield
        except KeyboardInterrupt:
            close()
            if run_ids and resume_with:
                shared.warn(f"Go on with: {resume_with} --resume {run_ids[0]}")
            raise


def emit_simulation(
    simulation: "Simulation",
    spec_file: "SpecFile",
    output_format: str,
    output: Path | None,
    *,
    verbose: bool,
) -> None:
    from ciagent.report.simulate import render_simulation
    from ciagent.report.simulate_document import simulation_document

    render = partial(render_simulation, simulation, verbose=verbose)
    document = partial(simulation_document, simulation)
    running.emit_run(simulation.run, render, document, output_format, output, _locator(spec_file))


def _locator(spec_file: "SpecFile") -> "Locate":
    from ciagent.simulate.cases import identified

    places = {name: place for place, (name, _) in enumerate(identified(spec_file.spec))}
    return lambda case: (
        (spec_file.path, spec_file.line_of(("scenarios", places[case.case_id])))
        if case.case_id in places
        else None
    )
