"""Translating files on the workers, which leave the parts in the staging folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.ingest.cluster.client import Cluster, connected
from ciagent.ingest.cluster.staging import staging_folder
from ciagent.ingest.file_jobs import Job, JobResult, Survey, do_job, grouped, size_of, survey
from ciagent.ingest.inputs import InputFile
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.result import ImportResult
from ciagent.ingest.translate import Translation
from ciagent.store import Store
from ciagent.store.shares.shared_folder import SharedFolder

JOB_BYTES = 32 * 2**20


def refuse_pipes(files: Sequence[InputFile]) -> None:
    for file in (file for file in files if file.size is None and not file.url):
        if file.name == "stdin" or Path(file.path).exists():
            raise CiagentError("a cluster cannot read a pipe", file=file.name, hint="Name a file.")


def translate_for_a_store_file(
    files: Sequence[InputFile],
    options: ImportOptions,
    store: Store,
    folder: Path,
    result: ImportResult,
    advance: Callable[[int], None],
) -> list[Translation]:
    """The parts end up in `folder`, so that the merge never waits for a network."""
    refuse_pipes(files)
    with (
        staging_folder(options.staging, store) as staging,
        connected(str(options.scheduler)) as cluster,
    ):
        fetch = partial(_fetch_parts, staging, folder)
        done = translate_files(cluster, files, options, staging, result, advance, fetch)
    return [translation for job in done for translation in job.translations]


def translate_files(
    cluster: Cluster,
    files: Sequence[InputFile],
    options: ImportOptions,
    staging: SharedFolder,
    result: ImportResult,
    advance: Callable[[int], None],
    on_result: Callable[[JobResult], None] = lambda done: None,
) -> list[JobResult]:
    large = [file for file in files if (file.size or 0) > JOB_BYTES]
    surveyed = cluster.run([partial(survey, file, JOB_BYTES, options.encoding) for file in large])
    surveys = dict(zip(large, surveyed, strict=True))
    in_order: list[Job] = []
    for found in (surveys.get(file) or Survey([[file]]) for file in files):
        in_order += found.jobs
        for problem in found.problems:
            result.set_aside(problem)
    jobs = list(grouped(in_order, JOB_BYTES))

    def finish(number: int, done: JobResult) -> None:
        on_result(done)
        advance(size_of(jobs[number]))

    work = partial(do_job, options=replace(options, after_merge=None), staging=staging.place)
    all_done = cluster.run([partial(work, *numbered) for numbered in enumerate(jobs)], finish)
    for entry in (entry for done in all_done for entry in done.set_aside):
        result.set_aside(entry)
    return all_done


def _fetch_parts(staging: SharedFolder, folder: Path, done: JobResult) -> None:
    for parts in (translation.parts for translation in done.translations):
        for table, part in parts.items():
            [parts[table]] = staging.download([part.as_posix()], folder)
