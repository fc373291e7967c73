"""Unpacking a file down to its records. The format is detected from the content."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from ciagent.core.errors import CiagentError
from ciagent.core.files.delimited import MAX_LINE_CHARACTERS
from ciagent.core.files.expansion import refuse_expansion
from ciagent.core.files.exports import MANIFEST
from ciagent.core.files.json_stream import MAX_RECORD_BYTES, json_records
from ciagent.core.files.tables import (
    PARQUET_SIGNATURE,
    ZIP_SIGNATURE,
    SkippedPart,
    TableItem,
    TableRow,
    delimited_rows,
    workbook_rows,
)
from ciagent.core.files.text import UTF_8, detect_encoding, unreadable
from ciagent.ingest import streams
from ciagent.ingest.bundles import Found, RawRecord
from ciagent.ingest.inputs import InputFile, SkippedInput, skip_reason
from ciagent.ingest.plugin.importer import Note
from ciagent.ingest.protobuf import OtlpMessage, starts_like_otlp
from ciagent.ingest.streams import FORMATS_HINT, Stream, read_whole
from ciagent.ingest.zip_members import ZIP_ERRORS, inspect_samples, is_inspect_log, member_stream

MAX_WRAPPINGS = 4

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*(?:[\[\]{\"\d]|\Z))")
_JSON_LINE = re.compile(rb'^\{\s*"', re.MULTILINE)
_TABLE_NAME = re.compile(r"\.(csv|tsv)(\.\w+)?$", re.IGNORECASE)


class Unpacker:
    def __init__(self, expected_columns: Collection[str], encoding: str | None = None) -> None:
        self._expected_columns, self._encoding = expected_columns, encoding

    def read(
        self, file: InputFile, advance: Callable[[int], None] = lambda size: None
    ) -> Iterator[Found]:
        try:
            yield from self.records(file.name, Stream(file.blocks(advance)), file.local_path)
        except OSError as error:
            yield unreadable(file.name, error)

    def records(
        self, name: str, stream: Stream, path: Path | None = None, wrappings: int = 0
    ) -> Iterator[Found]:
        """`path` is the file that holds exactly the stream's bytes, if there is one."""
        return _explained(name, stream, self._open(name, stream, path, wrappings))

    def _open(
        self, name: str, stream: Stream, path: Path | None, wrappings: int
    ) -> Iterator[Found]:
        head = stream.head
        if wrappings > MAX_WRAPPINGS:
            raise CiagentError(f"packed more than {MAX_WRAPPINGS} times over", hint="Unpack it.")
        if head.startswith((_GZIP, _ZSTD)):
            unpack = streams.gunzipped if head.startswith(_GZIP) else streams.unzstd
            yield from self.records(name, Stream(unpack(stream)), None, wrappings + 1)
        elif head.startswith(ZIP_SIGNATURE):
            with _seekable(stream, path) as file:
                yield from self._zip(name, file, wrappings)
        elif head.startswith(PARQUET_SIGNATURE):
            with _seekable(stream, path) as file:
                yield from _parquet(name, file)
        elif _is_framed(head):
            yield from _frames(name, stream)
        elif starts_like_otlp(head):
            yield RawRecord(name, None, OtlpMessage(read_whole(stream)))
        else:
            yield from self._text(name, stream)

    def _text(self, name: str, stream: Stream) -> Iterator[Found]:
        if stream.head.startswith(_OLD_EXCEL):
            raise CiagentError("an old or encrypted Excel file", hint="Save it as xlsx or CSV.")
        if stream.head[8:12] == b"DUCK":
            hint = "If it is a ciagent store, run `ciagent export` on it, and import the folder."
            raise CiagentError("a DuckDB database", hint=hint)
        recoder = streams.Utf8Recoder(name, stream, self._encoding)
        text = Stream(recoder.blocks())
        yield from _explained(name, text, self._text_records(name, text, stream))
        if recoder.description:
            advice = (
                " If that looks wrong, import it again with --encoding NAME, into a new store or "
                "under another --dataset."
            )
            yield Note(recoder.description + ("" if self._encoding else advice))

    def _text_records(self, name: str, text: Stream, source: Stream) -> Iterator[Found]:
        if not text.head.removeprefix(b"\xef\xbb\xbf").strip():
            return _or_error(_json(name, text), "the file is empty")
        if _is_json(name, text.head):
            return _or_error(_json(name, text), "the file holds no records")
        return _or_error(self._delimited(name, text, source), "neither JSON nor a table with rows")

    def _delimited(self, name: str, text: Stream, source: Stream) -> Iterator[Found]:
        # A line that an error cut short could pass for a row with a shorter last cell.
        lines = (
            line
            for line in text.lines(MAX_LINE_CHARACTERS)
            if line.endswith("\n") or not (text.fault or source.fault)
        )
        yield from _rows(name, delimited_rows(lines, self._expected_columns, keep_unnamed=True))

    def _zip(self, name: str, file: IO[bytes], wrappings: int) -> Iterator[Found]:
        try:
            archive = zipfile.ZipFile(file)
        except ZIP_ERRORS:
            raise CiagentError(
                "the zip is truncated or corrupt", hint="Download it again."
            ) from None
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        if "xl/workbook.xml" in archive.namelist():
            rows = _rows(name, workbook_rows(file, self._expected_columns, keep_unnamed=True))
            yield from _or_error(rows, "the workbook has no rows")
            return
        if any(PurePosixPath(member.filename).name == MANIFEST for member in members):
            raise CiagentError("the zip holds a ciagent export", hint="Unpack it first.")
        refuse_expansion(file.seek(0, 2), sum(member.file_size for member in members))
        if is_inspect_log(archive):
            yield from inspect_samples(name, archive)
            return
        for member in (member for member in members if not member.filename.endswith("/")):
            inner = f"{name}/{member.filename}"
            if reason := skip_reason(PurePosixPath(member.filename)):
                yield SkippedInput(inner, reason)
            else:
                stream = member_stream(archive, member)
                yield from self.records(inner, stream, None, wrappings + 1)


