from pathlib import Path

import click

from ciagent.cli import shared


@click.command("examples")
@click.argument("name", required=False)
@click.option("--list", "only_list", is_flag=True, help="List the examples, and copy none.")
@click.option("--force", is_flag=True, help="Replace files that exist, and keep a .bak of each.")
@shared.format_option()
@shared.output_option
def command(
    *, name: str | None, only_list: bool, force: bool, output_format: str, output: Path | None
) -> None:
    """List the example projects, or copy the one called NAME into a folder of that name.

    They come with ciagent, so nothing is downloaded.

    \b
    Examples:
      ciagent examples
      ciagent examples shop
    """
    from ciagent.report.setup import render_examples, render_scaffold
    from ciagent.workflows.setup.examples import copy_example, list_examples

    if name and not only_list:
        shared.emit(copy_example(name, force=force), render_scaffold, output_format, output)
    else:
        shared.emit(list_examples(), render_examples, output_format, output)
