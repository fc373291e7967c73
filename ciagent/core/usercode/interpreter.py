"""Finds and checks the Python that a spec or a rehearsal profile names as `python`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ciagent.core.errors import CiagentError

if TYPE_CHECKING:
    from ciagent.core.spec.load import SpecFile

VARIABLE = "CIAGENT_PYTHON"
MIN_VERSION = (3, 10)
_PRINT_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"
_START_TIMEOUT_S = 30
_HINT = "Set `python` to the agent's interpreter, such as .venv/bin/python."


def interpreter_of(spec_file: "SpecFile") -> Path | None:
    """`find_python` for a spec. An error has the spec's file and line."""
    try:
        return find_python(spec_file.spec.python, spec_file.path.parent)
    except CiagentError as error:
        raise spec_file.error_at(error, "python") from None


def find_python(written: str | None, folder: Path) -> Path | None:
    """The agent's interpreter: `written`, or else $CIAGENT_PYTHON. None if neither is set."""
    if written:
        return _checked(written, folder)
    if written := os.environ.get(VARIABLE):
        try:
            return _checked(written, Path())
        except CiagentError as error:
            hint = f"Correct {VARIABLE}, which names it, or set `python` in the spec."
            raise CiagentError(error.cause, hint=hint) from None
    return None


def _checked(written: str, folder: Path) -> Path:
    """`written` is a path from `folder`, a virtual environment, or a command on the PATH."""
    if os.name != "posix":
        raise CiagentError(
            "`python` works only on Linux and macOS",
            hint="Remove it and install ciagent beside the agent, or use WSL.",
        )
    # Links are not resolved, because a virtual environment's python is a link to the system's.
    path = (folder / Path(written).expanduser()).absolute()
    if (path / "bin/python").exists():
        path /= "bin/python"
    elif "/" not in written and not path.is_file():
        path = Path(shutil.which(written) or path).absolute()
    if not path.is_file():
        raise CiagentError(
            f"there is no Python at {path}",
            hint="Create the agent's environment first, or correct `python`.",
        )
    version = _version_of(path)
    if version < MIN_VERSION:
        raise CiagentError(
            "{} is Python {}.{}, and the agent needs {}.{} or later to run under ciagent".format(
                written, *version, *MIN_VERSION
            ),
            hint="Create the agent's environment with a newer Python.",
        )
    return path


def _version_of(python: Path) -> tuple[int, int]:
    command = [str(python), "-S", "-c", _PRINT_VERSION]
    try:
        printed = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, timeout=_START_TIMEOUT_S
        )
        major, minor = map(int, printed.split()[-1].split(b"."))
    except OSError as error:
        raise CiagentError(f"{python} cannot be run: {error.strerror}", hint=_HINT) from None
    except (subprocess.SubprocessError, ValueError, IndexError):
        raise CiagentError(f"{python} is not a working Python", hint=_HINT) from None
    return major, minor


def environment_for(python: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Puts another Python's folder first on the PATH, as activating its environment would."""
    if python == Path(sys.executable):
        return dict(environment)
    path = os.pathsep.join([str(python.parent), environment.get("PATH", os.defpath)])
    return {**environment, "PATH": path}
