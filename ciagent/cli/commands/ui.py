import getpass
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from ciagent.cli import shared
from ciagent.cli.output import open_in_browser
from ciagent.core.errors import CiagentError
from ciagent.core.install import install_hint


@click.command("ui")
@click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=8080,
    show_default=True,
    help="On 127.0.0.1. 0 takes any that is free.",
)
@click.option(
    "--open/--no-open",
    "opening",
    default=None,
    help="Show it in the browser.  [default: from a terminal]",
)
@click.option("--rater", metavar="NAME", help="Whose labels these are.  [default: your login name]")
@click.option(
    "--kb",
    "kb_path",
    type=click.Path(exists=True, path_type=Path),
    help="The knowledge base to mine.  [default: the spec's `kb`, else kb/]",
)
@shared.config_option
@shared.store_option
def command(
    *,
    port: int,
    opening: bool | None,
    rater: str | None,
    kb_path: Path | None,
    spec_path: Path | None,
    store_path: Path | None,
) -> None:
    """Browse traces and runs, label answers, review checks and start simulations, in a browser.

    It prints its address, which holds a token that is new each time. Ctrl-C stops it.
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise CiagentError(
            "the UI needs Starlette and uvicorn", hint=install_hint("starlette", "uvicorn")
        )
    from ciagent.cli.ui.project import UiProject
    from ciagent.cli.ui.server import UiServer
    from ciagent.store import Store

    project = UiProject(Store(store_path), rater or _login_name(), spec_path, kb_path)
    project.spec_file()  # a faulty one is better reported here than on every page
    server = UiServer(project, port)
    click.echo(server.address)
    shared.warn(f"Serving {project.store}. Ctrl-C stops it.")
    if opening or (opening is None and shared.can_prompt() and sys.stdout.isatty()):
        open_in_browser(server.address)
    with suppress(KeyboardInterrupt):
        server.serve()


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have none
        return "ui"
