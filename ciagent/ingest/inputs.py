"""From the paths that a user names to the files to read."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ciagent.errors import CiagentError
from ciagent.files.text import unreadable

STANDARD_INPUT = Path("-")

_DATA_ENDINGS = {
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet"),
    *(".pb", ".binpb", ".proto", ".protobuf", ".otlp", ".bin", ".gz", ".zst", ".zstd", ".zip"),
}


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file in a folder or an archive that is not meant to hold records."""

    file: str
    reason: str


def skip_reason(path: PurePath) -> str | None:
    if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts if part != ".."):
        return "hidden"
    if _DATA_ENDINGS.isdisjoint(ending.lower() for ending in path.suffixes):
        return "not a data file"
    return None


def find_files(paths: Sequence[Path]) -> Iterator[Path | Skipped | CiagentError]:
    """Each file once. One that is named is read whatever it is called."""
    seen: set[str] = set()
    for path in paths:
        for found in _walk(path) if path != STANDARD_INPUT and path.is_dir() else [path]:
            if not isinstance(found, Path):
                yield found
            elif (real := os.path.realpath(found)) not in seen:
                seen.add(real)
                yield found


def _walk(folder: Path) -> list[Path | Skipped | CiagentError]:
    found: list[Path | Skipped | CiagentError] = []

    def refused(error: OSError) -> None:
        found.append(unreadable(error.filename, error))

    for parent, folders, names in os.walk(folder, onerror=refused):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [path for name in folders if (path := Path(parent, name)).is_symlink()]
        found += [Skipped(display_name(link), "a link to a folder") for link in links]
        for path in (Path(parent, name) for name in sorted(names)):
            reason = skip_reason(PurePath(path.name))
            if not reason and path.exists() and not path.is_file():
                reason = "not a regular file"
            found.append(Skipped(display_name(path), reason) if reason else path)
    if all(isinstance(entry, Skipped) for entry in found):
        hint = "Name a file itself to read it whatever its ending."
        found.append(CiagentError("the folder holds no data files", file=folder, hint=hint))
    return found


def display_name(path: Path) -> str:
    return "stdin" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")


def stem(name: str) -> str:
    """`results` for `out/results.csv.gz`."""
    return PurePath(re.sub(r"(?i)\.(gz|zstd?)$", "", name)).stem
