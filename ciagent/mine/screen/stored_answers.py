"""Screens the answers in the store, and stores what was found."""

import hashlib
import io
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from ciagent import mine
from ciagent.checks import facts
from ciagent.core.errors import CiagentError
from ciagent.core.files.scratch import scratch_folder
from ciagent.core.progress import ShowProgress
from ciagent.core.version import __version__
from ciagent.ingest.workers import default_workers, map_in_order
from ciagent.mine.claims.signals import DEFAULT_WEIGHTS
from ciagent.mine.kb import KnowledgeBase, read_kb
from ciagent.mine.screen.batches import BatchResult, screen_batch
from ciagent.mine.screen.result import AnswerText, FlaggedClaim, RiskyAnswer, Screening
from ciagent.mine.screen.risk import fit_weights
from ciagent.store import Connection, Store, screen

_MAX_FINDINGS = 1000
_MAX_TO_REVIEW = 20
_BATCH_ANSWERS = 250
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_WRITE = 50_000
_SESSION_ANSWERS_PER_READ = 1000
_RULE_FOLDERS = [Path(folder) for package in (mine, facts) for folder in package.__path__]

MapBatches = Callable[[Callable[[int, bytes], BatchResult], Iterator[bytes]], Iterator[BatchResult]]
"""Calls a job with the number and the content of each batch, and yields the results."""


def screen_answers(
    *,
    kb: KnowledgeBase | str | os.PathLike[str] | None = None,
    store: Store | str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: ShowProgress = lambda done, total: None,
) -> Screening:
    """Check the figures of every stored answer against `kb` and what the answer retrieved.

    An answer that has not changed since it was screened with the same knowledge base and rules
    keeps its result. Unless `dry_run` is set, the results go to the views `outcomes` and `risk`.
    `workers=None` uses every core, as the command does. A script then needs Python's
    `if __name__ == "__main__"` guard, because the workers import it.
    `scheduler` is the address of a Dask cluster to screen on.
    """
    store = store if isinstance(store, Store) else Store(store)
    kb = kb if kb is None or isinstance(kb, KnowledgeBase) else read_kb(kb)
    if scheduler:
        from ciagent.mine.screen.on_cluster import screen_on_cluster

        result = screen_on_cluster(scheduler, kb, store, dry_run, progress)
    else:
        on_this_machine = partial(map_in_order, workers=workers or default_workers())
        result = screen_store(kb, store, dry_run, progress, on_this_machine)
    if not result.counts:
        raise CiagentError(
            "the store holds no answers to screen",
            file=str(store),
            hint="Import traces that include the text of their answers.",
        )
    return result


def screen_store(
    kb: KnowledgeBase | None,
    store: Store,
    dry_run: bool,
    progress: ShowProgress,
    map_batches: MapBatches,
) -> Screening:
    if not dry_run:
        store.require_writable()
    blocks = kb.blocks if kb else []
    settings = hashlib.sha256(msgspec.json.encode([__version__, _rules(), blocks])).hexdigest()
    with scratch_folder() as folder:
        path = folder / "answers.jsonl.zst"
        with store.read() as db:
            pending = screen.find_pending(db, settings)
            counts, without_sources = screen.count_unchanged(db)
            has_verdicts = screen.has_verdicts(db)
            failures = screen.unchanged_failures(db, _MAX_FINDINGS)
            findings = [FlaggedClaim(AnswerText(*row[:3]), row[3]) for row in failures]
            screen.write_pending(db, settings, path)
        if not (unchanged := counts.total()) and not pending:
            return Screening(kb, counts, 0, [], [], 0, False, 0, has_verdicts)
        unsaved = BatchResult()
        for batch in _screen_pending(store, settings, path, pickle.dumps(blocks), map_batches):
            counts += Counter(row["result"] for row in batch.screened)
            findings = first_findings(findings + batch.flagged)
            without_sources += sum(row["signals"] is None for row in batch.screened)
            progress(counts.total() - unchanged, pending)
            if not dry_run:
                unsaved = _save_when_full(store, unsaved, batch)
    to_review, labels = ([], 0) if dry_run else _save_and_rank(store, unsaved)
    return Screening(
        kb,
        counts,
        unchanged,
        findings,
        to_review,
        labels,
        not dry_run,
        without_sources,
        has_verdicts,
    )


def _rules() -> list[str]:
    """Return the source of the rules, which can change while the version stays the same."""
    files = (path for folder in _RULE_FOLDERS for path in sorted(folder.rglob("*.py")))
    return [path.read_text(encoding="utf-8") for path in files]


def _screen_pending(
    store: Store, settings: str, path: Path, blocks: bytes, map_batches: MapBatches
) -> Iterator[BatchResult]:
    """Screen the answers in `path`, then those that need their session's earlier context."""
    job = partial(screen_batch, blocks)
    postponed: list[str] = []
    for batch in map_batches(job, _batches(path)):
        postponed += batch.postponed
        yield batch

    def with_earlier_context() -> Iterator[bytes]:
        for start in range(0, len(postponed), _SESSION_ANSWERS_PER_READ):
            trace_ids = postponed[start : start + _SESSION_ANSWERS_PER_READ]
            with store.read() as db:
                screen.write_with_earlier_context(db, settings, trace_ids, path)
            yield from _batches(path)

    yield from map_batches(job, with_earlier_context())


def _batches(path: Path) -> Iterator[bytes]:
    import zstandard

    lines: list[bytes] = []
    size = 0
    with path.open("rb") as file:
        stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        for line in io.BufferedReader(stream, 2**20):
            lines.append(line)
            size += len(line)
            if len(lines) >= _BATCH_ANSWERS or size >= _BATCH_BYTES:
                yield b"".join(lines)
                lines, size = [], 0
    if lines:
        yield b"".join(lines)


def first_findings(findings: list[FlaggedClaim]) -> list[FlaggedClaim]:
    return sorted(findings, key=_report_order)[:_MAX_FINDINGS]


def _report_order(flagged: FlaggedClaim) -> tuple[str, str, str]:
    return flagged.outcome.cause or "", flagged.answer.trace_id, flagged.outcome.reason


def _save_when_full(store: Store, unsaved: BatchResult, batch: BatchResult) -> BatchResult:
    """Add a batch to the unsaved rows. Saving as it goes bounds memory, and survives Ctrl-C."""
    unsaved.screened += batch.screened
    unsaved.outcomes += batch.outcomes
    if len(unsaved.screened) + len(unsaved.outcomes) < _ROWS_PER_WRITE:
        return unsaved
    with store.write() as db:
        screen.replace_results(db, unsaved.screened, unsaved.outcomes)
    return BatchResult()


def _save_and_rank(store: Store, unsaved: BatchResult) -> tuple[list[RiskyAnswer], int]:
    with store.write() as db:
        screen.replace_results(db, unsaved.screened, unsaved.outcomes)
        return rank(db)


def rank(db: Connection) -> tuple[list[RiskyAnswer], int]:
    """Return the riskiest answers, and the number of labels that the ranking was fitted to."""
    labelled = screen.labelled_signals(db)
    fitted = fit_weights(labelled)
    screen.update_risk(db, fitted or DEFAULT_WEIGHTS)
    riskiest = screen.riskiest_unflagged(db, _MAX_TO_REVIEW)
    to_review = [RiskyAnswer(AnswerText(*row[:3]), row[3]) for row in riskiest]
    return to_review, len(labelled) if fitted else 0
