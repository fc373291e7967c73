"""A log of finished attempts, which keeps them safe without holding the store.

Each run has a file of JSON lines beside the store. Moving its lines into the store ("folding") can
be repeated or interrupted without harm. Only the process that holds the run's lock may do it.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from ciagent.core.errors import system_error
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.secrets import key_marker
from ciagent.ingest.pipeline import store_records
from ciagent.run.conversation import Conversation
from ciagent.run.garbage_collection import without_collection
from ciagent.run.result import RunResult
from ciagent.run.stored import attempt_row
from ciagent.store import Connection, Store, run_lock
from ciagent.store.runs import LIVE_SOURCE, MOCK_SOURCE, Row, add_attempts, record_spending

_BATCH_BYTES = 32 << 20
_encode = msgspec.json.Encoder(enc_hook=str).encode
_decode = msgspec.json.Decoder(Conversation).decode


def fold_interrupted(store: Store, run: RunResult) -> list[str]:
    """Stores the logged attempts of an unfinished run. Refuses a run that is still running."""
    with run_lock.holding_run(store, run.run_id):
        return AttemptLog(store, run).fold()


def logged_attempts(store: Store, run_id: str) -> Iterator[Conversation]:
    """Reads a run's log without changing it, so the run may still be writing to it."""
    for path in store.side_files(run_lock.FOLDER, f"{run_id}.jsonl"):
        for batch in _batches(path, notes=[]):
            yield from batch


class AttemptLog:
    def __init__(self, store: Store, run: RunResult) -> None:
        self._store, self._run_id = store, run.run_id
        self._source = MOCK_SOURCE if run.mock else LIVE_SOURCE
        self._path = store.side_folder(run_lock.FOLDER) / f"{run.run_id}.jsonl"
        self._mark_keys = key_marker()
        self._file: IO[bytes] | None = None
        self.folded: list[Row] = []
        """The rows of the attempts that `fold` has moved into the store."""

    def append(self, conversation: Conversation) -> None:
        try:
            self._file = self._file or self._path.open("ab", buffering=0)
            # The line starts with its line break, in case a kill cut the previous line short.
            line = b"\n" + self._line(conversation)
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise system_error(error, "written", self._path) from None

    def _line(self, conversation: Conversation) -> bytes:
        try:
            line = self._mark_keys(_encode(conversation))
            _decode(line)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            fault = Fault(FaultKind.CRASH, f"its trace cannot be stored: {error}")
            return _encode(
                msgspec.structs.replace(conversation, trace_ids=[], spans=[], fault=fault)
            )
        return line

    def fold(self) -> list[str]:
        """Moves the attempts into the store. Returns notes on anything that was left out."""
        if self._file:
            self._file.close()
        self._file = None
        notes: list[str] = []
        for batch in _batches(self._path, notes):
            rows = [
                attempt_row(self._run_id, c.case_id, c.run, c.trace_ids, c.ended_by, c.fault)
                for c in batch
            ]
            spent_usd = max(conversation.run_spent_usd for conversation in batch)
            save = partial(self._save, rows=rows, spent_usd=spent_usd)
            if spans := [span for conversation in batch for span in conversation.spans]:
                with without_collection():
                    left_out = store_records(self._store, self._source, spans, save).left_out
                notes += [f"A captured step was left out: {group.cause}." for group in left_out]
            else:
                with self._store.write() as db:
                    save(db)
        self._path.unlink(missing_ok=True)
        return notes

    def _save(self, db: Connection, rows: list[Row], spent_usd: float) -> None:
        add_attempts(db, rows)
        record_spending(db, self._run_id, spent_usd)
        self.folded += rows


def _batches(path: Path, notes: list[str]) -> Iterator[list[Conversation]]:
    number = 0
    with suppress(FileNotFoundError), path.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES):
            batch = []
            for line in lines:
                number += 1
                try:
                    batch += [_decode(line)] if line.strip() else []
                except (msgspec.DecodeError, UnicodeDecodeError):
                    notes.append(f"{path}:{number} was damaged, so its attempt was lost.")
            if batch:
                yield batch
