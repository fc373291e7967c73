import sys
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import Exit
from ciagent.cli.usercode import user_code


@click.command("doctor")
@shared.config_option
@shared.store_option
@output_options()
def command(*, spec_path: Path | None, store_path: Path | None, output: Output) -> None:
    """Check the spec, the adapter, keys, extras and the store, and name each fix.

    It imports your adapter, and calls neither it nor a model. Exits 2 if it finds a problem.
    """
    from ciagent.core.outcome import Status
    from ciagent.report.setup import render_checkup
    from ciagent.store import Store
    from ciagent.workflows.setup.doctor import examine

    with user_code():
        checkup = examine(spec_path, Store(store_path))
    output.emit(checkup, render_checkup)
    sys.exit(Exit.NOT_MEASURED if checkup.status is Status.ERROR else Exit.DONE)
