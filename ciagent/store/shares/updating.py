"""Changing an export whose files are written by other machines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ciagent.core.errors import CiagentError
from ciagent.core.files.remote import is_url
from ciagent.core.secrets import without_url_secrets
from ciagent.store import migrate
from ciagent.store.export import files_of_an_export, lock_export, remove_files, write_manifest
from ciagent.store.export_reader import first_damage, open_export, read_manifest
from ciagent.store.manifest import ExportedTable, Manifest

_T = TypeVar("_T")
Tables = dict[str, ExportedTable]


@contextmanager
def updating(place: str) -> Iterator[Tables]:
    """Locks a folder, and gives its tables, which have no files if it is new.

    However the block ends, the files that the manifest does not list are then removed.
    """
    files_of_an_export(place)  # refuses someone else's folder before the lock is written there
    with lock_export(place):
        tables = _current_tables(place)
        try:
            yield tables
        finally:
            with suppress(CiagentError):  # the next update removes them
                _remove_unlisted(place)


def _current_tables(place: str) -> Tables:
    manifest = read_manifest(place)
    if manifest is None:
        return {table: ExportedTable([], []) for table in migrate.tables(migrate.FORMAT_VERSION)}
    if manifest.format_version < migrate.FORMAT_VERSION:
        raise CiagentError(
            f"the export has the earlier format version {manifest.format_version}",
            file=without_url_secrets(place),
            hint="Import it into a store file, and export that to a new folder.",
        )
    return dict(open_export(place).manifest.tables)


def _remove_unlisted(place: str) -> None:
    manifest = read_manifest(place)
    listed = {file.path for file in manifest.files} if manifest else set()
    remove_files(place, set(files_of_an_export(place)) - listed)


def publish(place: str, tables: Mapping[str, ExportedTable]) -> None:
    """Makes these files the export, in one step."""
    manifest = Manifest.of(tables)
    if damage := first_damage(place, manifest):
        raise CiagentError(
            f"a file that a worker wrote is not here, so nothing was stored: {damage}",
            file=without_url_secrets(place),
            hint="Name a folder that the workers share with this machine, or a URL.",
        )
    write_manifest(place, manifest)


def joined(pieces: Sequence[ExportedTable]) -> ExportedTable:
    """One table from several pieces. A file without rows is kept only if there is no other."""
    files = [file for piece in pieces for file in piece.files]
    columns = next((piece.columns for piece in pieces if piece.columns), [])
    return ExportedTable(columns, [file for file in files if file.rows] or files[:1])


def in_groups(sized: Iterable[tuple[_T, int]], size: int) -> Iterator[list[_T]]:
    """Groups consecutive items. A group is closed once their sizes add up to `size`."""
    group: list[_T] = []
    total = 0
    for item, item_size in sized:
        group.append(item)
        total += item_size
        if total >= size:
            yield group
            group, total = [], 0
    if group:
        yield group


def for_any_machine(place: str) -> str:
    """The place, in a form that does not depend on the working directory."""
    return place.rstrip("/") if is_url(place) else str(Path(place).absolute())
