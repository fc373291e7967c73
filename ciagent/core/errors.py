"""The errors that users are meant to see."""

import errno
from collections.abc import Iterable
from os import PathLike

from ciagent.core.secrets import without_secrets

FREE_SPACE_HINT = "Free some disk space, and run the command again."
_MAX_CHOICES = 30
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class CiagentError(Exception):
    """Something could not be read or measured. It holds the place, the cause and the next step."""

    def __init__(
        self,
        cause: str,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = None if file is None else str(file)
        self.line = line
        self.hint = hint

    def at(self, file: str | PathLike[str], line: int | None = None) -> "CiagentError":
        """A copy of this error, with the file and line filled in where they are missing."""
        return CiagentError(
            self.cause, file=self.file or file, line=self.line or line, hint=self.hint
        )

    def to_json(self) -> dict[str, str | int | None]:
        return {"file": self.file, "line": self.line, "cause": self.cause, "hint": self.hint}

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message.removesuffix('.')}. {self.hint}" if self.hint else message


class RefusedError(CiagentError):
    """The input was valid, but the request was refused. The command line exits with 1."""


def system_error(error: OSError, doing: str, file: str | PathLike[str] | None) -> CiagentError:
    """Explains a failed file operation. `doing` is "read" or "written"."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cause = (error.strerror or str(error)).lower()
    hint = FREE_SPACE_HINT if is_full else "Check the path and its permissions."
    return CiagentError(f"cannot be {doing}: {cause}", file=file, hint=hint)


def unexpected_error(error: Exception) -> CiagentError:
    """Explains an exception that no code handled: a problem of the machine, or a bug."""
    if isinstance(error, MemoryError):
        return CiagentError("out of memory", hint="Free some memory, or give it less input.")
    if isinstance(error, OSError) and error.errno in _MACHINE_ERRORS:
        return system_error(error, "written", error.filename or "an output or temporary file")
    return CiagentError(
        f"unexpected {type(error).__name__}: {without_secrets(str(error))}",
        hint="This is a bug in ciagent. Run again with CIAGENT_DEBUG=1 to see the traceback.",
    )


def choices_hint(name: str, known: Iterable[str]) -> str:
    """A hint that names the nearest of `known`, or else lists them."""
    choices = list(known)
    listed = ", ".join(choices[:_MAX_CHOICES]) + (", …" if len(choices) > _MAX_CHOICES else "")
    return did_you_mean(name, choices) or f"There are: {listed or 'none'}."


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of `known`, if any is near."""
    from difflib import get_close_matches

    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else None
