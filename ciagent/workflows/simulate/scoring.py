"""Asks the judge for all of a turn's scores in one call, and stores each as its own judgment.

The call itself is stored under an id that no trace has. Its scores are then stored under the turn's
trace, with one judge for each metric, which is where `judge-audit` reads them.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ciagent.core.digest import digest
from ciagent.core.outcome import Status
from ciagent.judge.base import Criterion, JudgeCall, JudgeInput, JudgeSettings, Judgment
from ciagent.judge.llm import ModelRequest
from ciagent.judge.model_judge import ModelJudge
from ciagent.judge.service import JudgeService
from ciagent.store import Store
from ciagent.store.journal import Journal, timestamp_now
from ciagent.workflows.simulate import prompts
from ciagent.workflows.simulate.metric_names import NO_FAILURE, RANGES, STYLE_METRICS
from ciagent.workflows.simulate.result import MetricRating, Ratings, RatingState

_SHORT_ID_LENGTH = 8
_ALL_METRICS = Criterion("Scores of a conversation.")


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    trace_id: str
    prompt: str
    metrics: tuple[str, ...]
    repeat: int


class _MetricsJudge(ModelJudge):
    """Rates several metrics in one reply. A case's question is the whole prompt."""

    def __init__(self, name: str, settings: JudgeSettings, metrics: tuple[str, ...]) -> None:
        super().__init__(name, replace(settings, template=None))
        self._metrics = metrics
        self.model_identity = {**self.identity, "prompt": prompts.prompt_identity()}
        # Stored judge ids were computed with the metrics under this key.
        self.identity = self.model_identity | {"scale": metrics}

    def request(self, case: JudgeInput) -> ModelRequest:
        schema, settings = prompts.schema_of(self._metrics), self.settings
        return ModelRequest(
            case.question, prompts.SYSTEM, schema, settings.temperature, settings.max_tokens
        )

    def read_reply(self, text: str, case: JudgeInput) -> Judgment:
        ratings = prompts.read_ratings(text, self._metrics)
        verdicts = {verdict_of(rating, RANGES.get(m)) for m, rating in ratings.items()}
        return Judgment(next(v for v in (Status.ERROR, Status.FAIL, Status.PASS) if v in verdicts))


def verdict_of(rating: MetricRating, scale: tuple[float, float] | None) -> Status:
    """Return the verdict that an audit reads. A score passes from the middle of its scale."""
    if rating.state is not RatingState.SCORED:
        return Status.ERROR
    if rating.value is None or scale is None:
        return Status.PASS if rating.label == NO_FAILURE else Status.FAIL
    return Status.PASS if rating.value >= sum(scale) / 2 else Status.FAIL


@dataclass
class RatingLog:
    """Stores ratings as judgments, so that each metric can be audited as a judge."""

    store: Store
    names: dict[str, str] = field(default_factory=dict)
    """For each metric, the name that `judge-audit --judge` takes."""
    revision: str | None = None
    """A hash of the edits to the scenarios since the conversations were held. A judge that is told
    something else about a scenario counts as another judge."""
    _rows: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    def judge_id(self, metric: str, source: str, identity: Mapping[str, Any]) -> str:
        identity = {**identity, "scenarios": self.revision} if self.revision else identity
        judge_id, name = digest([metric, identity]), f"{metric}/{source}"
        if metric not in self.names:
            self.names[metric] = f"{name}@{judge_id[:_SHORT_ID_LENGTH]}"
            if metric in STYLE_METRICS:  # this changes no verdict, so it is not part of the id
                identity = {**identity, "rates_style": True}
            row = {"judge_id": judge_id, "name": name, "identity": json.dumps(identity)}
            self._rows.append(("judges", row))
        return judge_id

    def add(
        self, trace_id: str, judge_id: str, repeat: int, rating: MetricRating, verdict: Status
    ) -> None:
        row, now = {"trace_id": trace_id, "judge_id": judge_id, "repeat": repeat}, timestamp_now()
        if verdict is Status.ERROR:  # a failed call can be replaced by a later judgment
            self._rows.append(("failed_calls", row | {"reason": rating.reason, "failed_at": now}))
            return
        reason = ": ".join(filter(None, (rating.label, rating.reason))) or None
        result = {"verdict": verdict, "score": rating.value, "reason": reason, "judged_at": now}
        self._rows.append(("judgments", row | result | {"repeat_given": True}))

    def flush(self) -> None:
        if self._rows:
            journal = Journal(self.store)
            for table, row in self._rows:
                journal.append(table, row)
            self._rows = []
            journal.close()


class Scoring:
    """Gets the built-in metrics from the model `name`, through the run's judge service."""

    def __init__(self, name: str, settings: JudgeSettings, service: JudgeService) -> None:
        self.name, self._settings, self._service = name, settings, service
        service.budget.require_price(name)
        _MetricsJudge(name, settings, ()).prepare()  # a missing key should stop the run early

    def rate(self, log: RatingLog, requests: Sequence[ScoreRequest]) -> list[Ratings]:
        judges = {
            metrics: _MetricsJudge(self.name, self._settings, metrics)
            for metrics in {request.metrics for request in requests}
        }
        calls = [
            JudgeCall(
                f"{request.trace_id}#{digest(request.prompt)}",
                judges[request.metrics],
                JudgeInput(request.prompt, "", _ALL_METRICS),
                request.repeat,
            )
            for request in requests
        ]
        judgments = self._service.ask(log.store, calls)
        return [
            _log_ratings(log, judges[request.metrics], request, judgment)
            for request, judgment in zip(requests, judgments, strict=True)
        ]


def _log_ratings(
    log: RatingLog, judge: _MetricsJudge, request: ScoreRequest, judgment: Judgment
) -> Ratings:
    if judgment.reason or judgment.reply is None:  # only a call that went wrong has a reason
        missing = MetricRating.error(f"the judge gave no scores: {judgment.reason}")
        ratings = dict.fromkeys(request.metrics, missing)
    else:
        ratings = prompts.read_ratings(judgment.reply, request.metrics)
    for metric, rating in ratings.items():
        identity = judge.model_identity | {"rubric": f"{metric}: {prompts.RUBRICS[metric]}"}
        judge_id = log.judge_id(metric, judge.name, identity)
        verdict = verdict_of(rating, RANGES.get(metric))
        log.add(request.trace_id, judge_id, request.repeat, rating, verdict)
    return ratings
