"""What a running or stopped run has done so far. Nothing is graded, and nothing is written."""

from dataclasses import dataclass

from ciagent.core.ordering import natural_order
from ciagent.core.turn import Turn
from ciagent.run import stored
from ciagent.run.attempt_log import logged_attempts
from ciagent.run.conversation import Conversation
from ciagent.run.result import AttemptResult, CaseResult, GradedTurn, RunResult
from ciagent.store import Store
from ciagent.store.run_lock import is_running
from ciagent.store.runs import rows_of


@dataclass(frozen=True)
class UnfinishedRun:
    run: RunResult
    cases: list[CaseResult]
    """Every case of the run, with the attempts that have ended."""
    is_running: bool
    resume_command: str | None
    """None if the run's command has no --resume."""

    @property
    def finished(self) -> int:
        return sum(len(case.attempts) for case in self.cases)

    @property
    def planned(self) -> int:
        return len(self.cases) * len(self.run.runs)


def load_unfinished(store: Store, run: RunResult) -> UnfinishedRun:
    running = is_running(store, run.run_id)
    # Attempts move from the log to the store, so reading in that order misses none.
    attempts = list(map(_attempt_of, logged_attempts(store, run.run_id)))
    with store.read() as db:
        attempts += stored.read_attempts(db, rows_of(db, "attempts", run.run_id))
        cases = {
            row["case_id"]: CaseResult(row["case_id"], row["title"], row["tags"] or [], [])
            for row in rows_of(db, "cases", run.run_id)
        }
    distinct = {(attempt.case_id, attempt.run): attempt for attempt in attempts}
    for attempt in sorted(distinct.values(), key=lambda attempt: natural_order(attempt.run)):
        cases[attempt.case_id].attempts.append(attempt)
    can_resume = run.resume_command or run.command in ("test", "simulate")
    command = stored.resume_command(run) if can_resume else None
    return UnfinishedRun(run, list(cases.values()), running, command)


def _attempt_of(logged: Conversation) -> AttemptResult:
    """The questions and answers of a logged attempt. Its steps are read when it is stored."""
    roots = (span for span in logged.spans if span.span_id == span.trace_id)
    turns = [GradedTurn(Turn(root.trace_id, root.question, root.answer)) for root in roots]
    return AttemptResult(logged.case_id, logged.run, turns, logged.fault, logged.ended_by)
