"""Finds the Python that runs the user's agent, without running it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_USUAL_VENVS = (".venv", "venv")
# `uv tool install` and pipx each leave one of these files in the environment that they create.
_TOOL_INSTALL_FILES = ("uv-receipt.toml", "pipx_metadata.json")
_DEFAULT_VERSION = "3.12"


def project_python(folder: Path, root: Path) -> str | None:
    """The value of `python` for a spec in `folder`, which must also hold on another machine.

    It is a relative path if there is a virtual environment in `folder`, or above it up to `root`.
    For an environment elsewhere it is a name, to be found on PATH. It is None if the agent seems
    to be installed together with ciagent.
    """
    if os.name != "posix":
        return None
    if venv := next(_venvs(folder, root), None):
        return Path(os.path.relpath(venv, folder.absolute()), "bin", "python").as_posix()
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    is_tool_install = any(Path(sys.prefix, name).exists() for name in _TOOL_INSTALL_FILES)
    return "python3" if is_tool_install or (active and _is_active(Path(active))) else None


def _is_active(environment: Path) -> bool:
    """Conda activates its base environment in every shell, so that one says nothing of an agent."""
    is_base = (environment / "condabin").is_dir()
    return not is_base and environment.resolve() != Path(sys.prefix).resolve()


def _venvs(folder: Path, root: Path) -> Iterator[Path]:
    """The nearest come first. In one folder, the active one comes first, then the usual names."""
    active = Path(os.environ.get("VIRTUAL_ENV") or "/").resolve()
    for parent in _up_to(folder, root):
        found = [file.parent for file in parent.glob("*/pyvenv.cfg")]
        found.sort(key=lambda venv: (venv.resolve() != active, venv.name not in _USUAL_VENVS, venv))
        yield from found


def _up_to(folder: Path, root: Path) -> list[Path]:
    folder, root = folder.resolve(), root.resolve()
    return [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]


def venv_of(python: str | None) -> Path | None:
    """The virtual environment that a spec's `python` names by a relative path, if it names one."""
    path = Path(python or "")
    is_relative = not path.is_absolute() and not str(path).startswith("~")
    return path.parents[1] if is_relative and path.parts[-2:-1] == ("bin",) else None


def python_version(venv: Path | None, root: Path) -> str:
    """The agent's minor version of Python, such as 3.12, for the workflow to install."""
    environment = venv or Path(os.environ.get("VIRTUAL_ENV") or ".venv")
    files = [environment / "pyvenv.cfg", *(p / ".python-version" for p in _up_to(Path(), root))]
    for file in files:
        with suppress(OSError):
            pattern = rb"(?m)^(?:version(?:_info)? *= *)?(3\.\d+)"
            if found := re.search(pattern, file.read_bytes()):
                return found[1].decode()
    return _DEFAULT_VERSION
