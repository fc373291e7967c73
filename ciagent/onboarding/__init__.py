"""Setting a project up: `init`, `bootstrap` and `doctor`."""

from pathlib import Path

from ciagent.specfile.load import DEFAULT_NAMES


def usual_spec_path() -> Path:
    """The working folder's spec, or where a new one belongs."""
    return next(filter(Path.exists, map(Path, DEFAULT_NAMES)), Path(DEFAULT_NAMES[0]))
