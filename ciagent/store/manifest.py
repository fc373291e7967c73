"""The file that makes a folder of Parquet an export. Every later release must read it."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.files.exports import MANIFEST
from ciagent.core.version import __version__
from ciagent.store import migrate

DERIVED = "_is_derived"
"""The suffix of a flag column. It marks values that are NULL in the store and were filled in."""


class File(msgspec.Struct):
    path: str
    rows: int
    bytes: int


class ExportedTable(msgspec.Struct):
    columns: list[str]
    files: list[File]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


class _Version(msgspec.Struct):
    format_version: int
    """The format version of the store that was exported."""
    ciagent_version: str


class Manifest(_Version):
    tables: dict[str, ExportedTable]

    @classmethod
    def of(cls, tables: Mapping[str, ExportedTable]) -> "Manifest":
        """A manifest of the current version."""
        return cls(migrate.FORMAT_VERSION, __version__, dict(tables))

    @property
    def files(self) -> list[File]:
        return [file for table in self.tables.values() for file in table.files]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def decode_manifest(content: bytes, name: str) -> Manifest:
    try:
        document: Any = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        # The version first: the rest of a later manifest may look different.
        version = msgspec.convert(document, _Version)
        migrate.refuse_newer("export", version.format_version, version.ciagent_version, name)
        manifest = msgspec.convert(document, Manifest)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise damaged(name, f"{MANIFEST} cannot be read ({error})") from None
    if manifest.format_version < 1:
        raise damaged(name, f"there is no format version {manifest.format_version}")
    if odd := manifest.tables.keys() ^ migrate.tables(manifest.format_version).keys():
        raise damaged(name, f"{MANIFEST} and its format version disagree on the table {min(odd)!r}")
    for path in (PurePosixPath(file.path) for file in manifest.files):
        if path.is_absolute() or ".." in path.parts:
            raise damaged(name, f"{MANIFEST} names a file outside the folder")
    return manifest


def damaged(name: str, cause: str) -> CiagentError:
    return CiagentError(
        f"the export is damaged: {cause}", file=name, hint="Copy or export it again."
    )
