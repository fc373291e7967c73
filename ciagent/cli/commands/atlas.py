import shlex
import sys
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.shared import Exit


@click.group("atlas")
def command() -> None:
    """Known ways in which agents fail, as small cases that run without a key."""


@command.command("list")
@shared.format_option()
@shared.output_option
def list_(output_format: str, output: Path | None) -> None:
    """List the cases, with their categories in OWASP's lists."""
    from ciagent.report.atlas import render_entries
    from ciagent.workflows.setup.atlas.catalog import ENTRIES

    shared.emit(ENTRIES, render_entries, output_format, output)


@command.command("run")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--agent",
    type=click.Choice(["flawed", "mended"]),
    help="Run only this agent, and exit as its gate does.",
)
@shared.format_option()
@shared.output_option
def run(names: tuple[str, ...], agent: str | None, output_format: str, output: Path | None) -> None:
    """Run each case's flawed agent and its fixed one, which is called `mended`.

    Exits 0 if every flawed agent fails its gate and every mended one passes.
    """
    from ciagent.core.outcome import Status
    from ciagent.report.atlas import render_results
    from ciagent.workflows.setup.atlas.catalog import ENTRIES, find_entry
    from ciagent.workflows.setup.atlas.run_cases import FLAWED, MENDED, run_atlas

    entries = [find_entry(name) for name in dict.fromkeys(names)] or ENTRIES
    cases = run_atlas(entries, [agent] if agent else [FLAWED, MENDED])
    shared.emit(cases, render_results, output_format, output)
    statuses = {trial.status for case in cases for trial in case.agents.values()}
    if statuses & {Status.ERROR, Status.SKIP}:
        sys.exit(Exit.NOT_MEASURED)
    if Status.FAIL in statuses if agent else not all(case.as_described for case in cases):
        sys.exit(Exit.GATE_FAILED)


@command.command("copy")
@click.argument("name")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@shared.format_option()
@shared.output_option
def copy(name: str, folder: Path | None, output_format: str, output: Path | None) -> None:
    """Write a case into FOLDER (by default ./NAME), to adapt it to your own agent."""
    from ciagent.report.stage import say
    from ciagent.workflows.setup.atlas.catalog import copy_entry, find_entry

    entry = find_entry(name)
    folder = folder or Path(name)
    files = copy_entry(entry, folder)
    step = f"cd {shlex.quote(str(folder))} && ciagent {entry.command}"
    lines = [f"Wrote {', '.join(map(str, files))}.", f"Next: {step}"]
    document = {"files": files, "next_command": step}
    shared.emit(document, lambda _, console: say(console, lines), output_format, output)
