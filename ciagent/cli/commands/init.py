from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE
from ciagent.core.errors import CiagentError


@click.command("init", cls=GroupedCommand)
@click.option(
    "--agent-type",
    type=click.Choice(["custom", "chat_completions", "a2a"]),
    default="custom",
    show_default=True,
    help="Python code, or an agent behind HTTP.",
)
@click.option("--adapter", metavar="MODULE:FUNCTION", help="Your function that answers a query.")
@click.option("--generate", is_flag=True, help="Start from the code and the knowledge base.")
@click.option(
    "--kb",
    "--kb-path",
    "kb_path",
    type=click.Path(path_type=Path),
    help="The knowledge base.  [default: kb/, if there is one]",
)
@click.option(
    "--golden-file", type=FILE, help="Questions and their right answers: a table, JSON or YAML."
)
@click.option(
    "--mode",
    type=click.Choice(["live", "mock"]),
    default="live",
    show_default=True,
    help="Whether the workflow and the hook call the agent.",
)
@click.option("--hook", is_flag=True, help="Also test before each git push.")
@click.option(
    "--example",
    metavar="NAME",
    is_flag=False,
    flag_value="",
    help="Only copy this example, into a folder of its name.",
)
@click.option(
    "--arksim",
    is_flag=True,
    help="Write ArkSim's config.yaml, scenarios.json and my_agent.py instead.",
)
@click.option("--force", is_flag=True, help="Replace files that exist, and keep a .bak of each.")
@output_options()
@shared.yes_option
def command(
    *,
    agent_type: str,
    adapter: str | None,
    generate: bool,
    kb_path: Path | None,
    golden_file: Path | None,
    mode: str,
    hook: bool,
    example: str | None,
    arksim: bool,
    force: bool,
    output: Output,
    yes: bool,
) -> None:
    """Write a spec, an adapter and a GitHub Actions workflow here. Nothing is overwritten.

    It asks nothing, calls no model and runs none of your code.

    \b
    Examples:
      ciagent init --generate --kb docs
      ciagent init --agent-type chat_completions --hook
      ciagent init --arksim
    """
    from ciagent.report.setup import render_scaffold
    from ciagent.workflows.setup.arksim_project import init_arksim
    from ciagent.workflows.setup.examples import copy_example
    from ciagent.workflows.setup.init import InitOptions, init

    options = InitOptions(
        agent_type=agent_type,
        adapter=adapter,
        kb_path=kb_path,
        golden_file=golden_file,
        generate=generate,
        mock=mode == "mock",
        hook=hook,
        force=force,
    )
    if example is not None:
        if arksim or options != InitOptions(force=force):
            raise CiagentError("--example copies a finished project", hint="Give it alone.")
        scaffold = copy_example(example, force=force)
    elif arksim:
        if options != InitOptions(agent_type=agent_type, force=force):
            hint = "Give it only with --agent-type or --force."
            raise CiagentError("--arksim writes no spec, workflow or hook", hint=hint)
        scaffold = init_arksim(agent_type, force=force)
    else:
        scaffold = init(options)
    output.emit(scaffold, render_scaffold)
