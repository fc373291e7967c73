"""The folder in which workers leave files for each other, and for the client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.files.remote import is_url, locate, reaching
from ciagent.ingest.file_jobs import PROBE
from ciagent.store import Store
from ciagent.store.shares.shared_folder import SharedFolder
from ciagent.store.shares.updating import for_any_machine

# Readers of Parquet skip a folder whose name starts with a dot.
_INSIDE_AN_EXPORT = ".ciagent-staging"


@contextmanager
def staging_folder(given: str | None, store: Store) -> Iterator[SharedFolder]:
    """A new folder that is removed afterwards. If the store is an export, it must be locked."""
    default = f"{for_any_machine(store.place)}/{_INSIDE_AN_EXPORT}" if store.is_export else None
    parent = for_any_machine(given or default or str(store.side_folder("staging")))
    staging = f"{parent}/ciagent-import-{os.urandom(6).hex()}"
    files, root = locate(staging)
    with reaching(staging, "written"):
        files.pipe_file(f"{root}/{PROBE}", b"")
    try:
        yield SharedFolder(staging)
    finally:
        with suppress(CiagentError), reaching(staging):
            if default and not given:  # with whatever a killed command left there
                root = locate(parent)[1]
            files.rm(root, recursive=True)
            if not (given or is_url(parent)):
                Path(parent).rmdir()
