"""The import: records are translated to Parquet parts, then merged in one transaction.

The store is held only for the merge, and an import that is killed leaves it as it was.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.progress import ShowProgress
from ciagent.core.score import Attempt, Score
from ciagent.core.secrets import without_url_secrets
from ciagent.core.trace import Span
from ciagent.ingest.bundles import Found, bundle
from ciagent.ingest.containers import Unpacker
from ciagent.ingest.gathering import gather_parts
from ciagent.ingest.inputs import ExportFolder, Input, InputFile, find_inputs
from ciagent.ingest.merge import merge
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin.importer import TableOptions
from ciagent.ingest.result import ImportResult
from ciagent.ingest.rows import RowBuilder
from ciagent.ingest.translate import Translation, translate
from ciagent.ingest.workers import map_in_order
from ciagent.store import Connection, Store
from ciagent.store.export_reader import Export, open_export
from ciagent.store.merge.files import stored_texts


def import_paths(
    store: Store,
    paths: Sequence[Path | str],
    options: ImportOptions,
    show_progress: ShowProgress = lambda done, total: None,
) -> ImportResult:
    """Import files, folders, URLs, exports and standard input ("-"). Progress is in bytes read."""
    into_folder = store.is_export and bool(options.scheduler)
    result = _begin(store, options, into_folder=into_folder)
    files, exports = _files_and_exports(find_inputs(paths), options, result)
    advance = _counter(sum(file.size or 0 for file in files), show_progress)
    if into_folder:
        from ciagent.ingest.cluster.into_folder import import_into_folder

        _require_a_store_file_for(exports, options)
        import_into_folder(store, files, options, result, advance)
        return result
    translations: Iterable[Translation]
    with _staging_folder() as folder:
        if options.scheduler:
            from ciagent.ingest.cluster.translation import translate_for_a_store_file

            translations = translate_for_a_store_file(
                files, options, store, folder, result, advance
            )
        else:
            unpacker = Unpacker(options.expected_columns, options.encoding)
            found = (record for file in files for record in unpacker.read(file, advance))
            translations = _translate_here(found, options, folder, result)
        _store(store, translations, exports, folder, options, result)
    return result


def import_records(
    store: Store,
    found: Iterable[Found],
    options: ImportOptions,
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> ImportResult:
    result = _begin(store, options)
    with _staging_folder() as folder:
        translations = _translate_here(found, options, folder, result)
        _store(store, translations, [], folder, options, result, before_commit)
    return result


def import_translations(
    store: Store, translations: Iterable[Translation], options: ImportOptions
) -> ImportResult:
    """Merges parts that were translated earlier."""
    result = _begin(store, options)
    with _staging_folder() as folder:
        _store(store, translations, [], folder, options, result)
    return result


def store_records(
    store: Store,
    source: str,
    records: Iterable[Span | Score | Attempt],
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> ImportResult:
    """Stores records that are already translated. The objects are changed and must not be reused.

    A record that conflicts with the store is listed in `left_out`, with its position as the line.
    """
    result = ImportResult(str(store))
    if store.is_export and _already_stored(store, source, records := list(records)):
        return result
    rows = RowBuilder(0)
    number = 0
    for line, record in enumerate(records, 1):
        number += isinstance(record, Span)  # a span and its scores count as one record
        rows.add(record, source, (source, line, number))
    with _staging_folder() as folder:
        translation = Translation().write(rows, folder)
        _store(store, [translation], [], folder, ImportOptions(), result, before_commit)
    return result


def _already_stored(store: Store, source: str, records: Sequence[Span | Score | Attempt]) -> bool:
    """True if the store already has these answers, so that an export can be audited again."""
    with store.read() as db:
        texts = stored_texts(db, source)
    return all(
        isinstance(record, Span) and (record.trace_id, record.question, record.answer) in texts
        for record in records
    )


def _begin(store: Store, options: ImportOptions, *, into_folder: bool = False) -> ImportResult:
    """Checks the store and the options before any input is read."""
    if not into_folder:
        store.require_writable()
    options.redactor()
    return ImportResult(str(store), dry_run=options.dry_run)


def _require_a_store_file_for(exports: Sequence[Export], options: ImportOptions) -> None:
    if exports:
        raise CiagentError(
            "an export cannot be imported into a folder",
            file=exports[0].name,
            hint="Name the original files, or a store file with --store.",
        )
    if options.after_merge:
        raise CiagentError(
            "--golden does not go with an import into a folder",
            hint="Import first. Then run `ciagent import --golden --store FOLDER` without paths.",
        )


def _files_and_exports(
    inputs: Iterable[Input], options: ImportOptions, result: ImportResult
) -> tuple[list[InputFile], list[Export]]:
    files, exports = [], []
    for found in inputs:
        if isinstance(found, InputFile):
            files.append(found)
        elif isinstance(found, ExportFolder):
            if options.redactor() or options.dataset or options.table != TableOptions():
                raise CiagentError(
                    "an export is imported as it is: --redact, --dataset, --column and scales "
                    "cannot change it",
                    file=without_url_secrets(found.place),
                    hint="Give them when the original files are imported.",
                )
            try:
                exports.append(open_export(found.place))
            except CiagentError as error:
                result.set_aside(error)
        else:
            result.set_aside(found)
    return files, exports


def _counter(total: int, show_progress: ShowProgress) -> Callable[[int], None]:
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        show_progress(done, total if done <= total else None)

    return advance


def _translate_here(
    found: Iterable[Found], options: ImportOptions, folder: Path, result: ImportResult
) -> Iterator[Translation]:
    work = partial(translate, options=replace(options, after_merge=None), folder=folder)
    return map_in_order(work, bundle(found, result.set_aside), options.workers)


def _store(
    store: Store,
    translations: Iterable[Translation],
    exports: Sequence[Export],
    folder: Path,
    options: ImportOptions,
    result: ImportResult,
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> None:
    translations = list(translations)
    parts, refused = gather_parts(translations, options, result)
    if not (parts or exports) or (options.strict and result.is_incomplete):
        return
    if options.dry_run and not store.exists():
        store = Store(folder / "dry-run.duckdb")
    rows = sum(translation.rows for translation in translations)
    rows += sum(file.rows for export in exports for file in export.manifest.files)
    with store.write(commit=False, rows=rows) as db:
        merge(db, exports, parts, refused, options.table, result)
        if options.after_merge:
            options.after_merge(db)
        if not options.dry_run and not (options.strict and result.is_incomplete):
            before_commit(db)
            db.commit()
            result.committed = True


@contextmanager
def _staging_folder() -> Iterator[Path]:
    try:
        with scratch_folder() as folder:
            yield folder
    except OSError as error:
        raise CiagentError(
            f"the import's working files cannot be written: {error}",
            file=tempfile.gettempdir(),
            hint="Free some space there, or set TMPDIR to another folder.",
        ) from None
