from pathlib import Path

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE
from ciagent.core.errors import CiagentError


@click.command("save")
@click.option("--trace-file", required=True, type=FILE, help="A ciagent.models.Trace as JSON.")
@click.option("--version", required=True, help="The name of this set of goldens.")
@click.option("--query", help="The question.  [default: the trace's test_name]")
@golden_options.agent_option
@golden_options.folder_option
@golden_options.force_option
@golden_options.redact_option
@shared.config_option
@output_options()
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
    output: Output,
) -> None:
    """Keep a trace file as a golden, if it passes its query's deterministic checks."""
    from ciagent.core.spec.load import find_spec
    from ciagent.report.goldens import render_recorded_goldens
    from ciagent.workflows.regressions.golden_writer import GoldenWriter
    from ciagent.workflows.regressions.record_goldens import save_trace

    spec_file = find_spec(spec_path)
    spec = spec_file.spec if spec_file else None
    agent = agent or (spec.agent if spec else None)
    if agent is None:
        raise CiagentError("there is no spec to name the agent", hint="Give --agent NAME.")
    writer = GoldenWriter(
        golden_options.folder_of(baseline_dir, spec_file), agent, spec, redact=not no_redact
    )
    batch = save_trace(trace_file, writer, spec, version=version, question=query, force=force)
    output.emit(batch, render_recorded_goldens)
    golden_options.exit_for(batch)
