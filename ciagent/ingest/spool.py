"""Keeps received requests on disk, translated and redacted, until they are in the store."""

import os
import shutil
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from ciagent.ingest.translate import Translation

_COMPLETE, _PARTIAL = ".complete", ".partial"


class RequestSpool:
    """A folder with one subfolder of Parquet parts for each request. One process uses it at a time.

    A subfolder gets its final name only after its files are on disk, so a crash leaves each
    request either whole or, if it was never acknowledged, absent.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        for unfinished in folder.glob(f"*{_PARTIAL}"):
            shutil.rmtree(unfinished)
        self._last_number = max((int(request.stem) for request in self.requests()), default=0)

    def add(self, translate: Callable[[int, Path], Translation]) -> Translation:
        """`translate` gets the request's number, and the folder in which to write its parts."""
        with self._lock:
            self._last_number = number = self._last_number + 1
        draft = self._folder / f"{number:09}{_PARTIAL}"
        draft.mkdir()
        try:
            translation = translate(number, draft)
            if translation.parts:
                for path in (*translation.parts.values(), draft):
                    _flush_to_disk(path)
                draft.rename(draft.with_suffix(_COMPLETE))
                _flush_to_disk(self._folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return translation

    def requests(self) -> list[Path]:
        """Returns the folders of the complete requests, oldest first."""
        return sorted(self._folder.glob(f"*{_COMPLETE}"))

    def remove(self, requests: Iterable[Path]) -> None:
        for request in requests:
            shutil.rmtree(request.rename(request.with_suffix(_PARTIAL)))


def parts_of(request: Path) -> dict[str, Path]:
    """Returns a request's Parquet files, by the table that they are for."""
    return {part.name.partition("-")[0]: part for part in request.glob("*.parquet")}


def _flush_to_disk(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
