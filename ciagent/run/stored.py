"""Saving a run in the store, and finding and loading it again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.jsontext import json_text
from ciagent.core.ordering import natural_order
from ciagent.core.outcome import Fault, FaultKind, Layer, Outcome, Status
from ciagent.core.trace import SpanKind
from ciagent.core.turn import Turn
from ciagent.run.case import Case
from ciagent.run.result import (
    AttemptResult,
    CaseResult,
    Flip,
    FlipSource,
    Gate,
    GradedTurn,
    RunResult,
    Watched,
)
from ciagent.store import Connection, Store
from ciagent.store.checks import outcome_row
from ciagent.store.run_lock import is_running, still_running
from ciagent.store.runs import Row, list_runs, narrow_passes, replace_rows, rows_of
from ciagent.store.turns import read_turns

IMPORTED = "import"
LATEST = "latest"
TURNS_AT_ONCE = 5_000
_NARROW_PASSES_TO_WATCH = 2
_NEW_RUN_HINT = "Start a new run without --resume."


def save_run(db: Connection, result: RunResult, cases: Sequence[Case]) -> None:
    """Saves the run and its cases. Once it has ended, also saves its attempts and outcomes."""
    run_id = result.run_id
    names = (
        "run_id",
        "command",
        "name",
        "mock",
        "started_at",
        "ended_at",
        "rescored_from",
        "notes",
        "resume_command",
        "spent_usd",
    )
    run = {name: getattr(result, name) for name in names}
    run |= {"gate": json_text(result.gate), "settings": json_text(result.settings)}
    replace_rows(db, "runs", run_id, [run | {"runs": len(result.runs)}])
    graded = {case.case_id: case for case in result.cases}
    rows = [
        _case_row(case, graded.get(case.case_id)) | {"run_id": run_id, "position": position}
        for position, case in enumerate(cases)
    ]
    replace_rows(db, "cases", run_id, rows)
    if result.ended_at is None:
        return
    attempts = [attempt for case in result.cases for attempt in case.attempts]
    replace_rows(db, "attempts", run_id, [_attempt_row(run_id, attempt) for attempt in attempts])
    outcomes = [row for attempt in attempts for row in _outcome_rows(run_id, attempt)]
    replace_rows(db, "outcomes", run_id, outcomes)


def _case_row(case: Case, graded: CaseResult | None) -> Row:
    flip = graded and graded.flip
    return {
        "case_id": case.case_id,
        "title": case.title,
        "tags": list(case.tags),
        "definition": json_text(case.definition),
        "xfail": case.xfail,
        "verdict": graded and graded.verdict,
        "flip_source": flip and flip.source,
        "flip_reason": flip and flip.reason,
        "flip_confirmed": flip and flip.confirmed,
    }


def attempt_row(
    run_id: str,
    case_id: str,
    run: str,
    trace_ids: list[str],
    ended_by: str | None,
    fault: Fault | None,
) -> Row:
    return {
        "run_id": run_id,
        "case_id": case_id,
        "run": run,
        "trace_ids": trace_ids,
        "ended_by": ended_by,
        "fault_kind": fault and fault.kind,
        "fault": fault and fault.message,
        "fault_provider": fault and fault.provider,
    }


def _attempt_row(run_id: str, a: AttemptResult) -> Row:
    trace_ids = [graded.turn.trace_id for graded in a.turns]
    row = attempt_row(run_id, a.case_id, a.run, trace_ids, a.ended_by, a.fault)
    return row | {"status": a.status}


def _outcome_rows(run_id: str, attempt: AttemptResult) -> list[Row]:
    place = {"run_id": run_id, "case_id": attempt.case_id, "run": attempt.run, "origin": "spec"}
    pairs = ((g.turn.trace_id, outcome) for g in attempt.turns for outcome in g.outcomes)
    return [
        outcome_row(outcome, trace_id=trace_id, position=position, **place)
        for position, (trace_id, outcome) in enumerate(pairs)
    ]


def stored_runs(store: Store) -> list[RunResult]:
    """All runs without their cases, the latest first."""
    if not store.exists():
        return []
    with store.read() as db:
        return [_head(row) for row in list_runs(db)]


def _head(row: Row) -> RunResult:
    gate, runs, notes = row.pop("gate"), row.pop("runs"), row.pop("notes")
    row["settings"] = msgspec.json.decode(row["settings"] or "null")
    return RunResult(
        **row,
        runs=[str(number + 1) for number in range(runs or 0)],
        gate=msgspec.json.decode(gate or "{}", type=Gate),
        notes=notes or [],
    )


def find_run(runs: Sequence[RunResult], name: str) -> RunResult:
    """By its id or the start of it, by an imported dataset's name, or `latest`."""
    if not runs:
        raise CiagentError(
            "the store holds no such run",
            hint="Run `ciagent test`, or import a table with the columns case, run and passed.",
        )
    exact = [run for run in runs if run.run_id in (name, f"{IMPORTED}:{name}")]
    found = runs[:1] if name == LATEST else exact or [r for r in runs if r.run_id.startswith(name)]
    if name == LATEST and found[0].mock:
        return replace(found[0], notes=[*found[0].notes, mock_note(runs)])
    if len(found) == 1:
        return found[0]
    ids = [run.run_id for run in found or runs]
    hint = None if found else did_you_mean(name, ids)
    raise CiagentError(
        f"{'several runs begin with' if found else 'there is no run'} {name!r}",
        hint=hint or f"The latest are: {', '.join(ids[:5])}.",
    )


