from pathlib import Path

import click

from ciagent.cli import run_options, shared


@click.command("report")
@click.argument("name", default="latest", metavar="[RUN]")
@run_options.verbose_option
@shared.store_option
@shared.format_option(*run_options.FORMATS, default="html")
@shared.output_option
def command(
    *, name: str, verbose: bool, store_path: Path | None, output_format: str, output: Path | None
) -> None:
    """Show a stored run again, by default as one self-contained page. Nothing is run.

    RUN is a run's id, the start of it, or an imported dataset's name; by default the latest.
    Exits 0 whatever the run's verdict was.

    \b
    Examples:
      ciagent report --open
      ciagent report 20260105-0930 --format junit -o results.xml
    """
    from ciagent.report.run.reports import stored_report
    from ciagent.store import Store
    from ciagent.workflows.stored_runs import load_stored_run

    store = Store(store_path)
    report = stored_report(load_stored_run(store, name), run_options.history_in(store), verbose)
    shared.show(report, output_format, output)
