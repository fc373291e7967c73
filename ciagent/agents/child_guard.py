"""Stops Python code from writing to the guarded paths, and reports which of them it reads.

It catches mistakes, but it is not a sandbox: native code and other programs raise no audit event.
"""

import errno
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import source_from_cache
from typing import Any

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


@dataclass(frozen=True)
class Guarded:
    paths: list[str] = field(default_factory=list)
    """Files and folders, with symbolic links resolved."""
    exempt: str = "(?!)"
    """A regular expression for the paths below them that are not guarded."""


def guard(guarded: Guarded, report: Callable[[str, bool], object]) -> None:
    """Guards the paths until the process ends. It calls `report(path, writes)` on each use."""
    reported: set[tuple[str, bool]] = set()
    starts = tuple(path.rstrip("/") + "/" for path in guarded.paths)
    exempt = re.compile(guarded.exempt)

    def check(path: Any, *, writes: bool, follow: bool = True) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        folder, name = (os.fsdecode(path), "") if follow else os.path.split(os.fsdecode(path))
        real = f"{os.path.realpath(folder).rstrip('/')}/{name}".rstrip("/")
        if not f"{real}/".startswith(starts) or exempt.fullmatch(real):
            return
        if "/__pycache__/" in real and not writes:  # reading a compiled module runs its source
            with suppress(ValueError):
                real = source_from_cache(real)
        # Python silently does without a cache that it cannot write.
        if "/__pycache__/" not in f"{real}/" and (real, writes) not in reported:
            reported.add((real, writes))
            report(real, writes)
        if writes:
            raise PermissionError(errno.EACCES, "a rehearsal may not write to a live file", real)

    def watch(event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            check(args[0], writes=bool(args[2] & _WRITING))
        elif event == "sqlite3.connect":
            check(args[0], writes=False)
        elif event != "os.mkdir" or not os.path.lexists(args[0]):  # as with `exist_ok`
            for path, folder in _CHANGING.get(event, ()):
                if folder is None or args[folder] in (None, -1):
                    check(args[path], writes=True, follow=event in _CHANGING_THE_TARGET)

    if starts:
        sys.addaudithook(watch)
