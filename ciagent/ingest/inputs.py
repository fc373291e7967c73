"""Finding the files to read, from the paths and URLs that a user names."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.exports import MANIFEST
from ciagent.core.files.remote import is_url, locate, reaching
from ciagent.core.files.text import unreadable
from ciagent.core.secrets import without_url_secrets

STANDARD_INPUT = "-"

_BLOCK_BYTES = 4 * 2**20  # the size that the JSON scanner takes, so blocks need no copying
_DATA_EXTENSIONS = {
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet", ".eval"),
    *(".pb", ".binpb", ".proto", ".protobuf", ".otlp", ".bin", ".gz", ".zst", ".zstd", ".zip"),
}


@dataclass(frozen=True, slots=True)
class SkippedInput:
    """A file in a folder or an archive that is not meant to hold records."""

    file: str
    reason: str


@dataclass(frozen=True, slots=True)
class ExportFolder:
    """A folder that `ciagent export` wrote. Its rows need no translation."""

    place: str


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str
    """The name that messages show."""
    path: str
    size: int | None = None
    """None for a pipe."""
    url: str | None = None
    """The URL that the user gave. `path` is on its file system."""

    @property
    def local_path(self) -> Path | None:
        return Path(self.path) if self.url is None and self.size is not None else None

    def blocks(
        self, advance: Callable[[int], None], start: int = 0, end: int | None = None
    ) -> Iterator[bytes]:
        with ExitStack() as stack, reaching(self.name):
            file = self._open(stack)
            if start:
                file.seek(start)
            while block := file.read(
                _BLOCK_BYTES if end is None else min(_BLOCK_BYTES, end - start)
            ):
                start += len(block)
                advance(len(block))
                yield block

    def _open(self, stack: ExitStack) -> IO[bytes]:
        if self.url:
            files = locate(self.url)[0]
            # A web server need not serve ranges, so its reply is read as it comes.
            settings = {"block_size": 0} if "http" in files.protocol else {}
            file: IO[bytes] = stack.enter_context(files.open(self.path, "rb", **settings))
            return file
        if self.path == STANDARD_INPUT:
            return sys.stdin.buffer
        return stack.enter_context(Path(self.path).open("rb"))


Input = InputFile | ExportFolder | SkippedInput | CiagentError


def skip_reason(path: PurePath) -> str | None:
    if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts if part != ".."):
        return "hidden"
    if _DATA_EXTENSIONS.isdisjoint(ending.lower() for ending in path.suffixes):
        return "not a data file"
    return None


def find_inputs(places: Sequence[Path | str]) -> Iterator[Input]:
    """Yields each file once. A file that is named directly is read whatever its extension."""
    seen: set[str] = set()
    for place in map(str, places):
        for found in _at_url(place) if is_url(place) else _at_path(place):
            if isinstance(found, InputFile | ExportFolder):
                path = found.path if isinstance(found, InputFile) else found.place
                real = path if is_url(place) else os.path.realpath(path)
                if real in seen:
                    continue
                seen.add(real)
            yield found


def _at_path(place: str) -> list[Input]:
    if place == STANDARD_INPUT:
        return [InputFile("stdin", place)]
    try:
        return _walk(Path(place)) if Path(place).is_dir() else [_local_file(Path(place))]
    except OSError as error:
        return [unreadable(_shown(Path(place)), error)]


def _local_file(path: Path) -> InputFile | CiagentError:
    try:
        status = path.stat()
    except OSError as error:
        return unreadable(_shown(path), error)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return InputFile(_shown(path), str(path.absolute()), size)


def _walk(folder: Path) -> list[Input]:
    found: list[Input] = []

    def refused(error: OSError) -> None:
        found.append(unreadable(error.filename, error))

    for parent, folders, names in os.walk(folder, onerror=refused):
        if MANIFEST in names:
            found.append(ExportFolder(parent))
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [path for name in folders if (path := Path(parent, name)).is_symlink()]
        found += [SkippedInput(_shown(link), "a link to a folder") for link in links]
        for path in (Path(parent, name) for name in sorted(names)):
            reason = skip_reason(PurePath(path.name))
            if not reason and path.exists() and not path.is_file():
                reason = "not a regular file"
            found.append(SkippedInput(_shown(path), reason) if reason else _local_file(path))
    return _or_no_data(found, str(folder))


def _at_url(url: str) -> list[Input]:
    try:
        files, root = locate(url)
        with reaching(url):
            # No shell expands a pattern in a URL. On the web, a URL is one file.
            if "*" in root and "http" not in files.protocol:
                matches = sorted(files.glob(root))
                found = [each for match in matches for each in _remote(url, files, match)]
                return found or [CiagentError("no file matches", file=without_url_secrets(url))]
            return _remote(url, files, root)
    except CiagentError as error:
        return [error]


def _remote(url: str, files: Any, root: str) -> list[Input]:
    def shown(path: str) -> str:
        return without_url_secrets(files.unstrip_protocol(path))

    if "http" in files.protocol:  # asking for the size would use up a single-use link
        return [InputFile(shown(root), root, None, url)]
    if (info := files.info(root))["type"] != "directory":
        return [InputFile(shown(root), root, info["size"], url)]
    listed = files.find(root, detail=True)
    exports = [path.removesuffix(MANIFEST) for path in listed if path.endswith(f"/{MANIFEST}")]
    # The URL as given may hold a host or a password that its file system's paths lack.
    before, _, after = url.rpartition(root) if root in url else (files.unstrip_protocol(""), "", "")
    rest = after if after.startswith(("::", "?")) else ""
    found: list[Input] = [ExportFolder(before + path[:-1] + rest) for path in sorted(exports)]
    # In the order of a walk: a folder's files, then its folders.
    for path in sorted(listed, key=lambda path: (path.split("/")[:-1], path)):
        if not path.endswith("/") and not path.startswith(tuple(exports)):
            reason = skip_reason(PurePosixPath(path.removeprefix(root)))
            size = listed[path]["size"]
            found.append(
                SkippedInput(shown(path), reason)
                if reason
                else InputFile(shown(path), path, size, url)
            )
    return _or_no_data(found, shown(root))


def _or_no_data(found: list[Input], folder: str) -> list[Input]:
    if all(isinstance(entry, SkippedInput) for entry in found):
        hint = "Name a file itself to read it whatever its extension."
        found.append(CiagentError("the folder holds no data files", file=folder, hint=hint))
    return found


def _shown(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def stem(name: str) -> str:
    """`results` for `out/results.csv.gz`."""
    return PurePath(re.sub(r"(?i)\.(gz|zstd?)$", "", name)).stem
