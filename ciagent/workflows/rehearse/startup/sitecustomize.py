"""Python runs this file at start-up in every process of a rehearsed agent.

Its folder is on the agent's PYTHONPATH. It uses only the standard library, because ciagent may not
be installed there. It makes imports of live code load the copy's files: an editable install points
at the live folder, where the agent would not see a scenario's changes.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

SETTINGS_VARIABLE = "CIAGENT_REHEARSAL"


class CopyFinder:
    """Asks the other finders for a module, and swaps a live file for the same file in the copy."""

    def __init__(self, copies: dict[str, str]) -> None:
        self._copies = {Path(live): Path(copy) for live, copy in copies.items()}

    def _in_copy(self, path: str) -> str:
        real = Path(os.path.realpath(path))
        for live in (real, *real.parents):
            if live in self._copies:
                moved = self._copies[live] / real.relative_to(live)
                return str(moved) if moved.exists() else path
        return path

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if not (spec and spec.has_location and spec.origin):
            return spec
        if (origin := self._in_copy(spec.origin)) == spec.origin:
            return spec
        folders = spec.submodule_search_locations
        folders = folders and [self._in_copy(folder) for folder in folders]
        return spec_from_file_location(name, origin, submodule_search_locations=folders)


class _LoggedPaths(set):  # type: ignore[type-arg]
    """A set that appends each new path to a file, which ciagent reads after the attempt."""

    def __init__(self, log: str, kind: str) -> None:
        self._log, self._kind = Path(log), kind

    def add(self, path: str) -> None:
        if path not in self:
            super().add(path)
            with self._log.open("a", encoding="utf-8") as file:
                file.write(json.dumps([self._kind, path]) + "\n")


def _guard_live_files(settings: dict[str, Any]) -> None:
    module = runpy.run_path(settings["module"])
    accesses = module["guard"](settings["paths"], settings["exempt"])
    for kind in ("read", "refused"):
        setattr(accesses, kind, _LoggedPaths(settings["log"], kind))


def _run_hidden_sitecustomize() -> None:
    """Runs the `sitecustomize` that this file hides, such as OpenTelemetry's."""
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    if (spec := PathFinder.find_spec(__name__, others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _start() -> None:
    settings = json.loads(os.environ.get(SETTINGS_VARIABLE) or "{}")
    sys.meta_path.insert(0, CopyFinder(settings.get("copies", {})))
    if "guard" in settings and sys.version_info[:2] >= (3, 10):
        _guard_live_files(settings["guard"])
    _run_hidden_sitecustomize()


if __name__ == "sitecustomize":
    _start()
