"""Running cases, finishing an interrupted run, and grading stored attempts again."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress

from ciagent.checks.cost import Usage
from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.ordering import natural_order
from ciagent.core.times import utc_now
from ciagent.judge.llm import run_to_end
from ciagent.run import stored
from ciagent.run.attempt_log import AttemptLog
from ciagent.run.case import Case
from ciagent.run.conversation import converse
from ciagent.run.flips import explain_flip, needs_rejudging
from ciagent.run.gate import verdict_of
from ciagent.run.grade import Grader
from ciagent.run.rejudge import by_rubrics, rejudge
from ciagent.run.result import CaseResult, RunResult
from ciagent.run.resume import settings_to_store
from ciagent.run.setup import RunSetup, require_judges
from ciagent.run.step_timer import StepTimer
from ciagent.store import Store
from ciagent.store.run_lock import holding_run, remove_lock
from ciagent.store.runs import Row, recent_usage, record_spending, rows_of

_EARLIER = "before the interruption"


def run_cases(
    store: Store, cases: Sequence[Case], setup: RunSetup, resume: RunResult | None = None
) -> RunResult:
    """Runs and grades the cases. With `resume`, only that run's missing attempts are made."""
    if setup.options.gate.flaky_sources and setup.options.runs == 1:
        raise CiagentError("one run cannot show a flip", hint="Add --runs 3.")
    if not setup.options.mock:
        refuse_without_consent("the agent")
    grader = _grader(cases, setup)
    result = _new_run(setup, [str(number + 1) for number in range(setup.options.runs)])
    if resume:
        result.run_id, result.started_at = resume.run_id, resume.started_at
    with holding_run(store, result.run_id):
        if resume and (resume := _stored_head(store, resume)).ended_at:
            raise CiagentError(
                f"another process has just finished the run {resume.run_id}",
                hint=f"See it with `ciagent report {resume.run_id}`.",
            )
        result.spent_usd = resume.spent_usd if resume else None
        with store.write() as db:
            stored.save_run(db, result, cases)
        if setup.options.started:
            setup.options.started(result.run_id)
        try:
            rows = _complete_attempts(store, result, cases, setup, is_resumed=bool(resume))
            _conclude(store, result, cases, rows, grader, setup)
        except KeyboardInterrupt:
            with suppress(CiagentError), store.write() as db:
                record_spending(db, result.run_id, setup.budget.spent_usd)
            raise
    remove_lock(store, result.run_id)
    return result


def _stored_head(store: Store, run: RunResult) -> RunResult:
    return stored.find_run(stored.stored_runs(store), run.run_id)


def _complete_attempts(
    store: Store, result: RunResult, cases: Sequence[Case], setup: RunSetup, *, is_resumed: bool
) -> list[Row]:
    """Makes the attempts that the store does not have yet, and returns the rows of all."""
    earlier: list[Row] = []
    if is_resumed:
        result.notes += AttemptLog(store, result).fold()
        if spent_usd := _stored_head(store, result).spent_usd:
            setup.budget.pay(_EARLIER, spent_usd)
        with store.read() as db:
            earlier = rows_of(db, "attempts", result.run_id)
        kept = f"kept {len(earlier):,} finished attempts"
        result.notes.append(f"Resumed {result.run_id}, and {kept}.")
    log = AttemptLog(store, result)
    done = {(row["case_id"], row["run"]) for row in earlier}
    try:
        result.notes += run_to_end(_make_attempts(cases, setup, done, log))
    except KeyboardInterrupt:
        with suppress(CiagentError):  # else --resume folds it
            log.fold()
        raise
    result.notes += (lost := log.fold())
    rows = earlier + log.folded
    expected = {(case.case_id, run) for case in cases for run in result.runs}
    if missing := len(expected - {(row["case_id"], row["run"]) for row in rows}):
        raise CiagentError(
            " ".join(
                [f"{missing:,} of {len(expected):,} attempts did not reach the store.", *lost]
            ),
            hint=f"Make them again with `{stored.resume_command(result)}`.",
        )
    return rows


def grade_stored(
    store: Store,
    cases: Sequence[Case],
    attempts: Sequence[Row],
    setup: RunSetup,
    rescored_from: str | None = None,
) -> RunResult:
    """A new run that grades stored traces. `stored.attempt_row` makes a row of `attempts`."""
    grader = _grader(cases, setup)
    result = _new_run(setup, sorted({row["run"] for row in attempts}, key=natural_order))
    result.rescored_from = rescored_from
    return _conclude(store, result, cases, attempts, grader, setup)


