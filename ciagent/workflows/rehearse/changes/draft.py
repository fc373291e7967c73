"""The files of a copy after a scenario's changes. Only the changed files are stored."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.files.text import read_bytes
from ciagent.workflows.rehearse.live_folders import SNAPSHOT, FileTree, pattern_of


@dataclass(frozen=True)
class Patch:
    contents: dict[str, Path | None]
    """For each changed path, the file with its new content, or None if it is deleted."""

    def apply_to(self, copy: Path) -> None:
        for place, content in self.contents.items():
            path = copy / place
            # An agent that has warmed up may have put a link where a file or a folder was.
            if not path.parent.resolve().is_relative_to(copy):
                raise OSError(f"{place} now lies outside the copy")
            old = path.stat() if path.is_file() and not path.is_symlink() else None
            if content is None or not old or old.st_nlink > 1 or not os.access(path, os.W_OK):
                path.unlink(missing_ok=True)
            if content:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(content, path)
                if old:
                    path.chmod(old.st_mode)


class DraftCopy:
    def __init__(self, snapshot: FileTree, derived: list[str], folder: Path) -> None:
        """`folder` is the workspace, which holds the snapshot and takes the new contents."""
        self.tree = replace(snapshot, files=dict(snapshot.files))
        self.patch = Patch({})
        self._snapshot, self._folder = snapshot, folder
        self._derived = re.compile(pattern_of(derived))

    def snapshot_of(self, place: str) -> Path:
        return self._folder / SNAPSHOT / place

    def is_changed(self) -> bool:
        """Whether any file differs from the snapshot. One change may have undone another."""
        before = self._snapshot.files
        return any(
            (before[place].read_bytes() if place in before else None) != (new and new.read_bytes())
            for place, new in self.patch.contents.items()
        )

    def sources(self) -> list[str]:
        """All files except derived ones and `.env` files."""
        return [
            place
            for place in self.tree.files
            if not (self._derived.fullmatch(place) or PurePosixPath(place).name.startswith(".env"))
        ]

    def place(self, written: str) -> str:
        """Resolves the links in a path from a scenario. A path outside the copy is an error."""
        path = PurePosixPath(os.path.normpath(written.replace("\\", "/")))
        if path.is_absolute() or re.match(r"\.\.(/|$)|~/|[A-Za-z]:/", str(path)) or "\0" in written:
            raise CiagentError(
                f"{written!r} lies outside the copy",
                hint="Write a path relative to the profile's `root`.",
            )
        return self.tree.without_links(str(path))

    def matching(self, written: str) -> list[str]:
        """The files that a path, a folder or a pattern names."""
        place = self.place(written)
        if place in self.tree.files:
            return [place]
        pattern = re.compile(pattern_of(["**" if place == "." else place], anywhere=False))
        if places := [place for place in self.sources() if pattern.fullmatch(place)]:
            return places
        raise self.missing(written)

    def missing(self, written: str) -> CiagentError:
        if self.patch.contents.get(self.place(written), self) is None:
            return CiagentError(f"{written!r} is deleted by this scenario")
        same_name = (f"Did you mean {p!r}?" for p in self.tree.files if p.endswith(f"/{written}"))
        hint = next(same_name, None) or did_you_mean(written, self.tree.files)
        return CiagentError(
            f"there is no {written!r} in the copy", hint=hint or "See `copy` in the profile."
        )

    def read(self, place: str) -> bytes:
        try:
            return read_bytes(self.tree.files[place])
        except CiagentError as error:
            raise CiagentError(error.cause, file=place, hint=error.hint) from None

    def write(self, place: str, content: bytes) -> None:
        # The file keeps its name, which tells readers its format.
        path = Path(tempfile.mkdtemp(prefix="new-", dir=self._folder), PurePosixPath(place).name)
        path.write_bytes(content)
        self.tree.files[place] = self.patch.contents[place] = path

    def delete(self, place: str) -> None:
        del self.tree.files[place]
        links = (link for link, target in self.tree.links.items() if target == place)
        self.patch.contents.update(dict.fromkeys((place, *links)))
