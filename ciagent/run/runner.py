"""Running cases, finishing an interrupted run, and grading stored attempts again."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from ciagent.checks.cost import Usage
from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.ordering import natural_order
from ciagent.judge.llm import run_to_end
from ciagent.run import stored
from ciagent.run.attempt_log import AttemptLog
from ciagent.run.case import Case
from ciagent.run.conversation import Limits, converse
from ciagent.run.flips import explain_flip, needs_rejudging
from ciagent.run.gate import verdict_of
from ciagent.run.grade import Grader
from ciagent.run.judging import Panel
from ciagent.run.rejudge import JudgeAgain, by_rubrics, rejudge
from ciagent.run.result import AttemptResult, CaseResult, Gate, RunResult
from ciagent.store import Store
from ciagent.store.run_lock import holding_run, remove_lock
from ciagent.store.runs import Row, recent_usage, rows_of


@dataclass(kw_only=True)
class RunOptions:
    command: str
    name: str
    """The agent's."""
    runs: int = 1
    gate: Gate = field(default_factory=Gate)
    workers: int = 4
    overlap_runs: bool = False
    """Start a run before the one before it has ended."""
    limits: Limits = field(default_factory=Limits)
    mock: bool = False
    """No real agent answers: no judge is asked, and the run stays out of histories and audits."""
    folder: Path = Path()
    """Where the rubrics' files are found."""
    panel: Panel | None = None
    skip_rubrics: bool = False
    more_grading: Callable[[Sequence[AttemptResult]], None] | None = None
    """Adds outcomes to each batch of graded attempts, whose turns still have all their steps."""
    judge_again: JudgeAgain | None = None
    """Asks again whichever judge `more_grading` asked, before a flip is blamed on anyone."""
    around: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    """Entered on the event loop that makes the attempts, for what its users keep open."""
    notes: Sequence[str] = ()
    progress: Callable[[int, int], None] | None = None
    started: Callable[[str], None] | None = None
    """Told the run's id once it is stored."""


def run_cases(
    store: Store, cases: Sequence[Case], options: RunOptions, resume: RunResult | None = None
) -> RunResult:
    """With `resume`, an interrupted run, only its missing attempts are made."""
    if options.gate.flaky_sources and options.runs == 1:
        raise CiagentError("one run cannot show a flip", hint="Add --runs 3.")
    if not options.mock:
        refuse_without_consent("the agent")
    grader = _grader(cases, options)
    result = _new_run(options, [str(number + 1) for number in range(options.runs)])
    if resume:
        result = replace(result, run_id=resume.run_id, started_at=resume.started_at)
    with holding_run(store, result.run_id):
        if resume and any(
            r.run_id == resume.run_id and r.ended_at for r in stored.stored_runs(store)
        ):
            raise CiagentError(
                f"another process has just finished the run {resume.run_id}",
                hint=f"See it with `ciagent report {resume.run_id}`.",
            )
        with store.write() as db:
            stored.save_run(db, result, cases)
        if options.started:
            options.started(result.run_id)
        rows = _complete_attempts(store, result, cases, options, is_resumed=bool(resume))
        _conclude(store, result, cases, rows, grader, options)
    remove_lock(store, result.run_id)
    return result


def _complete_attempts(
    store: Store, result: RunResult, cases: Sequence[Case], options: RunOptions, *, is_resumed: bool
) -> list[Row]:
    """Makes the attempts that the store does not have yet, and returns the rows of all."""
    log = AttemptLog(store, result)
    done: set[tuple[str, str]] = set()
    if is_resumed:
        result.notes += log.fold()
        done = {(row["case_id"], row["run"]) for row in _attempts(store, result)}
        result.notes.append(f"Resumed {result.run_id}, and kept {len(done):,} finished attempts.")
    try:
        result.notes += run_to_end(_make_attempts(cases, options, done, log))
    except KeyboardInterrupt:
        with suppress(CiagentError):  # else --resume folds it
            log.fold()
        raise
    result.notes += (lost := log.fold())
    rows = _attempts(store, result)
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
    options: RunOptions,
    rescored_from: str | None = None,
) -> RunResult:
    """A new run that grades stored traces. `stored.attempt_row` makes a row of `attempts`."""
    grader = _grader(cases, options)
    result = _new_run(options, sorted({row["run"] for row in attempts}, key=natural_order))
    result.rescored_from = rescored_from
    return _conclude(store, result, cases, attempts, grader, options)


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _new_run(options: RunOptions, runs: list[str]) -> RunResult:
    return RunResult(
        run_id=f"{_now():%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
        command=options.command,
        name=options.name,
        started_at=_now(),
        runs=runs,
        mock=options.mock,
        gate=options.gate,
        notes=list(options.notes),
    )


