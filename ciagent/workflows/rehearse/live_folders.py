"""Lists, checksums and copies the live folders, and never writes to them.

In this package, a file's `place` is its path inside a copy, with forward slashes.
"""

import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from threading import Event

from ciagent.agents.child_guard import Guarded
from ciagent.core.errors import CiagentError, did_you_mean, system_error
from ciagent.workflows.rehearse.profile import CopyEntry, ProfileFile

SNAPSHOT = "snapshot"
_TOOL_FOLDERS = (
    *(".git", ".hg", ".svn", ".venv", "venv", ".tox", "node_modules", ".DS_Store"),
    *(".ciagent", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

Digests = Mapping[str, str]
"""A hash or description of each live file, folder and link, by its place."""


def pattern_of(globs: Iterable[str], *, anywhere: bool = True) -> str:
    """A regular expression for these paths and all below them. As in a .gitignore, a name without
    a slash matches at any depth, unless `anywhere` is false."""

    def translated(glob: str) -> str:
        path = glob.replace("\\", "/").rstrip("/")
        pieces = re.split(r"(\*\*/|\*\*|\*|\?)", path.removeprefix("./").lstrip("/"))
        depth = _WILDCARDS["**/"] if anywhere and "/" not in path else ""
        return depth + "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)

    return f"(?s:(?:{'|'.join(map(translated, globs)) or '(?!)'})(?:/.*)?)"


@dataclass
class FileTree:
    """The files, folders and links of a copy, by their places."""

    files: dict[str, Path] = field(default_factory=dict)
    """For each file, the path that its content is read from."""
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """Each link's target. A link to something outside is listed as a file or a folder."""
    left_out: list[str] = field(default_factory=list)
    """Sockets, pipes and broken links, which are not copied."""
    sources: dict[Path, str] = field(default_factory=dict)
    """The live files and folders that are copied, with their places."""

    def place_of(self, path: Path) -> str | None:
        """The place of a live path, whose links must be resolved already."""
        for source in (path, *path.parents):
            if source in self.sources:
                return str(PurePosixPath(self.sources[source], path.relative_to(source)))
        return None

    def without_links(self, place: str) -> str:
        path = PurePosixPath()
        for part in PurePosixPath(place).parts:
            path = PurePosixPath(self.links.get(str(path / part), path / part))
        return str(path)

    def copy_to(self, root: Path, stop: Event | None = None) -> None:
        """Makes real copies, not hard links. Modification times are kept for the agent's caches."""
        root.mkdir(parents=True, exist_ok=True)
        for place in self.folders:
            (root / place).mkdir(parents=True, exist_ok=True)
        for place, content in self.files.items():
            if stop and stop.is_set():
                return
            (root / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(content, root / place)
        for place, target in self.links.items():
            (root / place).symlink_to(os.path.relpath(root / target, (root / place).parent))


class LiveFolders:
    def __init__(self, profile_file: ProfileFile, ours: Sequence[Path] = ()) -> None:
        """`ours` are paths that a rehearsal itself reads or writes, which are left out."""
        self._profile_file = profile_file
        self._ignored = pattern_of([*_TOOL_FOLDERS, "__pycache__", *profile_file.profile.ignore])
        # The agents must not see what is expected of them.
        self._ours = {p.resolve() for p in (*ours, profile_file.path, profile_file.scenarios)}
        self._ours_with_endings = {path for path in self._ours if path.suffix}
        self._sources: dict[Path, str] = {}
        for position, entry in enumerate(profile_file.profile.copied):
            try:
                self._add_source(entry)
            except CiagentError as error:
                raise profile_file.error_at(error, "copy", position) from None

    def _add_source(self, entry: CopyEntry) -> None:
        root = self._profile_file.root
        path = Path(os.path.normpath(root / Path(entry.path).expanduser()))
        if not path.exists():
            beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            hint = did_you_mean(path.name, beside) or f"Paths start from {root}."
            raise CiagentError(f"there is no {entry.path!r} to copy", hint=hint)
        place = os.path.normpath(entry.to or os.path.relpath(path, root))
        if PurePosixPath(place).parts[:1] in (("..",), ("/",), ("//",)):
            raise CiagentError(
                f"{entry.to or entry.path!r} would lie outside the copy",
                hint="Set `root` to a folder that holds it, or write {path: ..., to: NAME}.",
            )
        for source, taken in self._sources.items():
            pairs = ((Path(place), Path(taken)), (Path(taken), Path(place)))
            if source == path.resolve() or any(a.is_relative_to(b) for a, b in pairs):
                raise CiagentError(f"{place!r} overlaps {taken!r}", hint="Copy it once.")
        self._sources[path.resolve()] = place

    def scan(self) -> FileTree:
        tree = FileTree(sources=dict(self._sources))
        waiting = [*self._sources.items()]
        while waiting:
            path, place = waiting.pop()
            try:
                waiting += self._visit(tree, path, place)
            except FileNotFoundError:
                tree.left_out.append(place)
            except OSError as error:
                raise system_error(error, "read", path) from None
        tree.files = dict(sorted(tree.files.items()))
        return tree

    def _visit(self, tree: FileTree, path: Path, place: str) -> list[tuple[Path, str]]:
        if self._is_left_out(path, place):
            return []
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return self._follow(tree, path, place)
        if stat.S_ISDIR(mode):
            tree.folders.append(place)
            return [(p, str(PurePosixPath(place, p.name))) for p in sorted(path.iterdir())]
        if stat.S_ISREG(mode):
            tree.files[place] = path
        else:
            tree.left_out.append(place)
        return []

    def _follow(self, tree: FileTree, link: Path, place: str) -> list[tuple[Path, str]]:
        target = Path(os.path.realpath(link))
        if not target.exists():
            tree.left_out.append(place)
        elif (inside := tree.place_of(target)) is not None:
            tree.links[place] = inside
        elif link.is_relative_to(target):
            raise CiagentError(
                f"the link leads to {target}, which holds the link itself",
                file=link,
                hint="List it under `ignore` in the profile.",
            )
        else:
            tree.sources[target] = place
            return [(target, place)]
        return []

    def _is_left_out(self, path: Path, place: str) -> bool:
        return self._is_ours(path) or re.fullmatch(self._ignored, place) is not None

    def _is_ours(self, path: Path) -> bool:
        """This includes the store's working files, which add a suffix to its name."""
        return path in self._ours or path.with_suffix("") in self._ours_with_endings

    def guarded(self, tree: FileTree) -> Guarded:
        """The paths that an agent may not write to: the sources, and all of `root`."""
        root = self._profile_file.root
        sources = {root: "."} | tree.sources
        system = (Path(path).resolve() for path in (sys.prefix, tempfile.gettempdir(), "/dev"))
        free = [*self._ours, *(path for path in system if not root.is_relative_to(path))]
        exempt = [f"{re.escape(str(path))}(?:/.*)?" for path in free]
        for source, place in sources.items():
            # An `ignore` pattern matches places, so it may begin with this source's place.
            globs = [g.removeprefix(f"{place}/") for g in self._profile_file.profile.ignore]
            exempt.append(f"{re.escape(str(source))}/{pattern_of([*_TOOL_FOLDERS, *globs])}")
        return Guarded([*map(str, sources)], "|".join(exempt))


def take_snapshot(tree: FileTree, workspace: Path) -> FileTree:
    """Copies the tree into the workspace. Every attempt's copy is made from this snapshot."""
    folder = workspace / SNAPSHOT
    try:
        tree.copy_to(folder)
    except OSError as error:
        raise CiagentError(
            f"cannot be copied: {(error.strerror or str(error)).lower()}",
            file=error.filename,
            hint="List it under `ignore` in the profile, or set TMPDIR to a folder with room.",
        ) from None
    files = {place: folder / place for place in tree.files}
    return FileTree(files, tree.folders, tree.links, tree.left_out, tree.sources)


def digests_of(tree: FileTree) -> Digests:
    digests = dict.fromkeys(tree.folders, "folder")
    digests |= {place: f"link to {target}" for place, target in tree.links.items()}
    for place, path in tree.files.items():
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                digests[place] = f"{digest} {stat.S_IMODE(os.fstat(file.fileno()).st_mode):o}"
        except OSError:
            digests[place] = "unreadable"
    return digests


def checksum_of(digests: Digests) -> str:
    """The SHA-256 of every name, content and permission."""
    return hashlib.sha256(ascii(sorted(digests.items())).encode()).hexdigest()


def differences(before: Digests, after: Digests) -> list[str]:
    return sorted(place for place in {*before, *after} if before.get(place) != after.get(place))
