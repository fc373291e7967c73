"""`ciagent test`: a fresh run, the rest of an interrupted one, or stored answers graded again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.core.spec.schema import question_key
from ciagent.judge.base import digest
from ciagent.run import stored
from ciagent.run.attempt_log import fold_interrupted
from ciagent.run.case import Case
from ciagent.run.mock import mocked
from ciagent.run.result import Gate, RunResult
from ciagent.run.runner import RunOptions, grade_stored, run_cases
from ciagent.run.suite.cases import CaseSelection, select_cases
from ciagent.store import Store
from ciagent.store.runs import rows_of

COMMAND = "test"
SAMPLE_SPEC = Path(__file__).parent / "sample_spec.yaml"


def run_suite(
    store: Store,
    spec_file: SpecFile,
    selection: CaseSelection,
    options: RunOptions,
    resume: RunResult | None = None,
) -> RunResult:
    notes = [*options.notes, *selection.notes]
    if options.mock:
        cases, more = mocked(selection.cases, options.runs)
        notes += more
    else:
        from ciagent.agents.lookup import open_agent

        agent = open_agent(spec_file)
        cases = [replace(case, agent=agent) for case in selection.cases]
    return run_cases(store, cases, replace(options, notes=notes), resume)


def fresh_answers(
    store: Store, spec_file: SpecFile, options: RunOptions, most: int | None
) -> tuple[list[str], list[str]]:
    """The traces of one unjudged answer to each query, and why any other is missing."""
    selection = select_cases(spec_file)
    sample = sorted(selection.cases, key=lambda case: digest(case.case_id))[:most]
    options = replace(options, skip_rubrics=True)
    result = run_suite(store, spec_file, replace(selection, cases=sample), options)
    attempts = [attempt for case in result.cases for attempt in case.attempts]
    answered = [a.last.trace_id for a in attempts if a.last and not a.fault]
    return answered, [attempt.fault.message for attempt in attempts if attempt.fault]


def resume_suite(
    store: Store, spec_file: SpecFile, selection: CaseSelection, options: RunOptions, name: str
) -> RunResult:
    """With the queries, the number of runs and the gate that it was started with."""
    run = stored.find_interrupted(store, name, options.command, options.name)
    same, lost = _same_questions(store, run, selection.cases)
    if lost:
        raise CiagentError(
            f"the run {run.run_id} asks {lost[0]!r}, which is no longer selected",
            file=spec_file.path,
            hint="Put the query back, or start a new run.",
        )
    options = replace(options, runs=len(run.runs), gate=run.gate, mock=run.mock)
    return run_suite(store, spec_file, replace(selection, cases=same), options, run)


def rescore_suite(
    store: Store, selection: CaseSelection, options: RunOptions, name: str
) -> RunResult:
    """Calls no agent. The judge is asked only about rubrics that it has not seen."""
    runs = stored.stored_runs(store)
    if name == stored.LATEST:
        runs = [run for run in runs if (run.command, run.name) == (options.command, options.name)]
    run = stored.find_run(runs, name)
    if run.ended_at is None:
        fold_interrupted(store, run)
    same = {case.case_id for case in _same_questions(store, run, selection.cases)[0]}
    with store.read() as db:
        attempts = [row for row in rows_of(db, "attempts", run.run_id) if row["case_id"] in same]
    if not attempts:
        raise CiagentError(
            f"the run {run.run_id} has no answer to any of these queries",
            hint="Choose another run, or test the agent.",
        )
    notes = [*options.notes, *selection.notes]
    if name == stored.LATEST and run.mock:
        notes.append(stored.mock_note(runs))
    if run.ended_at is None and len(attempts) < len(same) * len(run.runs):
        stored.require_ended(store, run)
    if unanswered := len(selection.cases) - len({row["case_id"] for row in attempts}):
        notes.append(f"Queries that the run did not ask were skipped: {unanswered:,}.")
    options = replace(options, mock=run.mock, notes=notes, gate=_gate_for(run, options))
    return grade_stored(store, selection.cases, attempts, options, run.rescored_from or run.run_id)


def _gate_for(run: RunResult, options: RunOptions) -> Gate:
    """Without flags, the run's own, or a run that had failed would pass with nothing changed."""
    if options.gate.quorum and options.runs != len(run.runs):
        raise CiagentError(
            f"the quorum is of {options.runs} runs, and {run.run_id} has {len(run.runs)}",
            hint=f"Write it as K/{len(run.runs)}.",
        )
    return run.gate if options.gate == Gate() and run.command == options.command else options.gate


def _same_questions(
    store: Store, run: RunResult, cases: Sequence[Case]
) -> tuple[list[Case], list[str]]:
    """The cases that ask what the run asked, and the run's questions that none of them asks."""
    with store.read() as db:
        asked = {row["case_id"]: row["title"] for row in rows_of(db, "cases", run.run_id)}
    same = [
        case
        for case in cases
        if case.case_id in asked
        and (
            run.command == stored.IMPORTED
            or question_key(asked[case.case_id]) == question_key(case.title)
        )
    ]
    kept = {case.case_id for case in same}
    return same, [title for case_id, title in asked.items() if case_id not in kept]
