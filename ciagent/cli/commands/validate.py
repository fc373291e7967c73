import sys
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.shared import Exit


@click.command("validate")
@click.argument("path", required=False, type=click.Path(dir_okay=False, path_type=Path))
@shared.config_option
@shared.format_option()
@shared.output_option
def command(
    *, path: Path | None, spec_path: Path | None, output_format: str, output: Path | None
) -> None:
    """Check a spec and the files that it names. None of your code runs, and nothing is called.

    Exits 2 if it is invalid.
    """
    from ciagent.core.spec.load import require_spec
    from ciagent.report.suite import render_validation
    from ciagent.run.suite.validate import validate

    found = validate(require_spec(path or spec_path))
    shared.emit(found, render_validation, output_format, output)
    sys.exit(Exit.DONE if found.valid else Exit.NOT_MEASURED)
