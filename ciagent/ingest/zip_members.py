"""Reading the members of a zip file, and the samples of an Inspect `.eval` log, which is one."""

import zipfile
import zlib
from collections.abc import Iterator
from copy import copy

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_stream import parse_record
from ciagent.core.jsontext import json_bytes
from ciagent.ingest.bundles import Found, RawRecord
from ciagent.ingest.streams import Stream, read_whole, unzstd

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)

_ZSTD_METHOD = 93
# A log has a header once it is finished, and a journal from its start.
_INSPECT_HEADERS = ("header.json", "_journal/start.json")
_INSPECT_RUN_FIELDS = ("eval_id", "run_id", "created", "task", "model")


def member_stream(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Stream:
    if member.compress_type != _ZSTD_METHOD:
        return Stream(_blocks(archive, member))
    # Before Python 3.14, zipfile cannot unpack zstd, so it is asked for the packed bytes.
    packed = copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC  # it is the checksum of the unpacked bytes
    return Stream(unzstd(Stream(_blocks(archive, packed))))


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        with archive.open(member) as file:
            yield from iter(lambda: file.read(2**20), b"")
    except ZIP_ERRORS as error:
        cause = "it is encrypted" if member.flag_bits & 1 else error
        raise CiagentError(f"cannot be unpacked: {cause}", hint="Unpack it first.") from None


def is_inspect_log(archive: zipfile.ZipFile) -> bool:
    names = set(archive.namelist())
    return "_journal/start.json" in names or {"header.json", "summaries.json"} <= names


def inspect_samples(name: str, archive: zipfile.ZipFile) -> Iterator[Found]:
    """Each sample as a JSON log with that one sample, so that a large log is never read whole."""

    def read(member: str) -> bytes:
        return read_whole(member_stream(archive, archive.getinfo(member)))

    members = dict.fromkeys(archive.namelist())  # a sample that was retried is listed twice
    header = parse_record(read(next(each for each in _INSPECT_HEADERS if each in members)))
    run = header.get("eval") if isinstance(header, dict) else None
    if not isinstance(run, dict):
        raise CiagentError("the Inspect log has a damaged header", hint="Copy it again.")
    opening = b'{"status":%b,"eval":%b,"samples":[' % (
        json_bytes(header.get("status", "started")),
        json_bytes({field: run.get(field) for field in _INSPECT_RUN_FIELDS}),
    )
    samples = [
        member for member in members if member.startswith("samples/") and member.endswith(".json")
    ]
    if not samples:
        yield RawRecord(name, None, opening + b"]}")
    for number, member in enumerate(samples, 1):
        try:
            yield RawRecord(name, number, opening + read(member) + b"]}")
        except CiagentError as error:
            yield error.at(name, number)
