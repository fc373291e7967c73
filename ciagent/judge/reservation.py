"""Keeps two commands that run at the same time from paying for the same judge calls.

A command lists the calls that it needs in a file beside the store, and holds a lock while it works.
Another command that needs any of them waits for that lock, and then finds the verdicts stored. The
operating system releases the lock of a command that is killed.
"""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ciagent.core.errors import system_error
from ciagent.store import Store


@contextmanager
def reserved(store: Store, calls: Collection[str]) -> Iterator[None]:
    """Wait until no other command is making any of `calls`, and keep others from making them."""
    from filelock import FileLock

    folder = store.side_folder("calls")
    listing = folder / f"{os.urandom(8).hex()}.txt"
    own_lock = FileLock(listing.with_suffix(".lock"))
    try:
        try:
            own_lock.acquire()
            while True:
                with FileLock(folder / "folder.lock"):
                    if (other := _overlapping(folder, calls)) is None:
                        listing.write_text("\n".join(calls))
                        break
                print("Waiting for another command that asks the same judge.", file=sys.stderr)
                with FileLock(other.with_suffix(".lock")):
                    pass
                _remove(other)
        except OSError as error:
            raise system_error(error, "written", error.filename or listing) from None
        yield
    finally:
        own_lock.release()
        _remove(listing)


def _overlapping(folder: Path, calls: Collection[str]) -> Path | None:
    """Return the listing of a running command that needs any of `calls`."""
    from filelock import FileLock, Timeout

    for listing in folder.glob("*.txt"):
        try:
            with FileLock(listing.with_suffix(".lock"), blocking=False):
                pass
        except Timeout:
            with suppress(FileNotFoundError):  # that command has just finished
                if not set(listing.read_text().split()).isdisjoint(calls):
                    return listing
        else:
            _remove(listing)  # its command has finished or was killed
    return None


def _remove(listing: Path) -> None:
    for path in (listing, listing.with_suffix(".lock")):
        with suppress(OSError):  # Windows cannot delete a file that another command has open
            path.unlink()
