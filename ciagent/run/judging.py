"""Putting rubrics to the judge, or to an ensemble that votes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from ciagent.core.outcome import Outcome, Status
from ciagent.judge import base
from ciagent.judge.base import Judge, digest, judge_id_of
from ciagent.judge.calls import CostEstimate, JudgeCall, ask
from ciagent.store import Store
from ciagent.store.judgments import stored_verdicts

_SHOWN_OF_A_RULE = 80


@dataclass(frozen=True, slots=True)
class RubricTask:
    """One rubric, to be held against one text."""

    check: str
    subject_id: str
    """The trace whose answer it is. Any other text has an id that no trace has."""
    case: base.JudgeInput
    about: str = ""
    """What the text is, if not the answer."""


@dataclass
class Panel:
    judges: Sequence[Judge]
    workers: int = 4
    ensemble_share: float = 1.0
    """Of the questions; the rest go to the first judge alone."""
    approve: Callable[[CostEstimate], None] | None = None
    progress: Callable[[int, int], None] | None = None

    calls: int = 0
    replayed: int = 0
    cost_usd: float | None = 0.0
    warnings: dict[str, None] = field(default_factory=dict)

    def decide(self, store: Store, asked: Sequence[tuple[RubricTask, int]]) -> list[Outcome]:
        """An outcome for each question and repeat."""
        if not asked:
            return []
        seats = [
            [
                JudgeCall(question.subject_id, judge, question.case, repeat)
                for judge in self._for(question)
            ]
            for question, repeat in asked
        ]
        calls = [call for seated in seats for call in seated]
        made = ask(store, calls, workers=self.workers, approve=self.approve, progress=self.progress)
        self.calls += made.calls
        self.replayed += made.replayed
        self.cost_usd = (
            None
            if None in (self.cost_usd, made.cost_usd)
            else (self.cost_usd or 0) + (made.cost_usd or 0)
        )
        self.warnings |= dict.fromkeys(made.warnings)
        id_of = cache(judge_id_of)

        def key(call: JudgeCall) -> tuple[str, str, int]:
            return call.trace_id, id_of(call.judge, call.case.criterion), call.repeat

        verdicts = stored_verdicts(store, set(map(key, calls)))

        def vote(call: JudgeCall) -> tuple[str, str]:
            unasked = Status.ERROR, made.stopped.get(call.judge.name, "it was not asked")
            return verdicts.get(key(call), unasked)

        return [
            _outcome(question, [vote(call) for call in seated])
            for (question, _), seated in zip(asked, seats, strict=True)
        ]

    def _for(self, question: RubricTask) -> Sequence[Judge]:
        if self.ensemble_share >= 1:
            return self.judges
        # By the question, so that every run of a query has the same judges.
        place = int(digest(question.case.question)[:8], 16) / 16**8
        return self.judges if place < self.ensemble_share else self.judges[:1]

    def notes(self) -> list[str]:
        said = list(self.warnings)
        if self.calls and self.cost_usd:
            said.append(f"Judge calls: {self.calls:,}, for ${self.cost_usd:.4f}.")
        if self.replayed:
            said.append(f"Verdicts replayed from the store, for the same text: {self.replayed:,}.")
        return said


def _outcome(question: RubricTask, votes: list[tuple[str, str]]) -> Outcome:
    """By a majority; a tie fails, and it is an error if the unreadable votes could have decided."""
    verdicts = [verdict for verdict, _ in votes]
    if 2 * verdicts.count(Status.PASS) > len(votes):
        status, did = Status.PASS, "passed"
    elif 2 * verdicts.count(Status.FAIL) >= len(votes):
        status, did = Status.FAIL, "failed"
    else:
        status, did = Status.ERROR, "gave no verdict on"
    rule = " ".join(question.case.rubric.split())
    rule = rule if len(rule) <= _SHOWN_OF_A_RULE else rule[:_SHOWN_OF_A_RULE] + "…"
    who = f"{verdicts.count(status)} of {len(votes)} judges" if len(votes) > 1 else "the judge"
    reason = f'{who} {did} "{rule}"' + (f" for {question.about}" if question.about else "")
    if why := next(reason for verdict, reason in votes if verdict == status):
        reason += f": {why}"
    return Outcome(question.check, status, reason, expected=question.case.rubric, by_judge=True)
