"""Writing a file so that it is either the old one or the new one, never half of each."""

import os
import shutil
from pathlib import Path

from ciagent.core.errors import CiagentError


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path`, keeping its permissions and any link that points to it."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device must not be replaced
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise CiagentError(
            f"cannot be written: {(error.strerror or str(error)).lower()}",
            file=path,
            hint="Check the folder and its permissions.",
        ) from None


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
