"""Grades a run's answers by their rubrics, with one judge or with an ensemble that votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ciagent.core.digest import digest
from ciagent.core.outcome import Outcome, Status
from ciagent.judge.base import Judge, JudgeCall, JudgeInput, Judgment
from ciagent.judge.service import JudgeService
from ciagent.judge.vote import majority
from ciagent.store import Store

_MAX_RULE_LENGTH = 80
_VERB_OF_STATUS = {Status.PASS: "passed", Status.FAIL: "failed", Status.ERROR: "gave no verdict on"}


@dataclass(frozen=True, slots=True)
class RubricTask:
    """One rubric to apply to one text."""

    check: str
    subject_id: str
    """The id of the trace whose answer is graded. Any other text gets an id that no trace has."""
    case: JudgeInput
    about: str = ""
    """What the text is, if it is not the answer."""


@dataclass
class Panel:
    judges: Sequence[Judge]
    service: JudgeService
    ensemble_share: float = 1.0
    """The share of the questions that go to every judge. The rest go only to the first."""

    def decide(self, store: Store, tasks: Sequence[tuple[RubricTask, int]]) -> list[Outcome]:
        """Return an outcome for each pair of a task and a repeat number."""
        calls = [
            JudgeCall(task.subject_id, judge, task.case, repeat)
            for task, repeat in tasks
            for judge in self._judges_for(task)
        ]
        judgments = iter(self.service.ask(store, calls))
        return [
            _outcome(task, list(islice(judgments, len(self._judges_for(task)))))
            for task, _ in tasks
        ]

    def _judges_for(self, task: RubricTask) -> Sequence[Judge]:
        if self.ensemble_share >= 1:
            return self.judges
        # The choice depends on the question, so that every run of a query has the same judges.
        position = int(digest(task.case.question)[:8], 16) / 16**8
        return self.judges if position < self.ensemble_share else self.judges[:1]

    def notes(self) -> list[str]:
        return self.service.notes()


def _outcome(task: RubricTask, votes: list[Judgment]) -> Outcome:
    status = majority([vote.verdict for vote in votes])
    agreeing = [vote for vote in votes if vote.verdict is status]
    rule = " ".join(task.case.rubric.split())
    rule = rule if len(rule) <= _MAX_RULE_LENGTH else rule[:_MAX_RULE_LENGTH] + "…"
    who = f"{len(agreeing)} of {len(votes)} judges" if len(votes) > 1 else "the judge"
    reason = f'{who} {_VERB_OF_STATUS[status]} "{rule}"'
    if task.about:
        reason += f" for {task.about}"
    if agreeing and agreeing[0].reason:
        reason += f": {agreeing[0].reason}"
    return Outcome(task.check, status, reason, expected=task.case.rubric, by_judge=True)
