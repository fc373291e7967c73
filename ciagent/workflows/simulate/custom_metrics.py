"""Loads the user's own metrics, and runs them under a deadline."""

import asyncio
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ciagent.agents.arksim_types import ToolCall
from ciagent.core.digest import digest
from ciagent.core.errors import CiagentError
from ciagent.core.files.text import read_text
from ciagent.core.messages import result_text
from ciagent.core.secrets import without_secrets
from ciagent.core.snapshot import snapshot, sound_text
from ciagent.core.spec.schema import Scenario
from ciagent.core.turn import Turn
from ciagent.core.usercode.loading import UserModule, accepts, describe, place_of
from ciagent.core.usercode.threads import Raised, run_user_code
from ciagent.judge.budget import Budget
from ciagent.judge.llm import run_to_end
from ciagent.workflows.simulate.arksim.metrics import (
    LLM,
    ChatMessage,
    QualitativeMetric,
    QualResult,
    QuantitativeMetric,
    QuantResult,
    ScoreInput,
    current_budget,
)
from ciagent.workflows.simulate.metric_names import CHOOSABLE, RANGES
from ciagent.workflows.simulate.result import MetricRating, RatingState

_METHODS = {QuantitativeMetric: "score", QualitativeMetric: "evaluate"}


@dataclass(frozen=True)
class CustomMetric:
    metric: QuantitativeMetric | QualitativeMetric
    file: Path
    source: str
    """A hash of the file. Editing the file makes the metric a new judge."""

    @property
    def name(self) -> str:
        return self.metric.name

    @property
    def per_turn(self) -> bool:
        return self.metric.scope == "turn"

    @property
    def scale(self) -> tuple[float, float] | None:
        """The range of the scores, or None if the metric gives labels."""
        return self.metric.score_range if isinstance(self.metric, QuantitativeMetric) else None

    @property
    def labels(self) -> list[str]:
        """The labels that the metric declares, which may be none."""
        return list(self.metric.label_colors) if isinstance(self.metric, QualitativeMetric) else []


def load_metrics(paths: Sequence[str], folder: Path, llm: LLM | None) -> list[CustomMetric]:
    loaded: dict[str, CustomMetric] = {}
    for path in dict.fromkeys(paths):
        module = UserModule.find(path, [folder])
        kinds = list(_classes(module))
        if not kinds:
            raise CiagentError(
                "this file defines no metric",
                file=module.file,
                hint="Subclass ciagent.QuantitativeMetric with `score`, "
                "or ciagent.QualitativeMetric with `evaluate`.",
            )
        for kind in kinds:
            metric = _built(kind, llm, module.file)
            if metric.name in (*loaded, *CHOOSABLE, *RANGES):
                cause = f"there is a metric named {metric.name!r} already"
                raise CiagentError(
                    cause, file=module.file, hint=f"Give {kind.__name__} another name."
                )
            loaded[metric.name] = CustomMetric(metric, module.file, digest(read_text(module.file)))
    return list(loaded.values())


def _classes(module: UserModule) -> Iterator[type]:
    loaded = module.load()
    for kind in dict.fromkeys(each for each in vars(loaded).values() if isinstance(each, type)):
        own = kind.__module__ == loaded.__name__ and not kind.__name__.startswith("_")
        for base, method in _METHODS.items():
            written = issubclass(kind, base) and getattr(kind, method) is not getattr(base, method)
            if own and written and not inspect.isabstract(kind):
                yield kind


def _built(kind: type, llm: LLM | None, file: Path) -> QuantitativeMetric | QualitativeMetric:
    try:
        metric: QuantitativeMetric | QualitativeMetric = (
            kind(llm=llm) if accepts(kind, llm=llm) else kind()
        )
        if not hasattr(metric, "additional_input"):
            raise TypeError("its __init__ does not call super().__init__")
        if metric.scope not in ("turn", "conversation"):
            raise ValueError(f"the scope is {metric.scope!r}, not 'turn' or 'conversation'")
        if isinstance(metric, QuantitativeMetric):
            low, high = map(float, metric.score_range)
            metric.score_range = low, high
    except Exception as error:
        file, line = place_of(error) or (file, None)
        cause = f"{kind.__name__} cannot be built: {describe(error)}"
        raise CiagentError(cause, file=file, line=line) from None
    metric.offer(llm)
    return metric


def tool_calls_of(turn: Turn) -> list[ToolCall]:
    return [
        ToolCall(
            id=next((s.call_id for s in turn.spans if s.tool_name == use.name), None) or str(place),
            name=use.name,
            arguments=use.arguments if isinstance(use.arguments, dict) else {},
            result=None if use.result is None else result_text(use.result),
            error=use.error,
        )
        for place, use in enumerate(turn.tools or (), 1)
    ]


def _input(custom: CustomMetric, scenario: Scenario, turns: Sequence[Turn]) -> ScoreInput:
    history = [
        ChatMessage(role=role, content=text or "")
        for turn in turns
        for role, text in (("user", turn.question), ("assistant", turn.answer))
    ]
    fields: dict[str, Any] = {
        "chat_history": history,
        "current_turn": history[-2:] if custom.per_turn else [],
        "knowledge": "\n".join(scenario.knowledge),
        "user_goal": scenario.goal or "",
        "profile": scenario.persona or "",
        "tool_calls": [c for t in turns[-1 if custom.per_turn else 0 :] for c in tool_calls_of(t)],
    }
    return ScoreInput(**custom.metric.additional_input | fields)


def run_metrics(
    jobs: Sequence[tuple[CustomMetric, Scenario, Sequence[Turn]]],
    budget: Budget,
    workers: int,
    timeout_s: float,
) -> list[MetricRating]:
    """Return a rating for each job. A per-turn metric rates the last of the job's turns."""
    ratings: dict[int, MetricRating] = {}
    waiting = enumerate(jobs)

    async def work() -> None:
        for place, (custom, scenario, turns) in waiting:
            ratings[place] = await _rate(custom, _input(custom, scenario, turns), timeout_s)

    async def run() -> None:
        current_budget.set(budget)
        await asyncio.gather(*(work() for _ in range(min(workers, len(jobs)))))

    if jobs:
        run_to_end(run())
    return [ratings[place] for place in range(len(jobs))]


async def _rate(custom: CustomMetric, given: ScoreInput, timeout_s: float) -> MetricRating:
    metric = custom.metric
    method = metric.score if isinstance(metric, QuantitativeMetric) else metric.evaluate
    try:
        async with asyncio.timeout(timeout_s):
            result = await run_user_code(partial(method, given))
    except Raised as raised:
        return MetricRating.error(f"{custom.name} raised {describe(raised.error)}")
    except TimeoutError:
        return MetricRating.error(f"{custom.name} gave nothing within {timeout_s:g} s (timeout_s)")
    wanted = QuantResult if custom.scale else QualResult
    if not isinstance(result, wanted):
        return MetricRating.error(
            f"{custom.name} gave a {type(result).__name__}, not a {wanted.__name__}"
        )
    reason = result.reason and without_secrets(sound_text(result.reason))
    metadata = snapshot(result.metadata)
    if isinstance(result, QualResult):
        return MetricRating(RatingState.SCORED, None, sound_text(result.value), reason, metadata)
    low, high = custom.scale or (0, 0)
    if not low <= result.value <= high:
        outside = f"{custom.name} gave {result.value:g}, which is not from {low:g} to {high:g}"
        return MetricRating.error(f"{outside}: {reason}" if reason else outside)
    return MetricRating(RatingState.SCORED, result.value, None, reason, metadata)
