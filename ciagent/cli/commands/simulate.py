from pathlib import Path
from typing import Any

import click

from ciagent.cli import replay_options, run_options, shared, simulation_options
from ciagent.cli.commands.simulate_evaluate import simulate_only
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output
from ciagent.core.files.env import load_env


@click.command("simulate", cls=GroupedCommand, context_settings=simulation_options.WITH_OVERRIDES)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[ARKSIM_CONFIG]")
@run_options.runs_option
@run_options.quorum_option
@simulation_options.scenario_option
@run_options.tags_option
@click.option(
    "--generate",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Run nothing, but draft N scenarios from the knowledge base and imported traces.",
)
@run_options.mock_option
@run_options.resume_option
@simulation_options.user_model_option
@simulation_options.agent_context_option
@simulation_options.judge_options
@replay_options.replay_options
@replay_options.staging_options
@run_options.workers_option
@run_options.verbose_option
@shared.config_option
@run_options.result_options
def command(
    *,
    words: tuple[str, ...],
    runs: int | None,
    quorum: str | None,
    tags: tuple[str, ...],
    generate: int | None,
    record: bool,
    record_dir: Path | None,
    replay: Path | None,
    world: Path | None,
    stage: bool | None,
    staged_dir: Path | None,
    verbose: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    **settings: Any,
) -> None:
    """Put scripted or simulated users in front of the agent, and score the conversations.

    Exits 1 if a scenario fails in any run, or with --quorum misses it, and 2 if a conversation
    could not be measured.

    \b
    Examples:
      ciagent simulate
      ciagent simulate --runs 5 --judge openai:gpt-4o --max-cost 2
      ciagent simulate --generate 10 -o drafts.yaml
      ciagent simulate --replay golden --world worlds/refund.world.json
    """
    from ciagent.core.spec.load import find_spec, require_spec
    from ciagent.run.gate import read_gate
    from ciagent.store import Store
    from ciagent.workflows.simulate.options import SimulateOptions
    from ciagent.workflows.simulate.run_scenarios import simulate

    gate, asked_runs = read_gate(quorum, runs, False, ())
    options = SimulateOptions(
        runs=asked_runs or 1, gate=gate, tags=shared.split_commas(tags), **settings
    )
    store = Store(store_path)
    if words:
        others = spec_path or generate or replay or world or record or record_dir
        simulate_only(words, store, options, quorum, output, with_others=bool(others))
    if generate:
        simulation_options.emit_drafts(store, spec_path, generate, output)
        return
    replay_options.check_flags(replay, world)
    spec_file = (replay and find_spec(spec_path, may_be_empty=True)) or require_spec(spec_path)
    load_env(spec_file.path.parent)
    if replay:
        simulation = replay_options.replay_goldens(store, spec_file, options, replay, world)
    else:
        with run_options.watching(options):
            simulation = simulate(store, spec_file, options)
        replay_options.stage_failures(store, spec_file, simulation.run, stage, staged_dir)
    if record or record_dir:
        replay_options.record(store, spec_file, simulation.run, record_dir)
    output.show(simulation_options.report_of(simulation, spec_file, verbose=verbose))
    run_options.exit_for(simulation.run)
