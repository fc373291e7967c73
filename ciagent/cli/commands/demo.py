import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

import click

from ciagent.cli.shared import Exit
from ciagent.workflows.setup.demo import PROVENANCE, STEPS, copy_shop

# The demo's data must never land in the user's own store, or in their CI's summary.
_KEPT_APART = dict.fromkeys(("CIAGENT_STORE", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"))


@click.command("demo")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Work in this folder and keep it.  [default: a temporary one]",
)
@click.pass_context
def command(ctx: click.Context, folder: Path | None) -> None:
    """Run import, mine-checks, judge-audit and a mock test on a bundled support shop.

    It needs no key, no network and no configuration.
    """
    from ciagent.core.files.scratch import scratch_folder
    from ciagent.report.terminal import make_console, printable

    console = make_console()
    with nullcontext(folder) if folder else scratch_folder() as place:
        copy_shop(Path(place))
        console.print(PROVENANCE)
        with chdir(place), _environment(_KEPT_APART):
            for number, step in enumerate(STEPS, 1):
                console.print(f"\n{number}. {step.purpose}", style="dim")
                settings = "".join(f"{name}={value} " for name, value in step.environment.items())
                console.print(
                    f"$ {settings}ciagent {shlex.join(step.arguments)}\n", style="bold cyan"
                )
                with _environment(step.environment):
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
