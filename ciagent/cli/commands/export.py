import os
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.core.files.remote import is_url


@click.command("export")
@click.argument("folder", metavar="DIR")
@click.option(
    "--format",
    type=click.Choice(["parquet"]),
    default="parquet",
    show_default=True,
    expose_value=False,
    help="The format of the files.",
)
@click.option("--force", is_flag=True, help="Replace an export that holds what this store lacks.")
@shared.store_option
def command(folder: str, force: bool, store_path: Path | None) -> None:
    """Write the whole store to DIR, a folder or a URL such as s3://bucket/evals.

    Each table becomes DIR/TABLE/date=YYYY-MM-DD/*.parquet, which DuckDB, pandas and Spark read.
    The text is as it was stored: nothing is redacted.

    \b
    Examples:
      ciagent export --format parquet shard-1
      ciagent import shard-1 shard-2
      ciagent judge-audit --offline --store shard-1
    """
    from ciagent.report.exported import render_export
    from ciagent.report.terminal import make_console
    from ciagent.store import Store
    from ciagent.store.export import export_store

    if not folder:  # an unset shell variable must not mean the working folder
        raise click.UsageError("DIR is empty. Name a folder.")
    place = folder if is_url(folder) else os.fspath(Path(folder).expanduser())
    render_export(export_store(Store(store_path), place, force=force), make_console())
