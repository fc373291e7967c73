"""What `simulate`, `evaluate` and `simulate-evaluate` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ciagent.cli import run_options, shared
from ciagent.cli.output import Output
from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.report.formats import Report
    from ciagent.store import Store
    from ciagent.workflows.simulate.result import Simulation


WITH_OVERRIDES = {"ignore_unknown_options": True}
"""For a command whose arguments may be an ArkSim config and `--any-config-key value`."""

scenario_option = click.option(
    "--scenario", "-s", "scenarios", multiple=True, metavar="NAME", help="Only this scenario."
)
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


def _positive_amount(ctx: click.Context, _: click.Parameter, usd: float | None) -> float | None:
    if usd is not None and not 0 < usd < float("inf"):
        raise click.BadParameter("it must be an amount above 0")
    return usd


judge_options = shared.together(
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
        "max_cost_usd",
        type=float,
        callback=_positive_amount,
        metavar="USD",
        help="Stop once the agent, the simulated user and the judge have cost this much.",
    ),
)


def report_of(
    simulation: "Simulation", spec_file: "SpecFile | None", *, verbose: bool = False
) -> "Report":
    from ciagent.report.run.reports import simulation_report
    from ciagent.store import Store
    from ciagent.workflows.simulate.cases import identified

    history = run_options.history_in(Store(click.get_current_context().params["store_path"]))
    locate = None
    if spec_file:
        locate = run_options.locator(spec_file, "scenarios", identified(spec_file.spec))
    return simulation_report(simulation, history, verbose, locate)


def split_words(words: Sequence[str]) -> tuple[str | None, dict[str, Any]]:
    """Splits the arguments into one source and the ArkSim config keys that they override."""
    from ciagent.workflows.simulate.arksim.config import split_arguments

    flags = [flag for option in click.get_current_context().command.params for flag in option.opts]
    source, overrides = split_arguments(words, flags)
    if overrides and not is_config(source):
        raise CiagentError(
            f"{next(iter(overrides))} overrides an ArkSim config, but no config is named"
        )
    return source, overrides


def is_config(source: str | None) -> bool:
    return Path(source or "").suffix.lower() in (".yaml", ".yml")


def emit_drafts(store: "Store", spec_path: Path | None, number: int, output: Output) -> None:
    from ciagent.core.spec.load import find_spec, require_spec
    from ciagent.workflows.simulate.generate import as_spec, draft_scenarios

    spec_file = find_spec(spec_path, may_be_empty=True) or require_spec(spec_path)
    if output.path and output.path.exists() and output.path.samefile(spec_file.path):
        raise CiagentError(
            "the drafts would replace the spec", file=output.path, hint="Name a new file."
        )
    drafts = draft_scenarios(store, spec_file, number)
    if output.format == "json":
        output.write_json(drafts)
        return
    output.write(as_spec(drafts, spec_file))
    for note in drafts.notes:
        shared.warn(note)
