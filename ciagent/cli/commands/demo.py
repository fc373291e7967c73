import io
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from pathlib import Path

import click

from ciagent.cli.shared import FOLDER, Exit
from ciagent.workflows.setup.demo import PROVENANCE, STEPS, DemoStep, copy_shop

# The demo's data must never land in the user's own store, or in their CI's summary.
_KEPT_APART = dict.fromkeys(("CIAGENT_STORE", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"))


@click.command("demo")
@click.option(
    "--dir",
    "folder",
    type=FOLDER,
    help="Work in this folder and keep it.  [default: a temporary one]",
)
@click.pass_context
def command(ctx: click.Context, folder: Path | None) -> None:
    """Find wrong answers in a bundled shop's traces, audit its judge, and align it.

    It needs no key, no network and no configuration.
    """
    from ciagent.core.files.scratch import scratch_folder
    from ciagent.report.terminal import make_console, printable

    console = make_console()
    with nullcontext(folder) if folder else scratch_folder() as place:
        copy_shop(Path(place))
        console.print(PROVENANCE)
        terminal = {"COLUMNS": str(console.width)} | (
            {"FORCE_COLOR": "1"} if console.is_terminal else {}
        )
        with chdir(place), _environment(_KEPT_APART | terminal):
            for number, step in enumerate(STEPS, 1):
                console.print(f"\n{number}. {step.purpose}", style="dim")
                console.print(f"$ ciagent {shlex.join(step.arguments)}\n", style="bold cyan")
                code, printed = _run(ctx, step.arguments)
                # A judge that fails its audit is the demo's finding, not the demo's failure.
                if code not in (Exit.DONE, Exit.GATE_FAILED):
                    click.echo(printed)
                    sys.exit(code)
                click.echo(_shorten(printed, step))
    if folder:
        there = printable(shlex.quote(str(folder)))
        console.print(f"\nTo see all of it in a browser: cd {there} && ciagent ui", style="dim")
    else:
        console.print("\nTo keep the files and try more: ciagent demo --dir shop", style="dim")


def _run(ctx: click.Context, arguments: tuple[str, ...]) -> tuple[int, str]:
    """Returns a command's exit code and standard output."""
    with redirect_stdout(io.StringIO()) as printed:
        try:
            ctx.find_root().command.main(list(arguments), prog_name="ciagent")
        except SystemExit as ended:
            return int(ended.code or 0), printed.getvalue()


def _shorten(printed: str, step: DemoStep) -> str:
    paragraphs = printed.rstrip().split("\n\n")
    end = len(paragraphs) - step.with_summary
    if step.paragraphs < end:
        paragraphs[step.paragraphs : end] = ["[…]"]
    return "\n\n".join(paragraphs)


@contextmanager
def _environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)
