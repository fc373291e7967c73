"""Saves a rehearsal's records in the store, and builds its report from them."""

from collections.abc import Sequence

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import json_text
from ciagent.run.result import AttemptResult, RunResult
from ciagent.store import Store, rehearsals
from ciagent.workflows.rehearse.record import CALL_SUMMARY_SPAN, CallSummary, SweepRecord
from ciagent.workflows.rehearse.result import Rehearsal
from ciagent.workflows.rehearse.summary import CallSummaries, summarise


def save_record(store: Store, run_id: str, record: SweepRecord) -> None:
    with store.write() as db:
        rehearsals.save_rehearsal(db, run_id, json_text(msgspec.to_builtins(record)))


def read_record(store: Store, run_id: str) -> SweepRecord:
    with store.read() as db:
        record = rehearsals.read_rehearsal(db, run_id)
    if record is None:
        raise CiagentError(f"the run {run_id} holds no rehearsal", hint="Run `ciagent rehearse`.")
    return msgspec.json.decode(record, type=SweepRecord)


def read_call_summaries(store: Store, attempts: Sequence[AttemptResult]) -> CallSummaries:
    keys = {a.last.trace_id: (a.case_id, a.run) for a in attempts if a.last}
    with store.read() as db:
        found = rehearsals.span_attributes(db, CALL_SUMMARY_SPAN, [*keys])
    return {keys[key]: msgspec.json.decode(text, type=CallSummary) for key, text in found.items()}


def rehearsal_of(store: Store, run: RunResult) -> Rehearsal:
    attempts = [attempt for case in run.cases for attempt in case.attempts]
    return summarise(run, read_record(store, run.run_id), read_call_summaries(store, attempts))
