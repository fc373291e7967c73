"""The one error that users are meant to see."""

from collections.abc import Iterable
from os import PathLike


class CiagentError(Exception):
    """Something could not be read or measured: where, why, and what to do next."""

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
        """The same error, with the parts of its place that the raiser did not know."""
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
    """The input was readable, and the answer is no. The command line exits 1."""


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of `known`, if any is near."""
    from difflib import get_close_matches

    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else None
