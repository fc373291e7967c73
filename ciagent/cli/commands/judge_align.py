from pathlib import Path
from typing import Any

import click

from ciagent.audit.align.options import DEFAULT_FILE, DEFAULT_TARGET, AlignOptions
from ciagent.cli import shared
from ciagent.cli.commands import judge_audit
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import COUNT, FILE
from ciagent.core.files.env import load_env

_AS_IN_AN_AUDIT = (
    *("scale", "criterion", "labels", "label_name", "max_cost", "workers", "temperature"),
    *("max_tokens", "timeout"),
)


@click.command(
    "judge-align",
    cls=GroupedCommand,
    params=[p for p in judge_audit.command.params if p.name in _AS_IN_AN_AUDIT],
)
@click.option(
    "--judge",
    multiple=True,
    metavar="NAME",
    help="A recorded judge, provider:model or python:module:function. Further ones may join it in "
    "a panel.  [default: the spec's, else the best recorded]",
)
@click.option("--rubric", help="The rubric to improve.  [default: the spec's]")
@click.option("--prompt-file", type=FILE, help="Your own prompt, with {question} and {answer}.")
@click.option("--offline", is_flag=True, help="Try only the methods that need no model call.")
@click.option("--repeats", "-r", **COUNT, help="Verdicts per answer.  [default: 1, or all stored]")
@click.option("--pass-at", multiple=True, metavar="[NAME=]NUMBER", help="The cut-off in use today.")
@click.option(
    "--pass-below", multiple=True, metavar="[NAME=]NUMBER", help="The same, if lower is better."
)
@click.option(
    "--pass-values", multiple=True, metavar="[NAME=]A,B", help="The categories that pass today."
)
@click.option("--dataset", multiple=True, metavar="NAME", help="Use only these answers.")
@click.option("--since", metavar="WHEN", help="Use only answers since a date, or a period: 7d.")
@click.option("--sample", **COUNT, help="Use only this many of the labelled answers.")
@click.option(
    "--save",
    type=FILE,
    default=DEFAULT_FILE,
    show_default=True,
    help="Where to write the aligned judge, if it is better.",
)
@click.option(
    "--target-agreement",
    type=float,
    default=DEFAULT_TARGET,
    show_default=True,
    help="Report which verdicts are confident enough to agree this often with the labels.",
)
@shared.config_option
@shared.store_option
@output_options("html")
@shared.yes_option
def command(
    *,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
    save: Path,
    target_agreement: float,
    **flags: Any,
) -> None:
    """Improve a judge, and prove the gain on held-out labels.

    Chooses a change on one half of the labelled answers, and tests it once on the other half. If it
    is better there, writes a file that --judge and judge_config.model accept.

    \b
    Examples:
      ciagent judge-align --offline
      ciagent judge-align --judge openai:gpt-4o-mini --rubric "Is correct" --max-cost 2
    """
    from ciagent.audit.align.align_judge import align
    from ciagent.audit.flags import options_from_flags
    from ciagent.core.spec.load import find_spec
    from ciagent.report.align import alignment_page, render_alignment
    from ciagent.store import Store

    spec_file = find_spec(spec_path)
    load_env(*([spec_file.path.parent] if spec_file else []))
    options = options_from_flags(spec_file=spec_file, **flags)
    confirm = not yes and flags["max_cost"] is None
    with shared.watching_judge(options, "Aligning", confirm=confirm) as options:
        result = align(Store(store_path), AlignOptions(options, save, target_agreement))
    output.emit(result, render_alignment, lambda: alignment_page(result))
