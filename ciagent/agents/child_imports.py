"""Makes a rehearsal import the copy of the user's code, even if the live code is installed."""

import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any


def import_from_copies(copies: Mapping[str, str]) -> None:
    """`copies` gives the place of the copy of each live file or folder.

    An editable install leads to the live code either by an entry in `sys.path` or by a finder of
    its own, so both are redirected.
    """
    finder = _CopyFinder({Path(live): Path(copy) for live, copy in copies.items()})
    for entry in sys.path[:]:
        if entry and (copy := finder.copy_of(entry)) and copy.exists():
            sys.path.insert(sys.path.index(entry), str(copy))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)


class _CopyFinder:
    def __init__(self, copies: Mapping[Path, Path]) -> None:
        self._copies = copies

    def copy_of(self, path: str) -> Path | None:
        live = Path(path).resolve()
        for source in (live, *live.parents):
            if source in self._copies:
                return self._copies[source] / live.relative_to(source)
        return None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = [
            f for f in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(f, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        copy = self.copy_of(spec.origin) if spec and spec.origin and spec.has_location else None
        return spec_from_file_location(name, copy) if copy and copy.is_file() else spec
