"""Putting new files into a project, and leaving those that it has."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically


@dataclass(frozen=True)
class NewFile:
    path: Path
    content: bytes
    purpose: str = ""
    executable: bool = False


@dataclass(frozen=True)
class Placed:
    path: Path
    result: Literal["written", "replaced", "kept"]
    purpose: str
    backup: Path | None = None


@dataclass
class Scaffold:
    files: list[Placed]
    notes: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def place(files: Iterable[NewFile], *, force: bool) -> list[Placed]:
    """With `force`, a file that is in the way is first copied to a name of its own."""
    return [_place(file, force) for file in files]


def _place(file: NewFile, force: bool) -> Placed:
    path, backup = file.path, None
    try:
        if path.exists() or path.is_symlink():
            if not force or path.is_symlink() or path.read_bytes() == file.content:
                return Placed(path, "kept", "")  # what it does is no longer known
            names = (path.with_name(f"{path.name}.bak{number or ''}") for number in count())
            backup = next(name for name in names if not (name.exists() or name.is_symlink()))
            shutil.copy2(path, backup)
        write_atomically(path, file.content)
        if file.executable:
            path.chmod(path.stat().st_mode | 0o111)
    except OSError as error:
        cause = f"cannot be written: {(error.strerror or str(error)).lower()}"
        raise CiagentError(cause, file=path, hint="Check it and its permissions.") from None
    return Placed(path, "replaced" if backup else "written", file.purpose, backup)
