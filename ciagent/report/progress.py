"""Progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ciagent.core.progress import ShowProgress

_LOG_EVERY_S = 10.0


@contextmanager
def progress(title: str, unit: str) -> Iterator[ShowProgress]:
    """A bar on a terminal; elsewhere, such as a CI log, a line now and then."""
    if not sys.stderr.isatty():
        yield _log_lines(title, unit)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    with Progress(
        title,
        BarColumn(),
        "{task.fields[amount]}",
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(title, total=None, amount="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, amount=_amount(done, total, unit)
        )


def _log_lines(title: str, unit: str) -> ShowProgress:
    last_shown = time.monotonic()

    def show(done: int, total: int | None) -> None:
        nonlocal last_shown
        if time.monotonic() - last_shown >= _LOG_EVERY_S:
            last_shown = time.monotonic()
            print(f"{title}: {_amount(done, total, unit)}", file=sys.stderr)

    return show


def _amount(done: int, total: int | None, unit: str) -> str:
    return f"{done:,} {unit}" if total is None else f"{done:,} of {total:,} {unit}"
