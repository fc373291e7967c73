"""Asking the judge for a turn's scores in one call, and storing each as a judgment of its own.

The call is a judgment of a subject that no trace has, which `judge.asking` makes and keeps. Its
scores are then filed under the turn's trace, one judge for each metric, where `judge-audit` looks.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from ciagent.core.outcome import Status
from ciagent.judge.base import (
    CallFailure,
    Criterion,
    JudgeInput,
    JudgeSettings,
    Judgment,
    digest,
    judge_id_of,
)
from ciagent.judge.calls import CostEstimate, JudgeCall, ask
from ciagent.judge.llm import CallFailed, ModelRequest
from ciagent.judge.model_judge import ModelJudge
from ciagent.store import Store
from ciagent.store.journal import Journal
from ciagent.store.simulations import stored_replies
from ciagent.workflows.simulate import prompts
from ciagent.workflows.simulate.budget import Budget, PaidJudge
from ciagent.workflows.simulate.metric_names import NO_FAILURE, RANGES
from ciagent.workflows.simulate.result import Rating, Ratings, RatingState

_SHORT_ID = 8


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    trace_id: str
    prompt: str
    metrics: tuple[str, ...]
    repeat: int


class _Scorer(ModelJudge):
    """A case's question is the whole prompt, and its scale lists the metrics."""

    def __init__(self, name: str, settings: JudgeSettings) -> None:
        super().__init__(name, replace(settings, template=None))
        self.identity = {**self.identity, "prompt": prompts.prompt_identity()}

    def shown(self, case: JudgeInput) -> object:
        return case.question

    async def grade(self, case: JudgeInput) -> Judgment:
        metrics, settings = case.criterion.scale, self._settings
        schema = prompts.schema_of(metrics)
        try:
            reply = await self._model.complete(
                ModelRequest(
                    case.question, prompts.SYSTEM, schema, settings.temperature, settings.max_tokens
                )
            )
        except CallFailed as failure:
            return Judgment(Status.ERROR, failure.cause, failure=CallFailure.NO_REPLY)
        ratings = prompts.read_ratings(reply.text, metrics)
        verdicts = {verdict_of(rating, RANGES.get(m)) for m, rating in ratings.items()}
        verdict = next(v for v in (Status.ERROR, Status.FAIL, Status.PASS) if v in verdicts)
        cut = f"the reply was cut off at {settings.max_tokens} tokens (max_tokens)"
        return Judgment(
            Status.ERROR if reply.truncated else verdict,
            cut if reply.truncated else None,
            reply=reply.text,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=reply.cost_usd,
        )


def verdict_of(rating: Rating, scale: tuple[float, float] | None) -> Status:
    """For an audit, a score passes from the middle of its scale: 3 of 5."""
    if rating.state is not RatingState.SCORED:
        return Status.ERROR
    if rating.value is None or scale is None:
        return Status.PASS if rating.label == NO_FAILURE else Status.FAIL
    return Status.PASS if rating.value >= sum(scale) / 2 else Status.FAIL


@dataclass
class Ledger:
    """Files ratings as judgments."""

    store: Store
    names: dict[str, str] = field(default_factory=dict)
    """By metric, the judge as `judge-audit --judge` names it."""
    revision: str | None = None
    """Stands for edits to the scenarios since the conversations were held. A turn keeps its first
    judgment for good, so a judge that is told something else has to be another judge."""
    _rows: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def judge_id(self, metric: str, source: str, identity: Mapping[str, Any]) -> str:
        identity = {**identity, "scenarios": self.revision} if self.revision else identity
        judge_id, name = digest([metric, identity]), f"{metric}/{source}"
        if metric not in self.names:
            self.names[metric] = f"{name}@{judge_id[:_SHORT_ID]}"
            row = {"judge_id": judge_id, "name": name, "identity": json.dumps(identity)}
            self._rows.append(("judges", row))
        return judge_id

    def add(
        self, trace_id: str, judge_id: str, repeat: int, rating: Rating, verdict: Status
    ) -> None:
        row = {"trace_id": trace_id, "judge_id": judge_id, "repeat": repeat}
        now = datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
        if verdict is Status.ERROR:  # kept apart, so that a later try can take its place
            self._rows.append(("failed_calls", row | {"reason": rating.reason, "failed_at": now}))
            return
        reason = ": ".join(filter(None, (rating.label, rating.reason))) or None
        said = {"verdict": verdict, "score": rating.value, "reason": reason, "judged_at": now}
        self._rows.append(("judgments", row | said))

    def flush(self) -> None:
        if self._rows:
            journal = Journal(self.store)
            for table, row in self._rows:
                journal.append(table, row)
            self._rows = []
            journal.close()


@dataclass
class Scoring:
    name: str
    """provider:model."""
    settings: JudgeSettings
    budget: Budget
    workers: int
    approve: Callable[[CostEstimate], None] | None = None
    progress: Callable[[int, int], None] | None = None
    replayed: int = 0
    warnings: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.judge = PaidJudge(_Scorer(self.name, self.settings), self.budget)

    def rate(self, ledger: Ledger, asks: Sequence[ScoreRequest]) -> list[Ratings]:
        if not asks:
            return []
        # The prompt is part of the subject, so that changed knowledge inherits no score.
        calls = [
            JudgeCall(
                f"{each.trace_id}#{digest(each.prompt)}",
                self.judge,
                JudgeInput(
                    each.prompt, "", Criterion("Scores of a conversation.", scale=each.metrics)
                ),
                each.repeat,
            )
            for each in asks
        ]
        made = ask(
            ledger.store, calls, workers=self.workers, approve=self.approve, progress=self.progress
        )
        self.replayed += made.replayed
        self.warnings |= dict.fromkeys(made.warnings)
        ids = {c: judge_id_of(self.judge, c) for c in {call.case.criterion for call in calls}}
        keys = [(call.trace_id, ids[call.case.criterion], call.repeat) for call in calls]
        replies = stored_replies(ledger.store, set(keys))
        unasked = None, made.stopped.get(self.name, "it was not asked")
        return [
            self._filed(ledger, each, *replies.get(key, unasked))
            for each, key in zip(asks, keys, strict=True)
        ]

    def _filed(
        self, ledger: Ledger, asked: ScoreRequest, reply: str | None, problem: str | None
    ) -> Ratings:
        if problem or reply is None:
            lost = Rating.error(f"the judge gave no scores: {problem}")
            ratings = dict.fromkeys(asked.metrics, lost)
        else:
            ratings = prompts.read_ratings(reply, asked.metrics)
        for metric, rating in ratings.items():
            identity = {**self.judge.identity, "rubric": f"{metric}: {prompts.RUBRICS[metric]}"}
            judge_id = ledger.judge_id(metric, self.name, identity)
            verdict = verdict_of(rating, RANGES.get(metric))
            ledger.add(asked.trace_id, judge_id, asked.repeat, rating, verdict)
        return ratings
