"""A folder or URL that the client and every worker can reach."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ciagent.core.files.remote import locate, reaching
from ciagent.store.duckdb_helpers import Connection
from ciagent.store.export_reader import duckdb_root, register_file_system


@dataclass(frozen=True)
class SharedFolder:
    """All paths are relative to `place`, which is a URL or an absolute path."""

    place: str

    def download(self, paths: Sequence[str], folder: Path) -> list[Path]:
        """Copies files into a local folder, under the same relative paths."""
        files, root = locate(self.place)
        copies = [folder / path for path in paths]
        for path, copy in zip(paths, copies, strict=True):
            copy.parent.mkdir(parents=True, exist_ok=True)
            with reaching(self.place):
                files.get_file(f"{root}/{path}", str(copy))
        return copies

    def upload(self, paths: Iterable[str], folder: Path) -> None:
        """Moves files here from a local folder."""
        files, root = locate(self.place)
        for path in paths:
            with reaching(self.place, "written"):
                files.put_file(str(folder / path), f"{root}/{path}")
            (folder / path).unlink()

    def in_place(self, db: Connection, paths: Iterable[str]) -> list[str]:
        """The names by which `db` can read these files, fetching only the columns that it needs."""
        root, files = duckdb_root(self.place)
        register_file_system(db, files)
        return [f"{root}/{path}" for path in paths]