def _grader(cases: Sequence[Case], options: RunOptions) -> Grader:
    """Whatever would stop the grading stops the run before the agent is paid for."""
    grader = Grader(cases, options.folder)
    if not options.mock and (case := grader.first_to_need_a_judge()):
        if options.panel is None and not options.skip_rubrics:
            raise CiagentError(
                f"{case.title!r} has a rubric, but no judge is named",
                hint="Set judge_config.model in the spec, or give --judge provider:model.",
            )
        for judge in options.panel.judges if options.panel else ():
            judge.prepare()
    return grader


def _attempts(store: Store, result: RunResult) -> list[Row]:
    with store.read() as db:
        return rows_of(db, "attempts", result.run_id)


async def _make_attempts(
    cases: Sequence[Case], options: RunOptions, done: set[tuple[str, str]], log: AttemptLog
) -> list[str]:
    rounds = [
        [(case, run) for case in cases if (case.case_id, str(run)) not in done]
        for run in range(1, options.runs + 1)
    ]
    if options.overlap_runs:
        rounds = [[attempt for attempts in rounds for attempt in attempts]]
    total, made, retries = sum(map(len, rounds)), 0, 0

    async def work() -> None:
        nonlocal made, retries
        for case, run in waiting:
            talk = await converse(case, run, options.limits, f"{options.command}:{options.name}")
            log.append(talk)
            made, retries = made + 1, retries + talk.retries
            if options.progress:
                options.progress(made, total)

    async with options.around():
        for attempts in rounds:
            waiting = iter(attempts)
            await asyncio.gather(*(work() for _ in range(min(options.workers, len(attempts)))))
    return [f"Turns tried again after a rate limit or an outage: {retries:,}."] if retries else []


def _conclude(
    store: Store,
    result: RunResult,
    cases: Sequence[Case],
    rows: Sequence[Row],
    grader: Grader,
    options: RunOptions,
) -> RunResult:
    panel = None if options.mock or options.skip_rubrics else options.panel
    repeat_of = {run: number for number, run in enumerate(result.runs, 1)}
    known = {case.case_id for case in cases}
    rows = sorted((r for r in rows if r["case_id"] in known), key=lambda r: repeat_of[r["run"]])
    attempts = defaultdict(list)
    recent: dict[str, Usage] | None = {} if options.mock else None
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
        if options.more_grading:
            options.more_grading(batch)
        for attempt in batch:
            attempts[attempt.case_id].append(stored.drop_steps(attempt))

    result.cases = [
        CaseResult(c.case_id, c.title, list(c.tags), attempts[c.case_id], xfail=c.xfail)
        for c in cases
    ]
    doubtful = [case for case in result.cases if needs_rejudging(case)]
    judges = [panel and by_rubrics(store, panel, grader.asked), options.judge_again]
    rejudged = rejudge([judge for judge in judges if judge], doubtful, len(result.runs) + 1)
    for case, graded in zip(cases, result.cases, strict=True):
        graded.flip = explain_flip(graded, case.retriever, rejudged.get(case.case_id))
        graded.verdict = verdict_of(graded, result.gate)
    result.notes += panel.notes() if panel else []
    result.ended_at = _now()
    with store.write() as db:
        stored.save_run(db, result, cases)
        result.watchlist = stored.watchlist(db, result)
    return result
