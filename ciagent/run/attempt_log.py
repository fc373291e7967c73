"""Finished attempts, kept safe from the moment they end without holding the store.

Each run has a file of JSON lines beside the store. Folding it may be repeated or cut short.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Fault, FaultKind
from ciagent.core.secrets import key_marker
from ciagent.ingest.pipeline import store_records
from ciagent.run.conversation import Conversation
from ciagent.run.result import RunResult
from ciagent.run.stored import attempt_row
from ciagent.store import Store
from ciagent.store.runs import LIVE_SOURCE, MOCK_SOURCE, add_attempts

_FOLDED_AT_ONCE = 32 << 20
_encode = msgspec.json.Encoder(enc_hook=str).encode
_decode = msgspec.json.Decoder(Conversation).decode


class AttemptLog:
    def __init__(self, store: Store, run: RunResult) -> None:
        self._store, self._run_id = store, run.run_id
        self._source = MOCK_SOURCE if run.mock else LIVE_SOURCE
        self._path = store.side_folder("attempts") / f"{run.run_id}.jsonl"
        self._mark_keys = key_marker()
        self._file: IO[bytes] | None = None

    def append(self, talk: Conversation) -> None:
        try:
            # A kill may have torn the line before, which must not take this one with it.
            self._file = self._file or self._path.open("ab")
            self._file.write(b"\n" + self._line(talk))
            self._file.flush()
        except OSError as error:
            raise CiagentError(
                f"an attempt cannot be saved: {error.strerror}",
                file=self._path,
                hint="Free some space, then go on with --resume.",
            ) from None

    def _line(self, talk: Conversation) -> bytes:
        try:
            line = self._mark_keys(_encode(talk))
            _decode(line)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            fault = Fault(FaultKind.CRASH, f"its trace cannot be stored: {error}")
            return _encode(Conversation(case_id=talk.case_id, run=talk.run, fault=fault))
        return line

    def fold(self) -> list[str]:
        """Move the attempts into the store. Gives a note on any step that had to be left out."""
        if self._file:
            self._file.close()
        self._file, notes = None, []
        for batch in self._batches():
            rows = [
                attempt_row(self._run_id, t.case_id, t.run, t.trace_ids, t.ended_by, t.fault)
                for t in batch
            ]
            if spans := [span for talk in batch for span in talk.spans]:
                add = partial(add_attempts, rows=rows)
                left_out = store_records(self._store, self._source, spans, add).left_out
                notes += [f"A captured step was left out: {group.cause}." for group in left_out]
            else:
                with self._store.write() as db:
                    add_attempts(db, rows)
        self._path.unlink(missing_ok=True)
        return notes

    def _batches(self) -> Iterator[list[Conversation]]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            while lines := file.readlines(_FOLDED_AT_ONCE):
                batch = []
                for line in lines:
                    with suppress(msgspec.DecodeError):
                        batch.append(_decode(line))
                yield batch
