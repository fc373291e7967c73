"""`ciagent test`: a fresh run, the rest of an interrupted one, or stored answers graded again."""

from dataclasses import replace
from pathlib import Path

from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile
from ciagent.run import stored
from ciagent.run.attempt_log import fold_interrupted
from ciagent.run.mock import mocked
from ciagent.run.options import RunOptions
from ciagent.run.result import Gate, RunResult
from ciagent.run.resume import cases_of_run, resumed
from ciagent.run.runner import grade_stored, run_cases
from ciagent.run.setup import set_up_run
from ciagent.run.suite.cases import CaseSelection, select_cases
from ciagent.store import Store
from ciagent.store.runs import rows_of

SAMPLE_SPEC = Path(__file__).parent / "sample_spec.yaml"


def run_suite(
    store: Store, spec_file: SpecFile, selection: CaseSelection, options: RunOptions
) -> RunResult:
    resume, options, cases = resumed(store, options, spec_file.spec.agent, selection.cases)
    notes = [*options.notes, *selection.notes]
    if options.mock:
        cases, more = mocked(cases, options.runs)
        notes += more
    else:
        from ciagent.agents.lookup import open_agent

        agent = open_agent(spec_file)
        cases = [replace(case, agent=agent) for case in cases]
    return run_cases(store, cases, set_up_run(spec_file, replace(options, notes=notes)), resume)


def fresh_answers(
    store: Store, spec_file: SpecFile, options: RunOptions, limit: int | None
) -> tuple[list[str], list[str]]:
    """The traces of one unjudged answer to each query, and why any other is missing."""
    selection = select_cases(spec_file)
    sample = sorted(selection.cases, key=lambda case: digest(case.case_id))[:limit]
    options = replace(options, skip_rubrics=True)
    result = run_suite(store, spec_file, replace(selection, cases=sample), options)
    attempts = [attempt for case in result.cases for attempt in case.attempts]
    answered = [a.last.trace_id for a in attempts if a.last and not a.fault]
    return answered, [attempt.fault.message for attempt in attempts if attempt.fault]


def rescore_suite(
    store: Store, spec_file: SpecFile, selection: CaseSelection, options: RunOptions, name: str
) -> RunResult:
    """Calls no agent. The judge is asked only about rubrics that it has not seen."""
    runs = stored.stored_runs(store)
    if name == stored.LATEST:
        own = (options.command, spec_file.spec.agent)
        runs = [run for run in runs if (run.command, run.name) == own]
    run = stored.find_run(runs, name)
    if run.ended_at is None:
        fold_interrupted(store, run)
    same = {case.case_id for case in cases_of_run(store, run, selection.cases)[0]}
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
        notes.append(f"Skipped {unanswered:,} of the queries, because the run did not ask them.")
    options = replace(options, mock=run.mock, notes=notes, gate=_gate_for(run, options))
    setup = set_up_run(spec_file, options)
    return grade_stored(store, selection.cases, attempts, setup, run.rescored_from or run.run_id)


def _gate_for(run: RunResult, options: RunOptions) -> Gate:
    """Without flags, keeps the run's own gate. Otherwise a failed run could pass unchanged."""
    if options.gate.quorum and options.runs != len(run.runs):
        raise CiagentError(
            f"the quorum is of {options.runs} runs, and {run.run_id} has {len(run.runs)}",
            hint=f"Write it as K/{len(run.runs)}.",
        )
    return run.gate if options.gate == Gate() and run.command == options.command else options.gate
