"""Translating on a Dask cluster. Workers read the files and write the parts themselves.

Only names, counts and errors pass through the scheduler. Jobs change nothing but their own parts,
so Dask may run a lost one again.
"""

import logging
import os
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.files.remote import is_url, locate, reaching
from ciagent.core.secrets import without_url_secrets
from ciagent.core.version import __version__
from ciagent.ingest.file_jobs import PROBE, Job, JobResult, Survey, do_job, grouped, size_of, survey
from ciagent.ingest.inputs import InputFile
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.plugin import registry
from ciagent.ingest.result import ImportResult
from ciagent.ingest.translate import Translation
from ciagent.store import Store

JOB_BYTES = 32 * 2**20
CONNECT_WAIT_S = 10.0
WORKER_WAIT_S = 120.0


def translate_on_cluster(
    files: Sequence[InputFile],
    options: ImportOptions,
    store: Store,
    folder: Path,
    result: ImportResult,
    advance: Callable[[int], None],
) -> list[Translation]:
    """The parts end up in `folder`, so that the merge never waits for a network."""
    address = str(options.scheduler)
    for file in (file for file in files if file.size is None and not file.url):
        if file.name == "stdin" or Path(file.path).exists():
            raise CiagentError("a cluster cannot read a pipe", file=file.name, hint="Name a file.")
    options = replace(options, after_merge=None)
    with _staging(options.staging, store) as staging, _connected(address) as client:
        _gather(client, [client.submit(_check_worker, _setup(), pure=False)])
        large = [file for file in files if (file.size or 0) > JOB_BYTES]
        surveyed = _gather(
            client,
            client.map(survey, large, job_bytes=JOB_BYTES, encoding=options.encoding, pure=False),
        )
        surveys: dict[InputFile, Survey] = dict(zip(large, surveyed, strict=True))
        in_order: list[Job] = []
        for found in (surveys.get(file) or Survey([[file]]) for file in files):
            in_order += found.jobs
            for problem in found.problems:
                result.set_aside(problem)
        jobs = list(grouped(in_order, JOB_BYTES))
        futures = client.map(
            do_job, range(len(jobs)), jobs, options=options, staging=staging, pure=False
        )

        def fetch(number: int, done: JobResult) -> None:
            _fetch_parts(done, staging, folder)
            advance(size_of(jobs[number]))

        all_done: list[JobResult] = _gather(client, futures, fetch)
    for entry in (entry for done in all_done for entry in done.set_aside):
        result.set_aside(entry)
    return [translation for done in all_done for translation in done.translations]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        hint = "Install dask[distributed] (ciagent's extra `dask`)."
        raise CiagentError("--scheduler needs Dask", hint=hint) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors are raised anyway
    client_type: Any = Client
    try:
        client = client_type(address, timeout=CONNECT_WAIT_S, set_as_default=False)
    except Exception as error:  # each transport raises errors of its own
        raise CiagentError(
            f"no Dask scheduler answers at {address}: {error}",
            hint="Give the address that `dask scheduler` printed, such as tcp://HOST:8786.",
        ) from None
    with client:
        yield client


@contextmanager
def _staging(given: str | None, store: Store) -> Iterator[str]:
    parent = given or store.side_folder("staging")
    staging = f"{parent if is_url(parent) else Path(parent).absolute()}".rstrip("/")
    staging += f"/ciagent-import-{os.urandom(6).hex()}"
    files, root = locate(staging)
    with reaching(staging, "written"):
        files.pipe_file(f"{root}/{PROBE}", b"")
    try:
        yield staging
    finally:
        with suppress(CiagentError), reaching(staging):
            files.rm(root, recursive=True)
            if not given:
                Path(parent).rmdir()


def _setup() -> str:
    return f"ciagent {__version__} with the importers {', '.join(registry.importers())}"


def _check_worker(wanted: str) -> None:
    if (found := _setup()) != wanted:
        raise CiagentError(
            f"a worker has {found}, and this machine {wanted}", hint="Install the same on both."
        )


def _gather(
    client: Any,
    futures: Sequence[Any],
    on_result: Callable[[int, Any], None] = lambda number, result: None,
) -> list[Any]:
    """Returns the results in order. Unlike Dask, it gives up on a cluster without workers."""
    from distributed import wait

    wait_for: Any = wait
    pending = {future: number for number, future in enumerate(futures)}
    results: list[Any] = [None] * len(futures)
    worker_seen_at = time.monotonic()
    while pending:
        with _explaining(), client.as_current():
            with suppress(TimeoutError):
                wait_for(list(pending), timeout=1, return_when="FIRST_COMPLETED")
            finished = {future: future.result() for future in pending if future.done()}
            if finished or client.nthreads():
                worker_seen_at = time.monotonic()
        if time.monotonic() - worker_seen_at > WORKER_WAIT_S:
            raise CiagentError(
                f"the cluster has had no worker for {WORKER_WAIT_S:g} s; nothing was stored",
                hint="Start one with `dask worker ADDRESS`.",
            )
        for future, found in finished.items():
            results[number := pending.pop(future)] = found
            on_result(number, found)
    return results


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except CiagentError:
        raise
    except (Exception, CancelledError) as error:  # whatever a worker or the scheduler raised
        cause = without_url_secrets(f"{type(error).__name__}: {error}".splitlines()[0])
        raise CiagentError(
            f"the cluster failed, and nothing was stored: {cause}",
            hint="See its logs. The scheduler and the workers need this version of ciagent.",
        ) from None


def _fetch_parts(done: JobResult, staging: str, folder: Path) -> None:
    files, root = locate(staging)
    for parts in (translation.parts for translation in done.translations):
        for table, part in parts.items():
            parts[table] = folder / part.name
            with reaching(staging):
                files.get_file(f"{root}/{part.as_posix()}", str(parts[table]))
