"""The options, exit codes and prompts that commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.audit.options import AuditOptions
    from ciagent.judge.budget import CostEstimate

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT: dict[str, Any] = {"type": click.IntRange(min=1), "metavar": "N"}
_CONFIRM_ABOVE_USD = 1.0
_CONFIRM_ABOVE_CALLS = 1000


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    NOT_MEASURED = 2
    INTERRUPTED = 130


_F = TypeVar("_F", bound=Callable[..., Any])


def _open_store(ctx: click.Context, _: click.Parameter, value: str | None) -> Path | str | None:
    """Also stores the traces that an `import --listen` acknowledged before it was killed."""
    if not ctx.resilient_parsing:
        from ciagent.store import Store

        if any((store := Store(value)).side_files("listen", "*.complete")):
            from ciagent.ingest.listen import import_leftover_requests

            import_leftover_requests(store)
    # A Path would drop one of a URL's slashes, and a folder's last one. `Store` takes either.
    return Path(value) if value and "://" not in value and value[-1] != "/" else value


store_option = click.option(
    "--store",
    "store_path",
    type=click.Path(),
    callback=_open_store,
    help="The store. An exported folder or URL can be read too.  "
    "[default: $CIAGENT_STORE, else .ciagent/store.duckdb]",
)
config_option = click.option(
    "--config",
    "-c",
    "spec_path",
    type=FILE,
    help="The spec.  [default: ciagent_spec.yaml]",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


def processes_option(purpose: str) -> Callable[[_F], _F]:
    return click.option(
        "--workers",
        "-w",
        type=click.IntRange(1, 61),  # Windows allows no more
        metavar="N",
        help=f"{purpose}  [default: one for each core, up to 8]",
    )


def together(*options: Callable[[Any], Any]) -> Callable[[_F], _F]:
    """One decorator that adds several options, in this order."""

    def decorate(command: _F) -> _F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def can_prompt() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def warn(message: str) -> None:
    from ciagent.report.terminal import printable

    click.echo(printable(message), err=True)


def announce_calls(quote: "CostEstimate", *, confirm: bool) -> None:
    from ciagent.report.terminal import count

    if quote.cost_usd is None:
        cost, large = "price unknown", quote.calls > _CONFIRM_ABOVE_CALLS
    else:
        cost, large = f"about ${quote.cost_usd:.4f}", quote.cost_usd > _CONFIRM_ABOVE_USD
    warn(f"Asking {', '.join(quote.judges)}: {count(quote.calls, 'call')}, {cost}.")
    if large and confirm and can_prompt() and not click.confirm("Continue?", err=True):
        raise CiagentError("no call was made", hint="Make fewer calls with --sample or --repeats.")


@contextmanager
def watching_judge(
    options: "AuditOptions", title: str, *, confirm: bool
) -> Iterator["AuditOptions"]:
    """Gives options that announce each batch of judge calls, and then show its progress."""
    from ciagent.cli.usercode import user_code
    from ciagent.report.progress import progress

    bars = []
    with user_code(), ExitStack() as stack:

        def approve(estimate: "CostEstimate") -> None:
            announce_calls(estimate, confirm=confirm)
            bars.append(stack.enter_context(progress(title, "calls")))

        yield replace(options, approve=approve, progress=lambda done, total: bars[-1](done, total))


def split_commas(values: Iterable[str]) -> list[str]:
    """The values of a flag that takes a comma-separated list and may be repeated."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]
