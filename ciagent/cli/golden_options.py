"""What the commands that read and write goldens share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from ciagent.cli.shared import FOLDER, Exit

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile
    from ciagent.workflows.regressions.golden_writer import GoldenBatch

folder_option = click.option(
    "--baseline-dir", type=FOLDER, help="The goldens' folder.  [default: the spec's, else ./golden]"
)
agent_option = click.option(
    "--agent", "-a", metavar="NAME", help="The agent's name.  [default: the spec's]"
)
force_option = click.option(
    "--force-save", "force", is_flag=True, help="Keep an answer even if it fails its checks."
)
redact_option = click.option(
    "--no-redact", is_flag=True, help="Leave keys, emails, phones and card numbers in the files."
)


def folder_of(baseline_dir: Path | None, spec_file: "SpecFile | None") -> Path:
    if baseline_dir:
        return baseline_dir
    return spec_file.resolve(spec_file.spec.baseline_dir) if spec_file else Path("golden")


def exit_for(batch: "GoldenBatch") -> NoReturn:
    if batch.having("refused"):
        sys.exit(Exit.GATE_FAILED)
    sys.exit(Exit.NOT_MEASURED if batch.having("error") else Exit.DONE)
