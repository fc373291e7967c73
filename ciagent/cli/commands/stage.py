import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from ciagent.cli import replay_options, run_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.replay_options import open_area, same_flags
from ciagent.cli.shared import FILE
from ciagent.core.errors import CiagentError

_CLASSES = ("consistent", "flaky-agent", "unverified", "held", "held-infra")
_area_options = shared.together(
    shared.config_option,
    shared.store_option,
    replay_options.staged_dir_option,
    output_options(),
)


@click.group("stage")
def command() -> None:
    """Look through the failures of earlier runs, which wait to be promoted or dropped.

    An ID may be shortened to its end, or to the scenario's part of it for the latest.
    """


@command.command("list")
@click.option("--agent", "-a", metavar="NAME", help="Only this agent's failures.")
@click.option(
    "--classification",
    "classes",
    multiple=True,
    type=click.Choice(_CLASSES),
    help="Only this class.",
)
@_area_options
def list_(
    agent: str | None,
    classes: tuple[str, ...],
    output: Output,
    **paths: Any,
) -> None:
    """List the staged failures by bug. Those that are surely the agent's fault come first."""
    from ciagent.report.stage import render_list

    area = open_area(**paths)
    entries = area.entries(agent, classes)
    for error in area.unreadable:
        shared.warn(f"Left out: {error}")
    listed = [entry.to_json() for entry in entries]
    output.emit(listed, lambda _, to: render_list(entries, to, same_flags()))


@command.command("show")
@click.argument("stage_id", metavar="ID")
@click.option("--export", type=FILE, help="Write a redacted copy, to share or to replay.")
@_area_options
def show(stage_id: str, export: Path | None, output: Output, **paths: Any) -> None:
    """Show one conversation, and why it failed."""
    from ciagent.core.files.json_document import write_json
    from ciagent.report.stage import render_entry
    from ciagent.workflows.regressions.redaction import Redaction

    area = open_area(**paths)
    entry, envelope = area.show(stage_id)
    if export:
        write_json(export, Redaction(area.spec, enabled=True).envelope(envelope).to_json())
        shared.warn(f"Wrote {export}")
    output.emit(envelope, partial(render_entry, entry, flags=same_flags()))


@command.command("verify")
@click.argument("stage_id", metavar="ID")
@click.option(
    "--runs",
    "-n",
    type=click.IntRange(2, 1000),
    metavar="N",
    default=3,
    show_default=True,
    help="How often to send them.",
)
@click.option("--reroll", is_flag=True, help="Have the model play the user afresh.")
@run_options.mock_option
@replay_options.world_option
@run_options.workers_option
@shared.yes_option
@_area_options
def verify(
    *,
    stage_id: str,
    runs: int,
    reroll: bool,
    mock: bool,
    world: Path | None,
    workers: int,
    yes: bool,
    output: Output,
    **paths: Any,
) -> None:
    """Send the same turns to the agent again, and classify the failure anew.

    Exits 0 whether or not it fails again, and 2 if that could not be measured.
    """
    from rich.console import Console

    from ciagent.report.run.console import render_run
    from ciagent.report.stage import verified_lines
    from ciagent.report.terminal import say
    from ciagent.workflows.regressions.verify import verify as run_again
    from ciagent.workflows.simulate.options import SimulateOptions

    area = open_area(**paths)
    options = SimulateOptions(runs=runs, workers=workers, mock=mock)
    with run_options.watching(options, resumable=False):
        verified = run_again(area, stage_id, options, reroll=reroll, world=world)

    def render(_: object, console: Console) -> None:
        render_run(verified.simulation.run, console)
        say(console, ["", *verified_lines(verified, same_flags())])

    document = {
        **verified.after.to_json(),
        "previous_classification": verified.before.classification,
        "reclassified": verified.reclassified,
        "verified_by": verified.simulation.run.run_id,
    }
    output.emit(document, render)
    if not (verified.reclassified or mock):
        sys.exit(shared.Exit.NOT_MEASURED)


@command.command("drop")
@click.argument("stage_ids", metavar="[ID]...", nargs=-1)
@click.option("--held", is_flag=True, help="All that are held or held-infra.")
@click.option("--all", "everything", is_flag=True, help="All of them.")
@click.option("--agent", "-a", metavar="NAME", help="With --held or --all, only this agent's.")
@shared.yes_option
@_area_options
def drop(
    *,
    stage_ids: tuple[str, ...],
    held: bool,
    everything: bool,
    agent: str | None,
    yes: bool,
    output: Output,
    **paths: Any,
) -> None:
    """Take failures off the list. Their runs stay in the store; staged files are deleted."""
    if bool(stage_ids) + held + everything != 1:
        raise CiagentError("say what to drop", hint="Give IDs, or --held, or --all.")
    area = open_area(**paths)
    classes = ("held", "held-infra") if held else ()
    entries = [area.find(name) for name in stage_ids] or area.entries(agent, classes)
    if entries and not (stage_ids or yes) and shared.can_prompt():
        click.confirm(f"Drop {len(entries):,}?", abort=True, err=True)
    area.drop(entries)
    _dropped([entry.id for entry in entries], output)


@command.command("gc")
@_area_options
def gc(output: Output, **paths: Any) -> None:
    """Drop what is older than staging.max_age_days, or beyond staging.cap in a scenario."""
    _dropped([entry.id for entry in open_area(**paths).collect()], output)


def _dropped(ids: list[str], output: Output) -> None:
    from ciagent.report.terminal import count

    output.emit_lines({"dropped": ids}, f"Dropped {count(len(ids), 'staged failure')}.")
