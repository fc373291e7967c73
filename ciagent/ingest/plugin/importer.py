"""The seam between the import pipeline and a format."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ciagent.core.errors import CiagentError
from ciagent.core.score import Attempt, Cutoff, Score
from ciagent.core.trace import Span


@dataclass(frozen=True)
class Note:
    """Something to tell the user, once, of records that were stored all the same."""

    text: str


Translated = Span | Score | Attempt | Note | CiagentError
"""An error stands for a part of the record that was left out."""

_T = TypeVar("_T")


class WholeFileError(CiagentError):
    """Nothing from this file may be stored, since the rest would be misread too."""


@dataclass(frozen=True)
class TableOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Role to column name."""
    cutoffs: Mapping[str | None, Cutoff] = field(default_factory=dict)
    """By score name; None stands for every other name."""

    def cutoff_for(self, name: str) -> Cutoff | None:
        return self.cutoffs.get(name) or self.cutoffs.get(None)


@dataclass(slots=True)
class Origin:
    """Where a record comes from."""

    file: str
    dataset: str
    """`--dataset`, or the file's stem."""
    file_key: str
    """A hash of the file's first record, for formats without ids."""
    number: int
    """The record's place in its file, from 1."""
    keys: tuple[str, ...]
    """The keys of this record and its neighbours: a table's columns."""
    options: TableOptions


@dataclass(frozen=True)
class Importer:
    """The object that an entry point in the group `ciagent.importers` names.

    A record is one JSON object (an element, if the file is an array) or one row of a table.
    Both functions are pure, and may run in another process.
    """

    recognises: Callable[[dict[str, Any], Origin], bool]
    translate: Callable[[dict[str, Any], Origin], Iterable[Translated]]
    last_resort: bool = False
    """Asked only if no other importer recognises the record."""


# What code that trusts a record's shape raises when the record has another.
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
FAULTS = (CiagentError, RecursionError, *SHAPE_ERRORS)


def translate_each(
    parts: Iterable[_T], translate: Callable[[_T], Iterable[Translated]], what: str
) -> Iterator[Translated]:
    """Translate the parts of a record so that a malformed one costs that part only."""
    for part in parts:
        try:
            translated = list(translate(part))
        except FAULTS as error:
            translated = [explained(error, what)]
        yield from translated


def explained(error: Exception, what: str) -> CiagentError:
    """For one of `FAULTS`."""
    if isinstance(error, CiagentError):
        return error
    if isinstance(error, RecursionError):
        return CiagentError(f"{what} is nested too deeply")
    lacks = isinstance(error, KeyError)
    cause = f"it has no {error}" if lacks else "a field holds the wrong kind of value"
    return CiagentError(f"{what} is malformed: {cause}", hint="Export it again.")
