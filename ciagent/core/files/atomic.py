"""Writing a file so that it is either the old one or the new one, never half of each."""

import os
import shutil
from pathlib import Path

from ciagent.core.errors import system_error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path`, keeping its permissions and any link that points to it."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device must not be replaced
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise system_error(error, "written", path) from None


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
