from pathlib import Path

import click

from ciagent.cli import golden_options, run_options, shared
from ciagent.cli.option_groups import GroupedCommand
from ciagent.cli.output import Output, output_options
from ciagent.core.files.env import load_env


@click.command("record", cls=GroupedCommand)
@click.argument("target", required=False)
@click.option("--version", default="v1", show_default=True, help="The name of this set of goldens.")
@run_options.tags_option
@golden_options.folder_option
@golden_options.force_option
@golden_options.redact_option
@run_options.judge_option
@run_options.workers_option
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@shared.config_option
@shared.store_option
@output_options()
@shared.yes_option
def command(
    *,
    target: str | None,
    version: str,
    tags: tuple[str, ...],
    baseline_dir: Path | None,
    force: bool,
    no_redact: bool,
    judges: tuple[str, ...],
    workers: int,
    as_json: bool,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
    yes: bool,
) -> None:
    """Run the agent once, and keep the answers that pass as goldens.

    TARGET is one query's id, or part of its text. Exits 1 if an answer was refused for failing
    its checks, and 2 if one could not be measured.
    """
    from ciagent.core.spec.load import require_spec
    from ciagent.report.goldens import render_recorded_goldens
    from ciagent.run.options import RunOptions
    from ciagent.store import Store
    from ciagent.workflows.regressions.golden_writer import GoldenWriter
    from ciagent.workflows.regressions.record_goldens import record

    spec_file = require_spec(spec_path)
    spec = spec_file.spec
    load_env(spec_file.path.parent)
    writer = GoldenWriter(
        golden_options.folder_of(baseline_dir, spec_file), spec.agent, spec, redact=not no_redact
    )
    options = RunOptions(
        command="record", tags=shared.split_commas(tags), workers=workers, judges=judges
    )
    with run_options.watching(options, resumable=False):
        batch = record(
            Store(store_path),
            spec_file,
            writer,
            options,
            version=version,
            target=target,
            force=force,
        )
    output = Output("json", output.path) if as_json else output
    output.emit(batch, render_recorded_goldens)
    golden_options.exit_for(batch)