def _explained(name: str, stream: Stream, items: Iterator[Found]) -> Iterator[Found]:
    """The items that are read from `stream`, with the file's name in each error."""
    try:
        for item in items:
            yield item.at(name) if isinstance(item, CiagentError) else item
    except CiagentError as error:
        if not stream.fault:  # an error of the stream is the cause of this one
            yield error.at(name)
    if stream.fault:
        yield stream.fault.at(name)


def is_plain_json(name: str, head: bytes, encoding: str | None) -> bool:
    """True for unpacked JSON in UTF-8, whose records can be read from the middle of the file."""
    packed = head.startswith((_GZIP, _ZSTD, ZIP_SIGNATURE, PARQUET_SIGNATURE)) or _is_framed(head)
    if packed or starts_like_otlp(head) or not _is_json(name, head):
        return False
    return (encoding or detect_encoding(head) or "").startswith(UTF_8)


def _is_json(name: str, head: bytes) -> bool:
    return bool(
        _JSON_START.match(head) or (_JSON_LINE.search(head) and not _TABLE_NAME.search(name))
    )


@contextmanager
def _seekable(stream: Stream, path: Path | None) -> Iterator[IO[bytes]]:
    with path.open("rb") if path else tempfile.TemporaryFile() as file:
        if not path:
            shutil.copyfileobj(stream, file, 2**20)
            file.seek(0)
        yield file


def _or_error(items: Iterator[Found], cause: str) -> Iterator[Found]:
    """The items, and an error if there is neither a record nor an error among them."""
    is_empty = True
    for item in items:
        is_empty = is_empty and isinstance(item, Note)
        yield item
    if is_empty:
        raise CiagentError(cause, hint=FORMATS_HINT)


def _json(name: str, stream: Stream) -> Iterator[Found]:
    for found in json_records(stream.take):
        yield found if isinstance(found, CiagentError) else RawRecord(name, *found)


def _rows(name: str, items: Iterator[TableItem]) -> Iterator[Found]:
    for item in items:
        if isinstance(item, TableRow):
            yield RawRecord(name, item.line, item.cells)
        elif isinstance(item, SkippedPart):
            yield Note(f"{name}: {item.description}", dropped=item.holds_data)
        else:
            yield item


def _parquet(name: str, file: IO[bytes]) -> Iterator[Found]:
    from ciagent.core.files.parquet import parquet_rows

    records = (RawRecord(name, *row) for row in enumerate(parquet_rows(file), 1))
    return _or_error(records, "the Parquet file has no rows")


def _is_framed(head: bytes) -> bool:
    """The collector's file exporter puts each message's length before it, in four bytes."""
    body = head[4:]
    return 0 < int.from_bytes(head[:4]) < 9 << 24 and (
        body.startswith((_ZSTD, b'{"')) or starts_like_otlp(body)
    )


def _frames(name: str, stream: Stream) -> Iterator[Found]:
    number = 0
    while prefix := stream.take(4):
        number += 1
        size = int.from_bytes(prefix)
        body = stream.take(size) if size <= MAX_RECORD_BYTES else b""
        if len(prefix) < 4 or len(body) < size:
            raise CiagentError(
                "the message is truncated or its length is corrupt",
                line=number,
                hint="Export the file again.",
            )
        try:
            body = (
                read_whole(Stream(streams.unzstd(Stream(iter([body])))))
                if body[:4] == _ZSTD
                else body
            )
        except CiagentError as error:
            yield error.at(name, number)
            continue
        if body:
            yield RawRecord(name, number, body if body.startswith(b"{") else OtlpMessage(body))
