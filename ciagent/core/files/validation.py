"""Checks data from a user's file against a pydantic model, and explains the first mistake."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ciagent.core.errors import CiagentError

LineOf = Callable[[Sequence[str | int]], int | None]
"""Returns the line of the value at a path of keys and positions."""

_Model = TypeVar("_Model", bound=BaseModel)
_CAUSES = {
    "extra_forbidden": "unknown key",
    "missing": "missing",
    "string_pattern_mismatch": "must not be blank",
    "model_type": "should be a mapping",
}


def validated(
    model: type[_Model],
    data: Any,
    file: Path | None = None,
    hint: str | None = None,
    *,
    line_of: LineOf = lambda place: None,
    within: Sequence[str] = (),
    context: dict[str, Any] | None = None,
) -> _Model:
    """`within` are the keys under which the user wrote `data`."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as invalid:
        error = first_error(invalid)
        place = ".".join(map(str, (*within, *error["loc"])))
        cause = f"{place}: {cause_of(error)}" if place else cause_of(error)
        raise CiagentError(cause, file=file, line=line_of(error["loc"]), hint=hint) from None


def first_error(invalid: ValidationError) -> ErrorDetails:
    """A misspelt key causes two errors. "Unknown key" is more useful than "missing key"."""
    return min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")


def cause_of(error: ErrorDetails) -> str:
    said = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return _CAUSES.get(error["type"], said)