def _new_run(setup: RunSetup, runs: list[str]) -> RunResult:
    return RunResult(
        run_id=f"{utc_now():%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
        command=setup.options.command,
        name=setup.agent_name,
        started_at=utc_now(),
        runs=runs,
        mock=setup.options.mock,
        gate=setup.options.gate,
        notes=list(setup.options.notes),
        settings=settings_to_store(setup.options),
        resume_command=setup.options.resume_command,
    )


def _grader(cases: Sequence[Case], setup: RunSetup) -> Grader:
    """Raises now, before the agent is paid for, if anything would stop the grading later."""
    grader = Grader(cases, setup.folder)
    require_judges(grader, setup)
    return grader


async def _make_attempts(
    cases: Sequence[Case], setup: RunSetup, done: set[tuple[str, str]], log: AttemptLog
) -> list[str]:
    rounds = [
        [(case, run) for case in cases if (case.case_id, str(run)) not in done]
        for run in range(1, setup.options.runs + 1)
    ]
    if setup.overlap_runs:
        rounds = [[attempt for attempts in rounds for attempt in attempts]]
    progress = setup.options.progress_of(setup.options.UNIT)
    total, made, retries = sum(map(len, rounds)), 0, 0
    dataset = f"{setup.options.command}:{setup.agent_name}"

    async def work() -> None:
        nonlocal made, retries
        with closing(StepTimer(setup.limits.timeout_s)) as timer:
            for case, run in waiting:
                conversation = await converse(case, run, timer, setup.limits.retries, dataset)
                conversation.run_spent_usd = setup.budget.spent_usd
                log.append(conversation)
                made, retries = made + 1, retries + conversation.retries
                if progress:
                    progress(made, total)

    async with setup.around():
        for attempts in rounds:
            waiting = iter(attempts)
            await asyncio.gather(
                *(work() for _ in range(min(setup.options.workers, len(attempts))))
            )
    return (
        [f"Turns were retried {retries:,} times after a rate limit or an outage."]
        if retries
        else []
    )


def _conclude(
    store: Store,
    result: RunResult,
    cases: Sequence[Case],
    rows: Sequence[Row],
    grader: Grader,
    setup: RunSetup,
) -> RunResult:
    panel = None if setup.options.mock or setup.options.skip_rubrics else setup.panel
    repeat_of = {run: number for number, run in enumerate(result.runs, 1)}
    known = {case.case_id for case in cases}
    rows = sorted((r for r in rows if r["case_id"] in known), key=lambda r: repeat_of[r["run"]])
    attempts = defaultdict(list)
    recent: dict[str, Usage] | None = {} if setup.options.mock else None
    batch_size = max(
        1, stored.TURNS_AT_ONCE // max((len(r["trace_ids"]) or 1 for r in rows), default=1)
    )
    for start in range(0, len(rows), batch_size):
        with store.read() as db:
            batch = stored.read_attempts(db, rows[start : start + batch_size])
            if recent is None:
                usage = recent_usage(db, result.rescored_from or result.run_id)
                recent = {case_id: Usage(*medians) for case_id, *medians in usage}
        grader.grade(store, batch, panel, recent, repeat_of)
        if setup.options.more_grading:
            setup.options.more_grading(batch)
        for attempt in batch:
            attempts[attempt.case_id].append(stored.drop_steps(attempt))

    result.cases = [
        CaseResult(c.case_id, c.title, list(c.tags), attempts[c.case_id], xfail=c.xfail)
        for c in cases
    ]
    doubtful = [case for case in result.cases if needs_rejudging(case)]
    judges = [panel and by_rubrics(store, panel, grader.asked), setup.judge_again]
    rejudged = rejudge([judge for judge in judges if judge], doubtful, len(result.runs) + 1)
    for case, graded in zip(cases, result.cases, strict=True):
        graded.flip = explain_flip(graded, case.retriever, rejudged.get(case.case_id))
        graded.verdict = verdict_of(graded, result.gate)
    result.notes += panel.notes() if panel else []
    result.ended_at = utc_now()
    with store.write() as db:
        stored.save_run(db, result, cases)
        result.watchlist = stored.watchlist(db, result)
    return result
