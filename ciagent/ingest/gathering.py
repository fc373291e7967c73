"""Adding up what translation found: the parts to merge, and what to tell the user."""

from collections.abc import Iterable
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.ingest.inputs import SkippedInput
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin.importer import WholeFileError
from ciagent.ingest.result import ImportResult
from ciagent.ingest.translate import Translation


def gather_parts(
    translations: Iterable[Translation], options: ImportOptions, result: ImportResult
) -> tuple[dict[str, list[Path]], list[str]]:
    """The parts to merge, and the files whose rows in those parts must be skipped."""
    parts: dict[str, list[Path]] = {}
    refused: dict[str, CiagentError] = {}
    files_with_rows: set[str] = set()
    for translation in translations:
        result.records.update(translation.records)
        files_with_rows |= translation.files_with_rows
        for file, error in translation.refused.items():
            refused.setdefault(file, error)
        for note in translation.notes:
            result.set_aside(note)
        for problem in translation.problems:
            result.set_aside(problem)
        for table, part in translation.parts.items():
            parts.setdefault(table, []).append(part)
    for error in refused.values():
        result.set_aside(
            WholeFileError(error.cause, file=error.file, line=error.line, hint=error.hint)
        )
    files_with_rows -= refused.keys()
    explained = {group.file for group in result.left_out}
    for file, source in [entry for entry in result.records if entry[0] not in files_with_rows]:
        del result.records[file, source]
        if file not in explained:
            # Beside real data, an empty page or a manifest is not an error.
            cause = "it holds no spans or scores"
            result.set_aside(
                SkippedInput(file, cause) if files_with_rows else CiagentError(cause, file=file)
            )
    if options.environments and any(source != "langfuse" for _, source in result.records):
        result.notes.append(
            "--environment applies only to Langfuse, so the other records were not filtered."
        )
    return (parts if files_with_rows or not refused else {}), list(refused)
