"""The import: records are translated to Parquet parts, then merged in one transaction.

The store is held only for the merge, and an import that is killed leaves it as it was.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciagent.errors import CiagentError
from ciagent.files.text import unreadable
from ciagent.importer import WholeFileError
from ciagent.importer.roles import ROLES
from ciagent.ingest.containers import Unpacker
from ciagent.ingest.inputs import STANDARD_INPUT, Skipped, display_name, find_files
from ciagent.ingest.merge import merge
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.pieces import Found, bundle
from ciagent.ingest.result import ImportResult
from ciagent.ingest.rows import RowBuilder
from ciagent.ingest.streams import Stream, file_blocks
from ciagent.ingest.translate import Translation, translate
from ciagent.ingest.workers import map_in_order
from ciagent.store import Connection, Store
from ciagent.trace import Attempt, Score, Span

_STAGING_PREFIX = "ciagent-import-"
_ABANDONED_AFTER_S = 24 * 3600


def import_paths(
    store: Store,
    paths: Sequence[Path],
    options: ImportOptions,
    show_progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> ImportResult:
    """Import files, folders and standard input ("-"). Progress is in bytes read."""
    return import_records(store, _read(paths, options, show_progress), options)


def import_records(
    store: Store,
    found: Iterable[Found],
    options: ImportOptions,
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> ImportResult:
    options.redactor()  # a bad pattern is refused before any reading
    result = ImportResult(str(store.path), dry_run=options.dry_run)
    with _staging_folder() as folder:
        work = partial(translate, options=replace(options, after_merge=None), folder=folder)
        translations = map_in_order(work, bundle(found, result.set_aside), options.workers)
        _store(store, translations, folder, options, result, before_commit)
    return result


def store_records(
    store: Store,
    source: str,
    records: Iterable[Span | Score | Attempt],
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> ImportResult:
    """Store what is translated already, just as an import would. The objects are used up.

    What conflicts with the store is in the result's `left_out`, with its place in `records`.
    """
    rows = RowBuilder(0)
    number = 0
    for line, record in enumerate(records, 1):
        number += isinstance(record, Span)  # a span and the scores after it stand or fall together
        rows.add(record, source, (source, line, number))
    result = ImportResult(str(store.path))
    with _staging_folder() as folder:
        translation = Translation().write(rows, folder, 0)
        _store(store, [translation], folder, ImportOptions(), result, before_commit)
    return result


def _store(
    store: Store,
    translations: Iterable[Translation],
    folder: Path,
    options: ImportOptions,
    result: ImportResult,
    before_commit: Callable[[Connection], None],
) -> None:
    parts, refused = _gather(translations, result)
    if not parts or (options.strict and result.left_out):
        return
    if options.dry_run and not store.exists():
        store = Store(folder / "rehearsal.duckdb")
    with store.write(commit=False) as db:
        merge(db, parts, refused, options.table.cutoffs, result)
        if options.after_merge:
            options.after_merge(db)
        if not options.dry_run and not (options.strict and result.left_out):
            before_commit(db)
            db.commit()
            result.committed = True


def _gather(
    translations: Iterable[Translation], result: ImportResult
) -> tuple[dict[str, list[Path]], list[str]]:
    """The parts to merge, and the files whose rows in them must be passed over."""
    parts: dict[str, list[Path]] = {}
    refused: dict[str, CiagentError] = {}
    fruitful: set[str] = set()
    for translation in translations:
        result.records.update(translation.records)
        result.notes += [note for note in translation.notes if note not in result.notes]
        fruitful |= translation.fruitful
        for file, error in translation.refused.items():
            refused.setdefault(file, error)
        for problem in translation.problems:
            result.set_aside(problem)
        for table, part in translation.parts.items():
            parts.setdefault(table, []).append(part)
    for error in refused.values():
        result.set_aside(
            WholeFileError(error.cause, file=error.file, line=error.line, hint=error.hint)
        )
    fruitful -= refused.keys()
    explained = {group.file for group in result.left_out}
    for file, source in [entry for entry in result.records if entry[0] not in fruitful]:
        del result.records[file, source]
        if file not in explained:
            # Beside real data, an empty page or a manifest is no fault.
            cause = "it holds no spans or scores"
            result.set_aside(Skipped(file, cause) if fruitful else CiagentError(cause, file=file))
    return (parts if fruitful or not refused else {}), list(refused)


def _read(
    paths: Sequence[Path], options: ImportOptions, show_progress: Callable[[int, int | None], None]
) -> Iterator[Found]:
    entries = list(find_files(paths))
    files = [entry for entry in entries if isinstance(entry, Path)]
    total = sum(path.stat().st_size for path in files if path.is_file()) or None
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        show_progress(done, total if total and done <= total else None)

    named = (name for names in options.table.columns.values() for name in names.split("+"))
    unpacker = Unpacker([*ROLES, *named])
    for entry in entries:
        if not isinstance(entry, Path):
            yield entry
            continue
        name, piped = display_name(entry), entry == STANDARD_INPUT
        try:
            with nullcontext(sys.stdin.buffer) if piped else entry.open("rb") as file:
                stream = Stream(file_blocks(file, advance))
                seekable = not piped and entry.is_file()
                yield from unpacker.records(name, stream, entry if seekable else None)
        except OSError as error:
            yield unreadable(name, error)


@contextmanager
def _staging_folder() -> Iterator[Path]:
    # An import that was killed could not remove its own.
    for folder in Path(tempfile.gettempdir()).glob(f"{_STAGING_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)
    try:
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX) as name:
            yield Path(name)
    except OSError as error:
        raise CiagentError(
            f"the import's working files cannot be written: {error}",
            file=tempfile.gettempdir(),
            hint="Free some space there, or set TMPDIR to another folder.",
        ) from None
