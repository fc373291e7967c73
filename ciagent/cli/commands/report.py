from pathlib import Path
from typing import TYPE_CHECKING

import click

from ciagent.cli import run_options, shared
from ciagent.cli.output import Output, output_options

if TYPE_CHECKING:
    from ciagent.store import Store


@click.command("report")
@click.argument("name", default="latest", metavar="[RUN]")
@run_options.verbose_option
@shared.store_option
@output_options(*run_options.FORMATS, default="html")
def command(*, name: str, verbose: bool, store_path: Path | None, output: Output) -> None:
    """Show a stored run or audit again, by default as one self-contained page. Nothing is run.

    RUN is the id of a run or an audit, the start of one, or an imported dataset's name. The
    default is the latest run, or the latest audit if there is no run. `audit` names the latest
    audit, and `audits` lists them all. Exits 0 whatever the verdict was.

    \b
    Examples:
      ciagent report --open
      ciagent report audits
      ciagent report 20260105-0930 --format junit -o results.xml
    """
    from ciagent.report.run.reports import stored_report
    from ciagent.store import Store
    from ciagent.workflows.stored_runs import audit_named, load_stored_run

    store = Store(store_path)
    if name == "audits":
        _list_audits(store, output)
        return
    if audit := audit_named(store, name):
        from ciagent.report.audit.formats import audit_report

        report = audit_report(audit, is_gate=False)
    else:
        report = stored_report(load_stored_run(store, name), run_options.history_in(store), verbose)
    output.show(report)


def _list_audits(store: "Store", output: Output) -> None:
    from ciagent.audit.history import list_audits
    from ciagent.report.past_audits import render_past_audits

    listing = Output("json" if output.format == "json" else "console", output.path)
    listing.emit(list_audits(store), render_past_audits)
