"""Keeps Python code from writing to some paths, and notes which of them it reads.

It catches mistakes and is no sandbox: native code and other programs raise no audit event.
"""

import errno
import os
import re
import sys
from typing import Any

from msgspec import Struct

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each event, the positions of each path that it changes, and of that path's `dir_fd`.
_CHANGING: dict[str, tuple[tuple[int, int | None], ...]] = {
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), ((0, 1),)),
    **dict.fromkeys(("os.rename", "os.link"), ((0, 2), (1, 3))),
    **dict.fromkeys(("os.mkdir", "os.chmod"), ((0, 2),)),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
}
_CHANGING_THE_TARGET = ("os.chmod", "os.truncate")


class Guarded(Struct, frozen=True):
    paths: list[str] = []
    """Files and folders, without links."""
    exempt: str = "(?!)"
    """A pattern for the whole paths below them that are not guarded."""


class Trespasses(Struct):
    read: set[str] = set()
    refused: set[str] = set()


def guard(guarded: Guarded) -> Trespasses:
    """For the rest of this process's life. The result fills as the process goes on."""
    found = Trespasses()
    starts = tuple(path.rstrip("/") + "/" for path in guarded.paths)
    exempt = re.compile(guarded.exempt)

    def look(path: Any, *, writes: bool, follow: bool = True) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        folder, name = (os.fsdecode(path), "") if follow else os.path.split(os.fsdecode(path))
        real = f"{os.path.realpath(folder).rstrip('/')}/{name}".rstrip("/")
        if not f"{real}/".startswith(starts) or exempt.fullmatch(real):
            return
        if "/__pycache__/" not in f"{real}/":  # Python does without, and says nothing
            (found.refused if writes else found.read).add(real)
        if writes:
            raise PermissionError(errno.EACCES, "a rehearsal may not write to a live file", real)

    def watch(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            look(args[0], writes=bool(args[2] & _WRITING))
        elif event == "sqlite3.connect":
            look(args[0], writes=False)
        elif event != "os.mkdir" or not os.path.lexists(args[0]):  # as with `exist_ok`
            for path, folder in _CHANGING.get(event, ()):
                if folder is None or args[folder] in (None, -1):
                    look(args[path], writes=True, follow=event in _CHANGING_THE_TARGET)

    if starts:
        sys.addaudithook(watch)
    return found
