import sys
from pathlib import Path

import click

from ciagent.cli import run_options, shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import COUNT, Exit
from ciagent.core.errors import CiagentError


@click.command("stability")
@click.argument("names", nargs=-1, metavar="[RUN]...")
@click.option("--dataset", "datasets", multiple=True, metavar="NAME", help="Imported attempts.")
@click.option("--last", **COUNT, help="Pool the agent's last N stored runs.")
@run_options.flaky_options
@run_options.verbose_option
@shared.store_option
@output_options("html")
def command(
    *,
    names: tuple[str, ...],
    datasets: tuple[str, ...],
    last: int | None,
    fail_on_flaky: bool,
    flaky_sources: tuple[str, ...],
    verbose: bool,
    store_path: Path | None,
    output: Output,
) -> None:
    """Report the flips in stored or imported attempts. Nothing is run.

    RUN is a run's id or an imported dataset's name; by default the latest. Several are pooled.
    Exits 1 only on a gated flip, and 2 if an attempt was not measured or nothing ran twice.

    \b
    Examples:
      ciagent stability --last 5
      ciagent import results.csv --column case=task --column run=trial && ciagent stability
    """
    from ciagent.core.outcome import Status
    from ciagent.report.run.reports import stability_report
    from ciagent.run.figures import figures_of
    from ciagent.run.gate import read_gate
    from ciagent.run.stability import stability
    from ciagent.store import Store

    if last and (names or datasets):
        raise CiagentError("--last chooses the runs itself", hint="Name runs, or give --last.")
    gate, _ = read_gate(None, None, fail_on_flaky, flaky_sources)
    store = Store(store_path)
    result = stability(store, [*names, *datasets], last, gate)
    figures = figures_of(result)
    report = stability_report(result, run_options.history_in(store), verbose)
    output.show(report)
    if any(source in gate.flaky_sources for source in figures.flips):
        sys.exit(Exit.GATE_FAILED)
    errored = any(case.having(Status.ERROR) for case in result.cases)
    sys.exit(Exit.NOT_MEASURED if errored or not figures.repeated else Exit.DONE)
