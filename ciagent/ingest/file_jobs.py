"""Dividing files into jobs that a worker on any machine can read and translate by itself."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyarrow import parquet

from ciagent.core.errors import CiagentError
from ciagent.core.files.json_stream import Position, Scanner
from ciagent.core.files.remote import locate, reaching
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.secrets import without_url_secrets
from ciagent.ingest.bundles import Found, Piece, RawRecord, Remark, bundle, file_key
from ciagent.ingest.containers import Unpacker, is_plain_json
from ciagent.ingest.inputs import InputFile
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.streams import Stream
from ciagent.ingest.translate import Translation, translate

PROBE = "probe"
"""A file that exists in the staging folder while the import is running."""


@dataclass(frozen=True)
class Portion:
    """Consecutive records of a large JSON file."""

    file: InputFile
    start: Position
    end: int
    first: Piece
    """Where the portion starts in the file. It holds no records."""


Job = Portion | list[InputFile]


@dataclass
class Survey:
    jobs: list[Job] = field(default_factory=list)
    problems: list[CiagentError] = field(default_factory=list)


@dataclass
class JobResult:
    translations: list[Translation] = field(default_factory=list)
    set_aside: list[Remark] = field(default_factory=list)
    has_strays: bool = False
    """True if a span names only its parent, and not its trace."""


def size_of(job: Job) -> int:
    if isinstance(job, Portion):
        return job.end - job.start.offset
    return sum(file.size or 0 for file in job)


def survey(file: InputFile, job_bytes: int, encoding: str | None = None) -> Survey:
    """Finds where records end, which is many times faster than translating them.

    A packed file or a table cannot be read from the middle, and stays one job.
    """
    stream = Stream(file.blocks(lambda size: None))
    if not is_plain_json(file.name, stream.head, encoding):
        return Survey([[file]])
    found, start = Survey(), Position()
    scanner = Scanner(stream.take, start)
    key, first, records, end = "", 1, 0, start
    for record in scanner.records():
        if isinstance(record, CiagentError):
            found.problems.append(record.at(file.name))
            continue
        if end.offset - start.offset >= job_bytes:
            found.jobs.append(Portion(file, start, end.offset, Piece(file.name, key, first)))
            start, first = end, records + 1
        key, records, end = key or file_key(record[1]), records + 1, scanner.position
    if not records:
        return Survey([[file]])
    found.jobs.append(Portion(file, start, end.offset, Piece(file.name, key, first)))
    if stream.fault:
        found.problems.append(stream.fault.at(file.name))
    return found


def grouped(jobs: Iterable[Job], job_bytes: int) -> Iterator[Job]:
    """Joins consecutive small files into one job."""
    files: list[InputFile] = []
    size = 0
    for job in jobs:
        if files and (isinstance(job, Portion) or size + size_of(job) > job_bytes):
            yield files
            files, size = [], 0
        if isinstance(job, Portion):
            yield job
        else:
            files += job
            size += size_of(job)
    if files:
        yield files


def do_job(number: int, job: Job, options: ImportOptions, staging: str) -> JobResult:
    """Leaves the parts in `staging`, and gives their paths within it."""
    attempt = os.urandom(6).hex()  # a worker that Dask considers lost may still be writing
    done, rows = JobResult(), 0
    files, root = locate(staging)
    start = job.first if isinstance(job, Portion) else None
    found = _portion_records(job) if isinstance(job, Portion) else _file_records(job, options)
    with scratch_folder() as scratch:
        for pieces in bundle(found, done.set_aside.append, start):
            translation = translate(number, pieces, options, scratch, rows)
            rows += translation.rows
            _require_probe(staging)
            done.has_strays |= _has_strays(translation)
            for table, part in translation.parts.items():
                translation.parts[table] = Path(attempt, part.name)
                with reaching(staging, "written"):
                    files.put_file(str(part), f"{root}/{attempt}/{part.name}")
                part.unlink()
            done.translations.append(translation)
    return done


def _has_strays(translation: Translation) -> bool:
    if "spans" not in translation.parts:
        return False
    with parquet.ParquetFile(translation.parts["spans"]) as part:
        return any(part.read(["trace_by_parent"]).column(0).to_pylist())


def _require_probe(staging: str) -> None:
    files, root = locate(staging)
    with reaching(staging):
        if not files.exists(f"{root}/{PROBE}"):
            raise CiagentError(
                "the workers cannot see this folder",
                file=without_url_secrets(staging),
                hint="Name one that they share with this machine: --staging s3://BUCKET/tmp.",
            )


def _file_records(files: Sequence[InputFile], options: ImportOptions) -> Iterator[Found]:
    unpacker = Unpacker(options.expected_columns, options.encoding)
    return (record for file in files for record in unpacker.read(file))


def _portion_records(portion: Portion) -> Iterator[Found]:
    file = portion.file
    stream = Stream(file.blocks(lambda size: None, portion.start.offset, portion.end))
    for found in Scanner(stream.take, portion.start).records():
        if not isinstance(found, CiagentError):  # the survey has reported those
            yield RawRecord(file.name, *found)
    if stream.fault:
        yield stream.fault.at(file.name)
    elif stream.consumed < size_of(portion):
        yield CiagentError("the file changed while it was read", file=file.name)
