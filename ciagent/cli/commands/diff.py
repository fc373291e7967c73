import sys
from pathlib import Path

import click

from ciagent.cli import golden_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE, Exit


@click.command("diff")
@click.option("--baseline", "-b", required=True, metavar="VERSION|RUN", help="The earlier side.")
@click.option("--compare", "-c", required=True, metavar="VERSION|RUN", help="The later side.")
@click.option("--query", help="Only the queries that contain this text.")
@golden_options.agent_option
@golden_options.folder_option
@click.option(
    "--config",
    "spec_path",
    type=FILE,
    help="The spec, whose checks grade the goldens.  [default: ciagent_spec.yaml]",
)
@shared.store_option
@output_options("html")
def command(
    *,
    baseline: str,
    compare: str,
    query: str | None,
    agent: str | None,
    baseline_dir: Path | None,
    spec_path: Path | None,
    store_path: Path | None,
    output: Output,
) -> None:
    """Compare two versions of the goldens or two stored runs: answers, tools and cost.

    Exits 1 if a query went from always passing to never, or the pass rate fell by more than noise.
    Exits 2 if nothing was compared, an attempt ended in an error, or a passing query is missing.

    \b
    Examples:
      ciagent diff -b v1 -c v2
      ciagent diff -b v1 -c latest
    """
    from ciagent.core.outcome import Status
    from ciagent.core.spec.load import find_spec
    from ciagent.report.goldens import render_diff
    from ciagent.report.html.diff import diff_page
    from ciagent.store import Store
    from ciagent.workflows.regressions.diff import diff

    spec_file = find_spec(spec_path)
    spec = spec_file.spec if spec_file else None
    folder = golden_options.folder_of(baseline_dir, spec_file)
    agent = agent or (spec.agent if spec else None)
    found = diff((baseline, compare), folder, agent, spec, Store(store_path), query)
    output.emit(found, render_diff, lambda: diff_page(found))
    codes = {Status.FAIL: Exit.GATE_FAILED, Status.ERROR: Exit.NOT_MEASURED}
    sys.exit(codes.get(found.status, Exit.DONE))
