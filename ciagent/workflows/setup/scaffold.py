"""Writes new files into a project, and keeps the files that it already has."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from ciagent.core.errors import system_error
from ciagent.core.files.atomic import write_atomically


@dataclass(frozen=True)
class NewFile:
    path: Path
    content: bytes
    purpose: str = ""
    executable: bool = False


@dataclass(frozen=True)
class FileOutcome:
    path: Path
    result: Literal["written", "replaced", "kept"]
    purpose: str
    backup: Path | None = None


@dataclass
class Scaffold:
    files: list[FileOutcome]
    notes: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def write_files(files: Iterable[NewFile], *, force: bool) -> Scaffold:
    """With `force`, an existing file is replaced after a backup of it has been made."""
    scaffold = Scaffold([_write(file, force) for file in files])
    if not force and any(file.result == "kept" for file in scaffold.files):
        scaffold.notes.append("Existing files were kept. --force replaces them, with a backup.")
    return scaffold


def _write(file: NewFile, force: bool) -> FileOutcome:
    path, backup = file.path, None
    try:
        if path.exists() or path.is_symlink():
            if not force or path.is_symlink() or path.read_bytes() == file.content:
                return FileOutcome(path, "kept", "")  # the user's own file may do something else
            names = (path.with_name(f"{path.name}.bak{number or ''}") for number in count())
            backup = next(name for name in names if not (name.exists() or name.is_symlink()))
            shutil.copy2(path, backup)
        write_atomically(path, file.content)
        if file.executable:
            path.chmod(path.stat().st_mode | 0o111)
    except OSError as error:
        raise system_error(error, "written", path) from None
    return FileOutcome(path, "replaced" if backup else "written", file.purpose, backup)
