import sys
from pathlib import Path

import click

from ciagent.cli import run_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import COUNT, FILE, Exit
from ciagent.core.files.env import load_env


@click.command("calibrate")
@click.option(
    "--sample", "--samples", "samples", **COUNT, help="Run this many queries.  [default: all]"
)
@click.option(
    "--runs",
    "-n",
    type=click.IntRange(1, 100),
    metavar="N",
    default=2,
    show_default=True,
    help="Runs of each.",
)
@run_options.tags_option
@click.option("--dry-run", is_flag=True, help="Show the budgets, and leave the spec as it is.")
@run_options.workers_option
@click.option(
    "--config",
    "-c",
    "--spec",
    "spec_path",
    type=FILE,
    help="The spec.  [default: ciagent_spec.yaml]",
)
@shared.store_option
@output_options()
@shared.yes_option
def command(
    *,
    samples: int | None,
    runs: int,
    tags: tuple[str, ...],
    dry_run: bool,
    workers: int,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
) -> None:
    """Measure what each query uses, and write budgets with headroom into the spec."""
    from ciagent.core.spec.load import require_spec
    from ciagent.report.suite import render_calibration
    from ciagent.run.options import RunOptions
    from ciagent.run.suite.calibrate import calibrate, write_budgets
    from ciagent.store import Store

    spec_file = require_spec(spec_path)
    load_env(spec_file.path.parent)
    options = RunOptions(
        command="calibrate", runs=runs, tags=shared.split_commas(tags), workers=workers
    )
    with run_options.watching(options, resumable=False):
        found = calibrate(Store(store_path), spec_file, options, samples)
    is_console = output.format == "console"
    if is_console:
        output.emit(found, render_calibration)
    if not dry_run and any(query.suggested for query in found.queries):
        question = f"Write them into {spec_file.path}?"
        if yes or (is_console and shared.can_prompt() and click.confirm(question, err=True)):
            write_budgets(spec_file, found)
        written = f"Wrote {spec_file.path}\nNext: Check the queries against them: ciagent test"
        shared.warn(written if found.written else "Not written; --yes writes them.")
    if not is_console:
        output.emit(found, render_calibration)
    sys.exit(Exit.NOT_MEASURED if any(query.error for query in found.queries) else Exit.DONE)
