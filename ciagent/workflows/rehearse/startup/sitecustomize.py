"""Python runs this file at start-up in every process of a rehearsed agent's server.

It does for a server what `agents.child_host` does for a function: it imports live code from the
copy, and guards the live files. ciagent may not be installed there, so it loads modules by path.
"""

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

SETTINGS_VARIABLE = "CIAGENT_REHEARSAL"
_AGENTS_PACKAGE = Path(__file__).parents[3] / "agents"


def _run(spec: ModuleSpec) -> Any:
    module = module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    assert spec.loader
    spec.loader.exec_module(module)
    return module


def _load(name: str) -> Any:
    spec = spec_from_file_location(f"_ciagent_{name}", _AGENTS_PACKAGE / f"{name}.py")
    assert spec
    return _run(spec)


def _protect_live_files(settings: Any) -> None:
    def report(path: str, writes: bool) -> None:
        with Path(settings["log"]).open("a", encoding="utf-8") as log:
            log.write(json.dumps([path, writes]) + "\n")

    _load("child_imports").import_from_copies(settings["copies"])
    child_guard = _load("child_guard")
    child_guard.guard(child_guard.Guarded(**settings["guarded"]), report)


if __name__ == "sitecustomize":
    if SETTINGS_VARIABLE in os.environ and sys.version_info.minor >= 10:
        _protect_live_files(json.loads(os.environ[SETTINGS_VARIABLE]))
    # This file hides any other `sitecustomize`, such as OpenTelemetry's, so that one is run too.
    _others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    if _hidden := PathFinder.find_spec(__name__, _others):
        _run(_hidden)
