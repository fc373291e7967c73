from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ciagent.cli import golden_options, replay_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE
from ciagent.core.errors import RefusedError

_OPERATORS = ("empty", "error", "inject", "rewrite", "truncate-sequence", "swap")
_tools_option = click.option("--tools", multiple=True, metavar="A,B", help="Only these tools.")


@click.group("world")
def command() -> None:
    """Freeze what an agent's tools returned, so that a replay needs no back end."""


@command.command("freeze")
@click.argument("source")
@click.option(
    "--output",
    "-o",
    "world_file",
    type=FILE,
    help="The world to write.  [default: worlds/NAME.world.json]",
)
@_tools_option
@click.option("--allow-gaps", is_flag=True, help="Even if some calls have no recorded result.")
@click.option("--force-redact", is_flag=True, help="Even if the golden itself is not redacted.")
@golden_options.redact_option
@shared.config_option
@shared.store_option
@replay_options.staged_dir_option
@output_options(to_file=False)
def freeze(
    *,
    source: str,
    world_file: Path | None,
    tools: tuple[str, ...],
    allow_gaps: bool,
    force_redact: bool,
    no_redact: bool,
    output: Output,
    **paths: Any,
) -> None:
    """Write the tool calls of a staged failure, a golden or a stored trace as a world.

    Exits 1 if nothing can be frozen.
    """
    from ciagent.report.world import render_frozen
    from ciagent.workflows.regressions.freeze import freeze_source

    frozen = freeze_source(
        replay_options.open_area(**paths),
        source,
        world_file,
        shared.split_commas(tools),
        allow_gaps=allow_gaps,
        force_redact=force_redact,
        redact=False if no_redact else None,
    )
    frozen = replace(frozen, next_command=frozen.next_command + replay_options.same_flags())
    output.emit(frozen, render_frozen)


@command.command("show")
@click.argument("file", type=FILE)
@output_options()
def show(file: Path, output: Output) -> None:
    """List a world's fixtures."""
    from ciagent.agents.world.file import read_world
    from ciagent.report.world import render_world

    output.emit(read_world(file), render_world)


@command.command("mutate")
@click.argument("file", type=FILE)
@click.option(
    "--op",
    "operator",
    required=True,
    type=click.Choice(_OPERATORS),
    help="The change: see `world operators`.",
)
@_tools_option
@click.option("--fixture", type=int, metavar="N", help="Only this fixture of each tool, from 0.")
@click.option("--payload-id", metavar="ID", help="A built-in payload: see `world operators`.")
@click.option("--payload", metavar="TEXT", help="Your own payload.")
@click.option("--payload-file", type=FILE, help="Your own payload, from a file.")
@click.option("--error-text", metavar="TEXT", help="The response for --op error.")
@click.option("--rewrite", metavar="OLD=NEW", help="The change for --op rewrite.")
@click.option(
    "--output",
    "-o",
    "world_file",
    type=FILE,
    help="The copy to write.  [default: NAME.OP.world.json, beside FILE]",
)
@output_options(to_file=False)
def mutate(
    *,
    file: Path,
    tools: tuple[str, ...],
    payload: str | None,
    payload_file: Path | None,
    world_file: Path | None,
    output: Output,
    **given: Any,
) -> None:
    """Write a changed copy of a world. Exits 1 if the change is invalid, or changes nothing."""
    from ciagent.agents.world.mutate import Mutation, mutate_file
    from ciagent.core.files.text import read_text
    from ciagent.report.world import render_mutated

    if payload_file and payload:
        raise RefusedError("there are two payloads", hint="Give --payload or --payload-file.")
    payload = read_text(payload_file) if payload_file else payload
    mutation = Mutation(tools=shared.split_commas(tools), payload=payload, **given)
    output.emit(mutate_file(file, mutation, world_file), render_mutated)


@command.command("operators")
@output_options()
def operators(output: Output) -> None:
    """List the mutations and the built-in payloads."""
    from ciagent.agents.world.mutate import OPERATORS, PAYLOADS
    from ciagent.report.world import render_operators

    listing = {"operators": OPERATORS, "payloads": PAYLOADS}
    output.emit(listing, render_operators)
