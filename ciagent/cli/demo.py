import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

import click

from ciagent.cli.shared import Exit
from ciagent.demo import PROVENANCE, STEPS, copy_shop
from ciagent.report.terminal import make_console, printable


@click.command("demo")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Work in this folder and keep it.  [default: a temporary one]",
)
@click.pass_context
def command(ctx: click.Context, folder: Path | None) -> None:
    """Run import, mine-checks and judge-audit on a bundled support shop.

    It needs no key, no network and no configuration.
    """
    console = make_console()
    with nullcontext(folder) if folder else tempfile.TemporaryDirectory() as place:
        copy_shop(Path(place))
        console.print(PROVENANCE)
        with chdir(place), _default_store():
            for number, step in enumerate(STEPS, 1):
                console.print(f"\n{number}. {step.purpose}", style="dim")
                console.print(f"$ ciagent {shlex.join(step.arguments)}\n", style="bold cyan")
                code = _run(ctx, step.arguments)
                # A judge that fails its audit is the demo's finding, not the demo's failure.
                if code not in (Exit.DONE, Exit.GATE_FAILED):
                    sys.exit(code)
    if folder:
        console.print(f"\nThe files and the store are in {printable(str(folder))}.", style="dim")
    else:
        console.print("\nTo keep the files and try more: ciagent demo --dir shop", style="dim")


def _run(ctx: click.Context, arguments: tuple[str, ...]) -> int:
    try:
        ctx.find_root().command.main(list(arguments), prog_name="ciagent")
    except SystemExit as ended:
        return int(ended.code or 0)


@contextmanager
def _default_store() -> Iterator[None]:
    """The demo's data must never land in the user's own store."""
    own = os.environ.pop("CIAGENT_STORE", None)
    try:
        yield
    finally:
        if own is not None:
            os.environ["CIAGENT_STORE"] = own
