import click

from ciagent.cli.output import Output, output_options


@click.command("examples")
@click.argument("name", required=False)
@click.option("--list", "only_list", is_flag=True, help="List the examples, and copy none.")
@click.option("--force", is_flag=True, help="Replace files that exist, and keep a .bak of each.")
@output_options()
def command(*, name: str | None, only_list: bool, force: bool, output: Output) -> None:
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
        output.emit(copy_example(name, force=force), render_scaffold)
    else:
        output.emit(list_examples(), render_examples)
