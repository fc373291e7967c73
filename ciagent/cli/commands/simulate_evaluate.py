"""`simulate-evaluate`, and what `simulate` and `evaluate` do when they are given its file."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.core import ParameterSource

from ciagent.cli import run_options, shared, simulation_options
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env

if TYPE_CHECKING:
    from ciagent.store import Store
    from ciagent.workflows.simulate.arksim.config import ArkSimProject
    from ciagent.workflows.simulate.options import SimulateOptions
    from ciagent.workflows.simulate.result import Simulation


@click.command(
    "simulate-evaluate", cls=GroupedCommand, context_settings=simulation_options.WITH_OVERRIDES
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="CONFIG [--KEY VALUE]...")
@run_options.runs_option
@run_options.quorum_option
@simulation_options.scenario_option
@run_options.mock_option
@run_options.resume_option
@simulation_options.user_model_option
@simulation_options.agent_context_option
@simulation_options.judge_options
@run_options.verbose_option
@run_options.result_options
def command(
    *,
    words: tuple[str, ...],
    runs: int | None,
    quorum: str | None,
    verbose: bool,
    store_path: Path | None,
    output: Output,
    yes: bool,
    **settings: Any,
) -> None:
    """Run an ArkSim config.yaml, and write ArkSim's output files.

    Any key of the file can be overridden. Exits 1 if a gate or a tool-call assertion fails, and 2
    if a conversation could not be measured.

    \b
    Examples:
      ciagent simulate-evaluate config.yaml
      ciagent simulate-evaluate config.yaml --max-turns 3 --output-dir out
    """
    from ciagent.report.simulation.arksim_files import write_simulation
    from ciagent.store import Store
    from ciagent.workflows.simulate.arksim.project import simulate_project
    from ciagent.workflows.simulate.options import SimulateOptions

    options = SimulateOptions(**settings)
    project = _open_project(words, options, runs, quorum)
    if not options.mock:
        _check_writable(project.config.output_file_path.parent, project.config.output_dir)
    with run_options.watching(options):
        simulation = simulate_project(Store(store_path), project, options)
    if not options.mock:  # else made-up answers would take the place of real results
        shared.warn(f"Wrote {write_simulation(simulation, project)}")
        write_results(simulation, project)
    output.show(simulation_options.report_of(simulation, project.spec_file, verbose=verbose))
    run_options.exit_for(simulation.run)


def write_results(
    simulation: "Simulation", project: "ArkSimProject", simulation_id: str | None = None
) -> None:
    """Writes ArkSim's result files into `output_dir`."""
    from ciagent.report.simulation.arksim_files import write_evaluation

    shared.warn(f"Wrote {write_evaluation(simulation, project, simulation_id)}")
    page = simulation_options.report_of(simulation, None).page
    if page and project.config.generate_html_report:
        # Like ArkSim, open the page at once for a person at a terminal.
        at_terminal = shared.can_prompt() and sys.stdout.isatty()
        opens_page = at_terminal or click.get_current_context().params["output"].opens_page
        Output("html", project.config.output_dir / "final_report.html", opens_page).write_page(
            page()
        )


def simulate_only(
    words: Sequence[str],
    store: "Store",
    options: "SimulateOptions",
    quorum: str | None,
    output: Output,
    *,
    with_others: bool,
) -> NoReturn:
    """As ArkSim's `simulate`: no verdict is given, but a conversation that broke off exits 2."""
    from ciagent.report.simulation.arksim_files import write_simulation
    from ciagent.workflows.simulate.arksim.project import simulate_project

    project = _open_project(words, options, options.runs if _is_given("runs") else None, quorum)
    if with_others:
        raise CiagentError("an ArkSim config takes no --config, --generate, --record or --replay")
    _check_writable(project.config.output_file_path.parent)
    with run_options.watching(options):
        simulation = simulate_project(store, project, options, scored=False)
    faults = [talk.fault for talk in simulation.conversations if talk.fault]
    for message in list(dict.fromkeys(fault.message for fault in faults))[:5]:
        shared.warn(f"A conversation broke off: {message}")
    if not options.mock:
        shared.warn(f"Wrote {write_simulation(simulation, project)}")
    if output.format == "console":
        held = len(simulation.conversations)
        text = (
            f"{held - len(faults):,} of {held:,} conversations were held, and none is scored yet."
        )
        then = "" if options.mock else f" Next: ciagent evaluate {project.spec_file.path}"
        output.write(f"{text}{then}\n")
    else:
        output.show(simulation_options.report_of(simulation, project.spec_file))
    sys.exit(shared.Exit.NOT_MEASURED if faults else shared.Exit.DONE)


def evaluate_only(
    path: Path, overrides: Mapping[str, Any], store: "Store", options: "SimulateOptions"
) -> tuple["Simulation", "ArkSimProject"]:
    from ciagent.workflows.simulate.arksim.project import evaluate_project

    project = _read(path, overrides, options)
    _check_writable(project.config.output_dir)
    with run_options.watching(options, resumable=False):
        simulation, simulation_id = evaluate_project(store, project, options)
    write_results(simulation, project, simulation_id)
    return simulation, project


def _open_project(
    words: Sequence[str], options: "SimulateOptions", runs: int | None, quorum: str | None
) -> "ArkSimProject":
    from ciagent.run.gate import read_gate

    file, overrides = simulation_options.split_words(words)
    if file is None:
        raise CiagentError("no ArkSim config is named", hint="Name it, as in `config.yaml`.")
    project = _read(Path(file), overrides, options)
    usual = project.config.num_conversations_per_scenario
    options.gate, runs = read_gate(
        quorum, runs or (None if "/" in (quorum or "") else usual), False, ()
    )
    options.runs = runs or usual
    return project


def _read(path: Path, overrides: Mapping[str, Any], options: "SimulateOptions") -> "ArkSimProject":
    from ciagent.workflows.simulate.arksim.config import read_project

    load_env(path.parent)
    project = read_project(path, overrides)
    if not _is_given("workers"):
        options.workers = project.config.num_workers
    return project


def _is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


def _check_writable(*folders: Path) -> None:
    """Checks the output folders before anything is paid for."""
    for folder in folders:
        there = next(
            above for above in (folder.absolute(), *folder.absolute().parents) if above.exists()
        )
        if not (there.is_dir() and os.access(there, os.W_OK)):
            raise CiagentError("cannot be written to", file=folder, hint="Choose another folder.")
