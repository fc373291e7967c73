"""Receives OTLP over HTTP on loopback, and imports it until the user stops the command.

A request is acknowledged as soon as it is in the spool. The spool is merged into the store about
once a second, and other commands can use the store in between.
"""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ciagent.core.errors import CiagentError, system_error
from ciagent.ingest.bundles import Piece
from ciagent.ingest.options import ImportOptions
from ciagent.ingest.otlp_server import OtlpServer, RejectedRecords, RequestRefusedError
from ciagent.ingest.pipeline import import_translations
from ciagent.ingest.plugin.fields import content_key
from ciagent.ingest.plugin.importer import Note
from ciagent.ingest.result import ImportResult
from ciagent.ingest.spool import RequestSpool, parts_of
from ciagent.ingest.trace_notes import describe_gap, note_gaps
from ciagent.ingest.translate import Translation, translate
from ciagent.store import Connection, Store
from ciagent.store.merge.trace_gaps import changed_trace_ids, find_trace_gaps, set_changed_traces

HOST = "127.0.0.1"
SPOOL_FOLDER = "listen"
_SOURCE_NAME = "OTLP over HTTP"
_MERGE_INTERVAL_S = 1.0
# After a merge, the store stays free for this many times as long as the merge held it.
_PAUSE_FACTOR = 3
# An evaluation can be exported before the call that it rates.
_SCORE_DELAY_S = 30


def listen(
    store: Store,
    port: int,
    options: ImportOptions,
    say: Callable[[str], None] = lambda line: None,
    stop: threading.Event | None = None,
) -> ImportResult:
    """Returns after `stop` is set or, without one, after Ctrl-C or SIGTERM. Port 0 is any port."""
    options.redactor()  # refuses a bad pattern before anything is received
    try:
        with _locked_spool(store) as spool:
            listener = _Listener(store, spool, options, say)
            if not store.exists():
                with store.write():
                    pass  # creates the store, so that other commands can open it from the start
            server = _start_server(port, listener)
            try:
                with _stop_event(stop) as stopped:
                    say(_instructions(server.server_address[1]))
                    listener.merge_until(stopped)
            finally:
                listener.close()
                server.stop()
            return listener.finish()
    except Timeout:
        raise CiagentError(
            "another `ciagent import --listen` is receiving for this store",
            file=str(store),
            hint="Send the traces to that one, or stop it, or choose another --store.",
        ) from None


def import_leftover_requests(store: Store) -> None:
    """Stores the requests that a listener acknowledged before it was killed."""
    with suppress(Timeout), _locked_spool(store) as spool:
        _Listener(store, spool, ImportOptions(), lambda line: None).finish()


