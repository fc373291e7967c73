import sys
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.output import Output, output_options
from ciagent.cli.shared import FILE, Exit


@click.command("validate")
@click.argument("path", required=False, type=FILE)
@shared.config_option
@output_options()
def command(*, path: Path | None, spec_path: Path | None, output: Output) -> None:
    """Check a spec and the files that it names. None of your code runs, and nothing is called.

    Exits 2 if it is invalid.
    """
    from ciagent.core.spec.load import require_spec
    from ciagent.report.suite import render_validation
    from ciagent.run.suite.validate import validate

    found = validate(require_spec(path or spec_path))
    output.emit(found, render_validation)
    sys.exit(Exit.DONE if found.valid else Exit.NOT_MEASURED)
