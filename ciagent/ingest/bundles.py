"""Records, and the bundles of them that one worker translates at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_stream import parse_record
from ciagent.core.jsontext import json_bytes
from ciagent.ingest.inputs import SkippedInput
from ciagent.ingest.plugin.fields import content_key
from ciagent.ingest.plugin.importer import Note
from ciagent.ingest.protobuf import OtlpMessage

BUNDLE_BYTES = 4 * 2**20
_FILE_KEY_BYTES = 16 * 2**20

Payload = bytes | OtlpMessage | dict[str, Any]


class RawRecord(NamedTuple):
    file: str
    line: int | None
    """In a binary file, the number of the row or message."""
    payload: Payload


Remark = SkippedInput | Note | CiagentError
"""What a reader reports beside the records."""
Found = RawRecord | Remark


@dataclass(slots=True)
class Piece:
    """Consecutive records of one file."""

    file: str
    file_key: str
    first_number: int
    records: list[tuple[int | None, Payload]] = field(default_factory=list)


def decode(payload: Payload) -> dict[str, Any]:
    if isinstance(payload, dict):
        return payload
    if isinstance(payload, OtlpMessage):
        return payload.decode()
    return parse_record(payload)


def bundle(
    found: Iterable[Found],
    set_aside: Callable[[Remark], None],
    start: Piece | None = None,
) -> Iterator[list[Piece]]:
    """Groups records into bundles of about `BUNDLE_BYTES`: part of a large file, or many files.

    `start` gives the position of the first record, if that is not the start of its file.
    """
    pieces: list[Piece] = []
    size = 0
    file, key, number = (
        (start.file, start.file_key, start.first_number - 1) if start else ("", "", 0)
    )
    for record in found:
        if not isinstance(record, RawRecord):
            set_aside(record)
            continue
        if record.file != file:
            file, key, number = record.file, file_key(record.payload), 0
        number += 1
        if number == 1 or not pieces:
            pieces.append(Piece(file, key, number))
        pieces[-1].records.append((record.line, record.payload))
        size += _size(record.payload)
        if size >= BUNDLE_BYTES:
            yield pieces
            pieces, size = [], 0
    if pieces:
        yield pieces


def _size(payload: Payload) -> int:
    if isinstance(payload, OtlpMessage):
        return len(payload.body)
    return len(payload if isinstance(payload, bytes) else json_bytes(payload))


def file_key(payload: Payload) -> str:
    # A record this large is a whole export, whose spans have ids of their own.
    if isinstance(payload, OtlpMessage) or _size(payload) > _FILE_KEY_BYTES:
        return content_key(_size(payload))
    try:
        return content_key(decode(payload))
    except (CiagentError, RecursionError):
        return content_key(payload)
