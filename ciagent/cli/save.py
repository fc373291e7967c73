from pathlib import Path

import click

from ciagent.cli import goldens, shared
from ciagent.errors import CiagentError


@click.command("save")
@click.option(
    "--trace-file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A ciagent.models.Trace as JSON.",
)
@click.option("--version", required=True, help="The name of this set of goldens.")
@click.option("--query", help="The question.  [default: the trace's test_name]")
@goldens.agent_option
@goldens.folder_option
@goldens.force_option
@goldens.redact_option
@shared.config_option
@shared.format_option()
@shared.output_option
def command(
    *,
    trace_file: Path,
    version: str,
    query: str | None,
    agent: str | None,
    baseline_dir: Path | None,
    force: bool,
    no_redact: bool,
    spec_path: Path | None,
    output_format: str,
    output: Path | None,
) -> None:
    """Keep a trace file as a golden, if it passes its query's deterministic checks."""
    from ciagent.goldens.record import save_trace
    from ciagent.goldens.shelf import Shelf
    from ciagent.report.goldens import render_savings
    from ciagent.specfile.load import find_spec

    spec_file = find_spec(spec_path)
    spec = spec_file.spec if spec_file else None
    agent = agent or (spec.agent if spec else None)
    if agent is None:
        raise CiagentError("there is no spec to name the agent", hint="Give --agent NAME.")
    shelf = Shelf(goldens.folder_of(baseline_dir, spec_file), agent, spec, redact=not no_redact)
    savings = save_trace(trace_file, shelf, spec, version=version, question=query, force=force)
    shared.emit(savings, render_savings, output_format, output)
    goldens.exit_for(savings)
