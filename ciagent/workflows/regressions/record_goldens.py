"""Goldens from the live agent, or from a trace file."""

from dataclasses import replace
from pathlib import Path

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.files.json_document import read_json
from ciagent.core.outcome import PASSING, Status, worst_status
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import Query, Spec, question_key
from ciagent.core.turn import Turn
from ciagent.core.upstream.goldens import golden_in
from ciagent.run.case import Case
from ciagent.run.options import RunOptions
from ciagent.run.result import AttemptResult, RunResult
from ciagent.run.suite.cases import CaseSelection, select_cases
from ciagent.run.suite.execute import run_suite
from ciagent.store import Store
from ciagent.store.turns import read_turns
from ciagent.workflows.regressions.golden_writer import (
    GoldenBatch,
    GoldenResult,
    GoldenWriter,
    check_version,
    needs_judge,
    precheck,
)


def record(
    store: Store,
    spec_file: SpecFile,
    writer: GoldenWriter,
    options: RunOptions,
    *,
    version: str,
    target: str | None = None,
    force: bool = False,
) -> GoldenBatch:
    """Runs each query once, and saves the answers that pass. `force` saves failing ones too."""
    check_version(version)
    selection = select_cases(spec_file, options.tags, baselines=False)
    cases = _targeted(selection.cases, target) if target else selection.cases
    run = run_suite(store, spec_file, CaseSelection(cases, selection.notes), options)
    attempts, turns = first_attempts(store, run)
    batch = GoldenBatch(writer.agent, version, notes=run.notes)
    for case, attempt in zip(cases, attempts, strict=True):
        status = attempt.status
        if attempt.fault or not attempt.last or (status is Status.ERROR and not force):
            saved = GoldenResult(case.title, "error", reason=attempt.problem)
        elif status is Status.FAIL and not force:
            saved = GoldenResult(case.title, "refused", reason=attempt.problem)
        else:
            query = case.outcome if isinstance(case.outcome, Query) else None
            turn = turns[attempt.last.trace_id]
            saved = _noted(writer.save(version, case.title, turn, query, _passed(status)), status)
        batch.goldens.append(saved)
    return batch


def first_attempts(store: Store, run: RunResult) -> tuple[list[AttemptResult], dict[str, Turn]]:
    """Each case's first attempt, and their last turns read again with all their steps."""
    attempts = [case.attempts[0] for case in run.cases]
    with store.read() as db:
        return attempts, read_turns(db, (each.last.trace_id for each in attempts if each.last))


def _targeted(cases: list[Case], target: str) -> list[Case]:
    key = question_key(target)
    exact = [c for c in cases if target == c.case_id or key == question_key(c.title)]
    found = exact or [case for case in cases if key in question_key(case.title)]
    if not found:
        hint = did_you_mean(target, (case.case_id for case in cases)) or "Give part of its text."
        raise CiagentError(f"no query matches {target!r}", hint=hint)
    if len(found) > 1 and not exact:
        raise CiagentError(
            f"{len(found)} queries contain {target!r}, such as {found[0].title!r}",
            hint="Give more of its text, or its id.",
        )
    return found[:1]


def _passed(status: Status) -> bool | None:
    return status in PASSING if status in (*PASSING, Status.FAIL) else None


def _noted(saved: GoldenResult, status: Status) -> GoldenResult:
    notes = {
        Status.SKIP: "this answer has no check, so review it yourself",
        Status.FAIL: "it fails its checks",
        Status.ERROR: "some of its checks could not be run",
    }
    return replace(saved, reason=saved.reason or notes.get(status))


def save_trace(
    path: Path,
    writer: GoldenWriter,
    spec: Spec | None,
    *,
    version: str,
    question: str | None,
    force: bool,
) -> GoldenBatch:
    """From a `ciagent.models.Trace` as JSON, held to the deterministic checks of its query."""
    try:
        golden = golden_in(path, read_json(path), question)
    except CiagentError as error:
        error.hint = (
            "Name it with --query."
            if "names no query" in error.cause
            else "Give a Trace as JSON. For an export, use `ciagent import FILE --golden`."
        )
        raise
    if golden.turn.answer is None:
        raise CiagentError(
            "the trace holds no answer", file=path, hint="Set metadata.final_output."
        )
    query = spec.query_asking(golden.query) if spec else None
    outcomes = precheck(query, golden.turn)
    status = worst_status(outcome.status for outcome in outcomes)
    if status in (Status.FAIL, Status.ERROR) and not force:
        reason = next(outcome.reason for outcome in outcomes if outcome.status is status)
        saved = GoldenResult(
            golden.query, "refused" if status is Status.FAIL else "error", reason=reason
        )
        return GoldenBatch(writer.agent, version, goldens=[saved])
    asked = query.query if query else writer.redacted(golden.query)
    unjudged = query and needs_judge(query) and status in (*PASSING, Status.SKIP)
    saved = writer.save(version, asked, golden.turn, query, None if unjudged else _passed(status))
    if unjudged:
        saved = replace(
            saved, reason=saved.reason or "its rubrics were not judged, so review it yourself"
        )
    return GoldenBatch(writer.agent, version, goldens=[_noted(saved, status)])
