import shlex
import sys
from pathlib import Path

import click

from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FOLDER, Exit


@click.group("atlas")
def command() -> None:
    """Known ways in which agents fail, as small cases that run without a key."""


@command.command("list")
@output_options()
def list_(output: Output) -> None:
    """List the cases, with their categories in OWASP's lists."""
    from ciagent.report.atlas import render_entries
    from ciagent.workflows.setup.atlas.catalog import ENTRIES

    output.emit(ENTRIES, render_entries)


@command.command("run")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--agent",
    type=click.Choice(["flawed", "mended"]),
    help="Run only this agent, and exit as its gate does.",
)
@output_options()
def run(names: tuple[str, ...], agent: str | None, output: Output) -> None:
    """Run each case's flawed agent and its fixed one, which is called `mended`.

    Exits 0 if every flawed agent fails its gate and every mended one passes.
    """
    from ciagent.core.outcome import Status
    from ciagent.report.atlas import render_results
    from ciagent.workflows.setup.atlas.catalog import ENTRIES, find_entry
    from ciagent.workflows.setup.atlas.run_cases import FLAWED, MENDED, run_atlas

    entries = [find_entry(name) for name in dict.fromkeys(names)] or ENTRIES
    cases = run_atlas(entries, [agent] if agent else [FLAWED, MENDED])
    output.emit(cases, render_results)
    statuses = {trial.status for case in cases for trial in case.agents.values()}
    if statuses & {Status.ERROR, Status.SKIP}:
        sys.exit(Exit.NOT_MEASURED)
    if Status.FAIL in statuses if agent else not all(case.as_described for case in cases):
        sys.exit(Exit.GATE_FAILED)


@command.command("copy")
@click.argument("name")
@click.argument("folder", required=False, type=FOLDER)
@output_options()
def copy(name: str, folder: Path | None, output: Output) -> None:
    """Write a case into FOLDER (by default ./NAME), to adapt it to your own agent."""
    from ciagent.workflows.setup.atlas.catalog import copy_entry, find_entry

    entry = find_entry(name)
    folder = folder or Path(name)
    files = copy_entry(entry, folder)
    step = f"cd {shlex.quote(str(folder))} && ciagent {entry.command}"
    document = {"files": files, "next_command": step}
    output.emit_lines(document, f"Wrote {', '.join(map(str, files))}.", f"Next: {step}")
