"""Translating a bundle of records to Parquet parts. It needs no store, so it can run anywhere."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from pyarrow import parquet

from ciagent.core.errors import CiagentError
from ciagent.core.files.tables import table_in_object
from ciagent.core.redact import PatternTimeoutError
from ciagent.core.score import Recorded
from ciagent.core.trace import Span
from ciagent.ingest.bundles import Piece, decode
from ciagent.ingest.inputs import stem
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin.importer import (
    FAULTS,
    SHAPE_ERRORS,
    Note,
    Origin,
    WholeFileError,
    explained,
)
from ciagent.ingest.plugin.registry import importers
from ciagent.ingest.rows import Place, RowBuilder
from ciagent.ingest.streams import FORMATS_HINT

_TABLE = "table"
_REPEATED_COLUMNS = ["resource", "prompt_documents", "file", "input_pointer", "output_pointer"]

_Placed = tuple[dict[str, Any], Place]


@dataclass
class Translation:
    parts: dict[str, Path] = field(default_factory=dict)
    rows: int = 0
    """The number of rows, including those that were left out."""
    records: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of recognised records, by file and format."""
    files_with_rows: set[str] = field(default_factory=set)
    notes: dict[Note, None] = field(default_factory=dict)
    problems: list[CiagentError] = field(default_factory=list)
    refused: dict[str, CiagentError] = field(default_factory=dict)
    """The files of which nothing may be stored."""

    def write(self, rows: RowBuilder, folder: Path, *, compress: bool = False) -> "Translation":
        self.rows = len(rows)
        for name, table in rows.tables(self.problems).items():
            self.parts[name] = folder / f"{name}-{rows.first_seq:016x}.parquet"
            parquet.write_table(
                table,
                self.parts[name],
                compression="snappy" if compress else "none",
                use_dictionary=_REPEATED_COLUMNS,
                write_statistics=False,
            )
        return self


def translate(
    number: int, pieces: list[Piece], options: ImportOptions, folder: Path, rows_before: int = 0
) -> Translation:
    """`number` orders the bundles, and `rows_before` those that share a number."""
    translator = Translator((number << 32) + rows_before, options)
    for piece in pieces:
        translator.piece(piece)
    # Compressing costs more than it saves, unless the parts cross a network.
    return translator.result.write(translator.rows, folder, compress=bool(options.scheduler))


class _PieceOrigin(Origin):
    """The origin of a piece's records. It decodes them ahead only if an importer reads `keys`.

    A record that is decoded, translated and freed before the next one stays in the processor's
    cache, which saves a tenth of the time.
    """

    _piece: Piece

    @classmethod
    def of(cls, piece: Piece, options: ImportOptions) -> Self:
        dataset = options.dataset or stem(piece.file)
        origin = cls(
            piece.file, dataset, piece.file_key, 0, (), options.table, options.environments
        )
        origin._piece = replace(piece, records=piece.records.copy())
        del origin.keys  # so that the property finds them
        return origin

    @cached_property
    def keys(self) -> tuple[str, ...]:  # type: ignore[override]
        records, keys = self._piece.records, {}
        for at, (line, payload) in enumerate(records):
            try:
                record = decode(payload)
            except CiagentError:  # `records` reports it
                continue
            records[at] = line, record  # so that it is not decoded again
            keys.update(record)
        return tuple(keys)

    def records(self, unreadable: list[CiagentError]) -> Iterator[_Placed]:
        for number, (line, payload) in enumerate(self._piece.records, self._piece.first_number):
            try:
                yield decode(payload), (self.file, line, number)
            except CiagentError as error:
                unreadable.append(error.at(self.file, line))


class Translator:
    def __init__(self, first_seq: int, options: ImportOptions) -> None:
        self.result = Translation()
        self.rows = RowBuilder(first_seq, options.redactor(), options.dataset)
        self._options = options
        self._importers = importers()
        if options.table.columns:
            self._importers = {_TABLE: self._importers[_TABLE]}

    def piece(self, piece: Piece) -> None:
        origin = _PieceOrigin.of(piece, self._options)
        start = len(self.result.problems)
        unreadable: list[CiagentError] = []
        records = origin.records(unreadable)
        opening = list(islice(records, 2))
        if piece.first_number == 1 and len(opening) == 1:
            opening = self._split_table(*opening[0], origin) or opening
        for record, place in chain(opening, records):
            origin.number = place[2]
            self._record(record, origin, place)
            if piece.file in self.result.refused:
                break
        self.result.problems[start:start] = unreadable  # they may be the cause of the others

    def _split_table(self, record: dict[str, Any], place: Place, origin: Origin) -> list[_Placed]:
        """The rows, if a file's only record holds a whole table, as pandas writes by default."""
        origin.keys = tuple(record)  # or the whole file would be decoded again to find them
        if self._recognise(record, origin) not in (None, _TABLE):
            return []
        rows = table_in_object(record, self._options.expected_columns) or []
        origin.keys = tuple(dict.fromkeys(chain.from_iterable(rows))) or origin.keys
        return [(row, (place[0], number, number)) for number, row in enumerate(rows, 1)]

    def _record(self, record: dict[str, Any], origin: Origin, place: Place) -> None:
        file, line, _ = place
        source = self._recognise(record, origin)
        if source is None:
            self.result.problems.append(_unknown(record).at(file, line))
            return
        self.result.records[file, source] += 1
        try:
            items = list(self._importers[source].translate(record, origin))
        except FAULTS as error:
            items = [explained(error, f"the {source} record")]
        for item in items:
            if isinstance(item, Note):
                self.result.notes[item] = None
            elif fault := self._add(item, source, place):
                if isinstance(fault, WholeFileError | PatternTimeoutError):
                    self.result.refused.setdefault(file, fault.at(file, line))
                    return
                self.result.problems.append(fault.at(file, line))

    def _recognise(self, record: dict[str, Any], origin: Origin) -> str | None:
        for name, importer in self._importers.items():
            try:
                if importer.recognises(record, origin):
                    return name
            except SHAPE_ERRORS:  # the record is not in this importer's format
                continue
        return None

    def _add(
        self, item: Span | Recorded | CiagentError, source: str, place: Place
    ) -> CiagentError | None:
        if isinstance(item, CiagentError):
            return item
        try:
            self.rows.add(item, source, place)
        except FAULTS as error:
            return explained(error, f"the {source} record")
        self.result.files_with_rows.add(place[0])
        return None


def _unknown(record: dict[str, Any]) -> CiagentError:
    keys = ", ".join(key[:30] for key in list(record)[:6]) + (", …" if len(record) > 6 else "")
    return CiagentError(
        f"unknown format, with the fields: {keys}" if keys else "the record is empty",
        hint=f"For a table, name its columns with --column ROLE=NAME. {FORMATS_HINT}",
    )
