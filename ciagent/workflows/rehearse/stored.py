"""A rehearsal's way into the store and back."""

from collections.abc import Sequence

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.jsontext import json_text
from ciagent.run.result import AttemptResult, RunResult
from ciagent.store import Store
from ciagent.store.runs import replace_rows
from ciagent.store.sql import sql_literal
from ciagent.workflows.rehearse.record import WITNESS_SPAN, SweepRecord, Witness
from ciagent.workflows.rehearse.result import Rehearsal
from ciagent.workflows.rehearse.summary import Witnesses, summarise

COMMAND = "rehearse"


def save_record(store: Store, run_id: str, record: SweepRecord) -> None:
    row = {"run_id": run_id, "record": json_text(msgspec.to_builtins(record))}
    with store.write() as db:
        replace_rows(db, "rehearsals", run_id, [row])


def read_record(store: Store, run_id: str) -> SweepRecord:
    with store.read() as db:
        query = f"SELECT record FROM data.rehearsals WHERE run_id = {sql_literal(run_id)}"
        row = db.execute(query).fetchone()
    if row is None:
        raise CiagentError(f"the run {run_id} holds no rehearsal", hint="Run `ciagent rehearse`.")
    return msgspec.json.decode(row[0], type=SweepRecord)


def read_witnesses(store: Store, attempts: Sequence[AttemptResult]) -> Witnesses:
    keys = {a.last.trace_id: (a.case_id, a.run) for a in attempts if a.last}
    with store.read() as db:
        rows = db.execute(
            f"SELECT trace_id, attributes FROM trace_attributes WHERE name = '{WITNESS_SPAN}' "
            f"AND trace_id IN (SELECT unnest({sql_literal(json_text([*keys]))}::JSON::VARCHAR[]))"
        ).fetchall()
    return {keys[trace_id]: msgspec.json.decode(seen, type=Witness) for trace_id, seen in rows}


def rehearsal_of(store: Store, run: RunResult) -> Rehearsal:
    attempts = [attempt for case in run.cases for attempt in case.attempts]
    return summarise(run, read_record(store, run.run_id), read_witnesses(store, attempts))
