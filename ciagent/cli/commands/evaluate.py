from pathlib import Path
from typing import Any

import click

from ciagent.cli import run_options, shared, simulation_options
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output
from ciagent.cli.shared import COUNT
from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env


@click.command("evaluate", cls=GroupedCommand, context_settings=simulation_options.WITH_OVERRIDES)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[RUN | ARKSIM_CONFIG]")
@click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME", help="Imported conversations."
)
@click.option("--sample", **COUNT, help="Only so many imported conversations.")
@simulation_options.scenario_option
@run_options.tags_option
@click.option("--quorum", metavar="K/N", help="Need K passes in a scenario's N conversations.")
@click.option(
    "--repeats",
    "-r",
    type=click.IntRange(1, 25),
    metavar="N",
    default=1,
    help="Ask the judge this often, for judge-audit. Its first scores count.",
)
@simulation_options.judge_options
@run_options.workers_option
@run_options.verbose_option
@shared.config_option
@run_options.result_options
def command(
    *,
    words: tuple[str, ...],
    datasets: tuple[str, ...],
    sample: int | None,
    tags: tuple[str, ...],
    quorum: str | None,
    verbose: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    **settings: Any,
) -> None:
    """Score stored or imported conversations, without the agent.

    By default, those of the latest simulation, or failing that all that were imported. Scores that
    the store has are not paid for again. Exits 1 if a gate or a check fails.

    \b
    Examples:
      ciagent evaluate --judge openai:gpt-4o
      ciagent evaluate --dataset langfuse --sample 200
      ciagent evaluate config.yaml
    """
    from ciagent.cli.commands.simulate_evaluate import evaluate_only
    from ciagent.core.spec.load import find_spec
    from ciagent.run.gate import read_gate
    from ciagent.store import Store
    from ciagent.workflows.simulate.evaluate import evaluate
    from ciagent.workflows.simulate.options import SimulateOptions

    source, overrides = simulation_options.split_words(words)
    options = SimulateOptions(
        gate=read_gate(quorum, None, False, ())[0], tags=shared.split_commas(tags), **settings
    )
    store = Store(store_path)
    if source and simulation_options.is_config(source):
        if datasets or sample or spec_path:
            raise CiagentError("an ArkSim config takes no --dataset, --sample or --config")
        simulation, project = evaluate_only(Path(source), overrides, store, options)
        output.show(simulation_options.report_of(simulation, project.spec_file, verbose=verbose))
        run_options.exit_for(simulation.run)
    if source and Path(source).is_file():
        hint = "Import it first, or name it as simulation_file_path in an ArkSim config."
        raise CiagentError("is a file, not a run", file=source, hint=hint)
    spec_file = find_spec(spec_path, may_be_empty=True)
    load_env(*([spec_file.path.parent] if spec_file else []))
    with run_options.watching(options, resumable=False):
        simulation = evaluate(store, spec_file, options, source, datasets, sample)
    output.show(simulation_options.report_of(simulation, spec_file, verbose=verbose))
    run_options.exit_for(simulation.run)
