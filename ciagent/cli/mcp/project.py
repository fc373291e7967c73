"""Keeping the paths of a call, and those of its spec, inside the project."""

import glob
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.yaml import read_yaml
from ciagent.core.spec.load import DEFAULT_NAMES
from ciagent.core.spec.named_files import named_files
from ciagent.mine.kb.read import usual_kb

_URL = re.compile(r"\w+://|\w+::")
_MAX_ENTRIES = 200_000


class McpProject:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def confine(self, written: str, folder: Path | None = None) -> None:
        """Raises if the path leaves the project. Follows symbolic links, also in folders."""
        if written == "-" or _URL.search(written):
            raise self._outside(written)
        try:
            start = (folder or self.root) / Path(written).expanduser()
            self._hold(start, written)
            matches = glob.iglob(str(start), recursive=True)  # noqa: PTH207
            seen: set[Path] = set()
            for path in (start, *map(Path, islice(matches, _MAX_ENTRIES))):
                self._hold_tree(path, seen)
        except (OSError, ValueError, RuntimeError) as error:
            raise CiagentError(f"the path {written!r} cannot be used: {error}") from None

    def confine_spec(self, written: str | None) -> None:
        for spec in (
            self.root / Path(n).expanduser() for n in ([written] if written else DEFAULT_NAMES)
        ):
            self._hold(spec, spec.name)
            named = ["golden", "worlds", *filter(None, [usual_kb(spec.parent)])]
            with suppress(CiagentError):  # the command explains a bad spec better
                named += named_files(read_yaml(spec).data, also=("kb", "baseline_dir"))
            for path in named:
                self.confine(str(path), spec.parent)

    def _hold_tree(self, start: Path, seen: set[Path]) -> None:
        self._hold(start, os.path.relpath(start, self.root))
        if start.is_dir() and start.resolve() not in seen:
            seen.add(start.resolve())
            for path in start.iterdir():
                if not path.name.startswith(".") and (path.is_symlink() or path.is_dir()):
                    self._hold_tree(path, seen)

    def _hold(self, path: Path, shown: str) -> None:
        if not path.resolve().is_relative_to(self.root):
            raise self._outside(shown)

    def _outside(self, shown: str) -> CiagentError:
        return CiagentError(
            f"{shown!r} leads outside the project",
            hint="Copy the file in, or use the command line.",
        )