def mock_note(runs: Sequence[RunResult]) -> str:
    real = next((run for run in runs if not run.mock), None)
    other = f" The latest run of a real agent is {real.run_id}." if real else ""
    return f"The latest run is a mock run, which tested no agent.{other}"


def resume_command(run: RunResult) -> str:
    return f"{run.resume_command or f'ciagent {run.command}'} --resume {run.run_id}"


def require_ended(store: Store, run: RunResult) -> None:
    if run.ended_at is not None:
        return
    if is_running(store, run.run_id):
        raise still_running(run.run_id)
    raise CiagentError(
        f"the run {run.run_id} was interrupted",
        hint=f"Finish it with `{resume_command(run)}`, or name another run.",
    )


def find_interrupted(store: Store, name: str, command: str, agent: str | None) -> RunResult:
    """`latest` passes over runs that are still running. Without `agent`, any agent's run fits."""
    own = [r for r in stored_runs(store) if r.command == command and agent in (None, r.name)]
    if name == LATEST:
        unfinished = [run for run in own if run.ended_at is None]
        own = [run for run in unfinished if not is_running(store, run.run_id)] or unfinished
        if not own:
            cause = f"no run of {agent or command} was interrupted"
            raise CiagentError(cause, hint=_NEW_RUN_HINT)
    run = find_run(own, name)
    if run.ended_at:
        raise CiagentError(f"the run {run.run_id} has ended", hint=_NEW_RUN_HINT)
    if is_running(store, run.run_id):
        raise still_running(run.run_id)
    return run


def load_run(store: Store, head: RunResult) -> RunResult:
    """The run with all its attempts. An imported run's cases have no flip and no verdict yet."""
    with store.read() as db:
        rows = rows_of(db, "attempts", head.run_id)
        attempts = {}
        for start in range(0, len(rows), TURNS_AT_ONCE):
            for attempt in read_attempts(db, rows[start : start + TURNS_AT_ONCE]):
                attempts[attempt.case_id, attempt.run] = drop_steps(attempt)
        for row in rows if head.command == IMPORTED else ():
            attempts[row["case_id"], row["run"]].recorded = Status(row["status"])
        for row in rows_of(db, "outcomes", head.run_id):
            for graded in attempts[row["case_id"], row["run"]].turns:
                if graded.turn.trace_id == row["trace_id"]:
                    graded.outcomes.append(_outcome(row))
        runs = head.runs or sorted({run for _, run in attempts}, key=natural_order)
        by_case = defaultdict(list)
        for attempt in sorted(attempts.values(), key=lambda attempt: natural_order(attempt.run)):
            by_case[attempt.case_id].append(attempt)
        cases = [_case(row, by_case[row["case_id"]]) for row in rows_of(db, "cases", head.run_id)]
        result = replace(head, runs=runs, cases=cases)
        result.watchlist = watchlist(db, result)
    return result


def read_attempts(db: Connection, rows: Sequence[Row]) -> list[AttemptResult]:
    """The attempts of these rows, ungraded, with every step of their turns."""
    turns = read_turns(db, (trace_id for row in rows for trace_id in row["trace_ids"]))
    return [
        AttemptResult(
            row["case_id"],
            row["run"],
            [GradedTurn(turns.get(key) or Turn(key, None, None)) for key in row["trace_ids"]],
            row["fault_kind"]
            and Fault(FaultKind(row["fault_kind"]), row["fault"], row["fault_provider"]),
            row["ended_by"],
        )
        for row in rows
    ]


def drop_steps(attempt: AttemptResult) -> AttemptResult:
    """Drop the steps that only checks need: prompts are most of a trace."""
    for graded in attempt.turns:
        if graded.turn.spans:
            kept = tuple(span for span in graded.turn.spans if span.kind is SpanKind.RETRIEVER)
            graded.turn = replace(graded.turn, spans=kept)
    return attempt


def watchlist(db: Connection, result: RunResult) -> list[Watched]:
    if result.gate.quorum is None or result.mock:
        return []
    history = {case_id: counts for case_id, *counts in narrow_passes(db, result.run_id)}
    return [
        Watched(case.case_id, case.title, *history[case.case_id])
        for case in result.cases
        if history.get(case.case_id, [0])[0] >= _NARROW_PASSES_TO_WATCH
    ]


def _case(row: Row, attempts: list[AttemptResult]) -> CaseResult:
    source = row["flip_source"]
    flip = source and Flip(FlipSource(source), row["flip_reason"], row["flip_confirmed"])
    verdict = Status(row["verdict"] or Status.SKIP)
    tags, xfail = row["tags"] or [], bool(row["xfail"])
    return CaseResult(row["case_id"], row["title"], tags, attempts, flip, verdict, xfail)


def _outcome(row: Row) -> Outcome:
    row |= {"check": row["check_name"], "status": Status(row["status"])}
    row["layer"] = Layer(row["layer"])
    return Outcome(**{name: row[name] for name in Outcome.__slots__})
