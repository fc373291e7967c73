import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from ciagent.audit.options import PERIODS
from ciagent.cli import shared
from ciagent.cli.commands.judge_audit import command as judge_audit
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import Exit
from ciagent.cli.usercode import user_code
from ciagent.core.files.env import load_env

_FROM_AUDIT = (
    *("rubric", "prompt_file", "offline", "scale", "pass_at", "pass_below", "pass_values"),
    *("criterion", "dataset", "since", "labels", "label_name", "max_cost", "workers"),
    *("temperature", "max_tokens", "timeout"),
)


@click.command("trend", cls=GroupedCommand)
@click.option(
    "--by",
    type=click.Choice(PERIODS),
    default="week",
    show_default=True,
    help="The length of a period.",
)
@click.option("--fail-on-drift", is_flag=True, help="Exit 1 if the agent or the judge changed.")
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="The recorded judge to follow. A provider:model or python:module:function is also asked "
    "again about a fixed set of labelled answers.  [default: the spec's, else the recorded one]",
)
@shared.config_option
@shared.store_option
@output_options("html")
@shared.yes_option
def command(
    *,
    fail_on_drift: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    **flags: Any,
) -> None:
    """Show the pass rates over time, and say whether the agent or the judge has changed.

    With --fail-on-drift, it exits 1 on a change, and 2 if there was too little to compare. Once
    you have dealt with a change, leave the time before it out with --since.

    \b
    Examples:
      ciagent trend
      ciagent trend --by release -o trend.html
      ciagent trend --since 90d --fail-on-drift
    """
    from ciagent.audit.flags import options_from_flags
    from ciagent.audit.trend.compute_trend import compute_trend
    from ciagent.core.spec.load import find_spec
    from ciagent.report.trend import trend_report
    from ciagent.store import Store

    spec_file = find_spec(spec_path, may_be_empty=True)
    load_env(*([spec_file.path.parent] if spec_file else []))
    approve = partial(shared.announce_calls, confirm=not yes and flags["max_cost"] is None)
    options = replace(options_from_flags(spec_file=spec_file, **flags), approve=approve)
    with user_code():
        trend = compute_trend(Store(store_path), options)
    output.show(trend_report(trend))
    if fail_on_drift and (trend.drift or not trend.measured):
        sys.exit(Exit.GATE_FAILED if trend.drift else Exit.NOT_MEASURED)


command.params[3:3] = [each for each in judge_audit.params if each.name in _FROM_AUDIT]
