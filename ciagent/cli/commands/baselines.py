from pathlib import Path

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.output import Output, output_options


@click.command("baselines")
@golden_options.agent_option
@golden_options.folder_option
@shared.config_option
@output_options()
def command(
    *,
    agent: str | None,
    baseline_dir: Path | None,
    spec_path: Path | None,
    output: Output,
) -> None:
    """List the goldens of every version. For each query, the last version by name is in use."""
    from ciagent.core.spec.load import find_spec
    from ciagent.report.goldens import render_baselines
    from ciagent.workflows.regressions.golden_writer import list_goldens

    spec_file = find_spec(spec_path)
    agent = agent or (spec_file.spec.agent if spec_file else None)
    folder = golden_options.folder_of(baseline_dir, spec_file)
    if not (listed := list_goldens(folder, agent)):
        shared.warn(f"Looked in {folder} for {agent or 'any agent'}.")
    output.emit(listed, render_baselines)