class _Listener:
    def __init__(
        self, store: Store, spool: RequestSpool, options: ImportOptions, say: Callable[[str], None]
    ) -> None:
        self._store, self._spool, self._options, self._say = store, spool, options, say
        self._result = ImportResult(str(store))
        self._trace_ids: set[str] = set()
        self._lock = threading.RLock()
        self._is_open = True

    def accept(self, request: dict[str, Any]) -> RejectedRecords | None:
        piece = Piece(_SOURCE_NAME, content_key(time.time_ns()), 1, [(None, request)])
        with self._lock:
            if not self._is_open:
                raise RequestRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "ciagent is stopping")
            try:
                translation = self._spool.add(partial(self._translate, piece))
            except OSError as error:
                reason = system_error(error, "written", self._store.path).cause
                raise RequestRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, reason) from None
            self._result.records.update(translation.records)
            for note in translation.notes:
                self._result.set_aside(note)
            for problem in translation.problems:
                self._result.set_aside(problem)
        problems = translation.problems
        return RejectedRecords(len(problems), problems[0].cause) if problems else None

    def _translate(self, piece: Piece, number: int, folder: Path) -> Translation:
        translation = translate(number, [piece], self._options, folder)
        for error in translation.refused.values():
            raise RequestRefusedError(HTTPStatus.BAD_REQUEST, error.cause)
        return translation

    def report_refusal(self, refusal: RequestRefusedError) -> None:
        self._say(f"Refused a request: {refusal}.")
        if refusal.status is not HTTPStatus.SERVICE_UNAVAILABLE:  # the exporter will not retry
            hint = "Export with the protocol http/protobuf or http/json, in batches under 32 MB."
            with self._lock:
                self._result.set_aside(CiagentError(str(refusal), file=_SOURCE_NAME, hint=hint))

    def merge_until(self, stopped: threading.Event) -> None:
        pause_s = 0.0
        while not stopped.wait(pause_s):
            started = time.monotonic()
            try:
                if self._merge([request for request in self._spool.requests() if _is_due(request)]):
                    self._say(f"Traces stored so far: {len(self._trace_ids):,}")
            except CiagentError as error:
                self._say(f"The received spans are kept, and will be stored later: {error.cause}.")
                started = time.monotonic()
            pause_s = max(_MERGE_INTERVAL_S, _PAUSE_FACTOR * (time.monotonic() - started))

    def close(self) -> None:
        with self._lock:
            self._is_open = False

    def finish(self) -> ImportResult:
        try:
            self._merge(self._spool.requests())
        except CiagentError as error:
            hint = "The received spans are kept. The next ciagent command will store them."
            raise CiagentError(error.cause, file=error.file, hint=hint) from None
        result, traces = self._result, self._result.traces
        # A trace that arrived in several requests is counted once.
        traces.updated = min(traces.updated, len(self._trace_ids) - traces.new)
        traces.already_stored = len(self._trace_ids) - traces.new - traces.updated
        if self._trace_ids:
            with self._store.read() as db:
                set_changed_traces(db, self._trace_ids)
                note_gaps(find_trace_gaps(db), result)
        return result

    def _merge(self, requests: list[Path]) -> bool:
        if not requests:
            return False
        trace_ids: list[str] = []
        early_notes: set[str] = set()

        def look_at_traces(db: Connection) -> None:
            trace_ids[:] = changed_trace_ids(db)
            # These traces may still be incomplete, so their notes are made at the end instead.
            early_notes.update(map(describe_gap, find_trace_gaps(db)))

        merged = import_translations(
            self._store,
            [Translation(parts=parts_of(request)) for request in requests],
            replace(self._options, after_merge=look_at_traces),
        )
        self._spool.remove(requests)
        with self._lock:
            self._trace_ids.update(trace_ids)
            self._result.committed = True
            for name, tally in merged.tallies.items():
                self._result.tallies[name].add(asdict(tally))
            for text in merged.notes:
                if text not in early_notes:
                    self._result.set_aside(Note(text, dropped=text in merged.dropped))
            for group in merged.left_out:
                problem = CiagentError(group.cause, file=group.file, hint=group.hint)
                self._result.set_aside(problem, group.records)
        return True


def _is_due(request: Path) -> bool:
    return "spans" in parts_of(request) or time.time() - request.stat().st_mtime > _SCORE_DELAY_S


@contextmanager
def _locked_spool(store: Store) -> Iterator[RequestSpool]:
    """Raises `Timeout` if another process holds the spool."""
    folder = store.side_folder(SPOOL_FOLDER)
    with FileLock(folder / "lock", timeout=0):
        yield RequestSpool(folder)


def _start_server(port: int, listener: _Listener) -> OtlpServer:
    try:
        return OtlpServer(HOST, port, listener.accept, listener.report_refusal)
    except OSError as error:
        raise CiagentError(
            f"cannot listen on {HOST}:{port}: {error.strerror}",
            hint="Stop the program that uses that port, or give another: --listen PORT.",
        ) from None


def _instructions(port: int) -> str:
    url = f"http://{HOST}:{port}"
    return (
        f"Listening on {url}. Press Ctrl-C to stop. Run your agent with:\n"
        f"  OTEL_EXPORTER_OTLP_ENDPOINT={url} OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
    )


@contextmanager
def _stop_event(given: threading.Event | None) -> Iterator[threading.Event]:
    if given is not None:
        yield given
        return
    stopped = threading.Event()

    def on_signal(number: int, frame: object) -> None:
        if stopped.is_set():  # a second Ctrl-C does not wait for a busy store
            raise KeyboardInterrupt
        stopped.set()

    previous = {n: signal.signal(n, on_signal) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stopped
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
