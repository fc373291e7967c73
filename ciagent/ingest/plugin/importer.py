"""The interface between the import pipeline and the importer of one format."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from ciagent.core.errors import CiagentError
from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.score import Cutoff, Recorded
from ciagent.core.trace import Span


@dataclass(frozen=True)
class Note:
    """A message for the user about records that were stored. Equal notes are shown once."""

    text: str
    dropped: bool = False
    """True if some of the input was not stored, which makes `--strict` fail."""


Translated = Span | Recorded | Note | CiagentError
"""An error stands for a part of the record that was left out."""

_T = TypeVar("_T")


class WholeFileError(CiagentError):
    """Nothing from this file may be stored, since the rest would be misread too."""


@dataclass(frozen=True)
class TableOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Role to column name."""
    cutoffs: Mapping[str | None, Cutoff] = field(default_factory=dict)
    """By score name. The key None stands for every other name, here and in the fields below."""
    scales: Mapping[str | None, Scale] = field(default_factory=dict)
    pass_values: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)

    def cutoff_for(self, name: str) -> Cutoff | None:
        return self.cutoffs.get(name) or self.cutoffs.get(None)

    @property
    def describes_scores(self) -> bool:
        return bool(self.scales or self.cutoffs or self.pass_values)

    def mentions(self, *names: str) -> bool:
        """True if a scale, a cut-off or pass values are given for one of these names."""
        return any(
            name in self.scales or name in self.cutoffs or name in self.pass_values
            for name in names
        )

    def scale_for(self, *names: str | None) -> Scale | None:
        """The scale, with its pass rule, that the options give a score known by these names.

        The first name that an option mentions counts. None if the options say nothing about it.
        """
        scale, cutoff = _first_match(self.scales, names), _first_match(self.cutoffs, names)
        pass_values = _first_match(self.pass_values, names)
        if scale is None and (cutoff or pass_values):
            scale = Scale(ScaleKind.CATEGORIES if pass_values else ScaleKind.GRADED)
        if scale is None or scale.kind is ScaleKind.PAIRWISE:
            return scale
        if scale.kind is ScaleKind.CATEGORIES:
            return replace(scale, pass_values=pass_values or ())
        if cutoff and scale.contains(cutoff.pass_at):
            return replace(scale, pass_at=cutoff.pass_at, lower_is_better=cutoff.lower_is_better)
        return scale


def _first_match(given: Mapping[str | None, _T], names: Iterable[str | None]) -> _T | None:
    return next((given[name] for name in (*filter(None, names), None) if name in given), None)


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
    environments: tuple[str, ...] = ()
    """The environments to keep, for a source that has them. Empty means the source's default."""


@dataclass(frozen=True)
class Importer:
    """The object that an entry point in the group `ciagent.importers` names.

    A record is one JSON object (an element, if the file is an array) or one row of a table.
    Both functions are pure, and may run in another process.
    """

    recognises: Callable[[dict[str, Any], Origin], bool]
    translate: Callable[[dict[str, Any], Origin], Iterable[Translated]]
    last_resort: bool = False
    """If true, this importer is asked only if no other importer recognises the record."""


# What code that trusts a record's shape raises when the record has another.
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
FAULTS = (CiagentError, RecursionError, *SHAPE_ERRORS)


def translate_each(
    parts: Iterable[_T], translate: Callable[[_T], Iterable[Translated]], what: str
) -> Iterator[Translated]:
    """Translate each part of a record. A malformed part gives an error, and the rest go on."""
    for part in parts:
        try:
            translated = list(translate(part))
        except FAULTS as error:
            translated = [explained(error, what)]
        yield from translated


def explained(error: Exception, what: str) -> CiagentError:
    """One of `FAULTS` as an error that the user can read."""
    if isinstance(error, CiagentError):
        return error
    if isinstance(error, RecursionError):
        return CiagentError(f"{what} is nested too deeply")
    lacks = isinstance(error, KeyError)
    cause = f"it has no {error}" if lacks else "a field holds the wrong kind of value"
    return CiagentError(f"{what} is malformed: {cause}", hint="Export it again.")
