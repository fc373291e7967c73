"""What a judge is shown, and what it gives back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, Self

from ciagent.core.outcome import Status
from ciagent.judge.llm.model import DEFAULT_MAX_TOKENS


@dataclass(frozen=True, slots=True)
class Criterion:
    """A rubric as the judge gets it, with its file read."""

    rule: str
    threshold: float | None = None
    """None asks a model for pass or fail, and holds a function's score against 0.5."""
    scale: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    material: str | None = None
    """The text of the rubric's `context_file`."""

    @property
    def pass_at(self) -> float:
        return 0.5 if self.threshold is None else self.threshold

    @property
    def needed_score(self) -> int:
        """The lowest passing score from 1 to 5."""
        return max(1, int(self.pass_at * 5 + 0.5))


@dataclass(frozen=True, slots=True)
class JudgeInput:
    """One answer to grade. A judge that is a function gets this object."""

    question: str
    answer: str
    criterion: Criterion
    context: str | None = None
    """What the agent saw."""
    reference: str | None = None

    @property
    def rubric(self) -> str:
        return self.criterion.rule


class CallFailure(StrEnum):
    """Why a call brought no reply at all."""

    RAISED = "raised"
    NO_REPLY = "no reply"


@dataclass(frozen=True, slots=True)
class Judgment:
    verdict: Status
    """`PASS`, `FAIL`, or `ERROR` for a reply that could not be read or never came."""
    reason: str | None = None
    score: float | None = None
    reply: str | None = None
    contradictory: bool = False
    """The reply's score and verdict disagreed."""
    failure: CallFailure | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(frozen=True, slots=True)
class JudgeSettings:
    temperature: float | None = 0
    max_tokens: int = DEFAULT_MAX_TOKENS
    template: str | None = None
    """The user's own prompt."""
    timeout_s: float = 120


class Judge(Protocol):
    """Grades inside `async with`. Until `prepare`, it has loaded no SDK and run no user's code."""

    name: str
    identity: Mapping[str, Any]
    """Everything but the rubric that can change a verdict."""
    needs_rubric: bool

    def __hash__(self) -> int: ...

    def shown(self, case: JudgeInput) -> object:
        """What of the case reaches the judge, as JSON data."""

    def estimate_usd(self, case: JudgeInput) -> float | None:
        """None if the price is unknown."""

    def prepare(self) -> None:
        """Load what calls need, or raise `CiagentError`."""

    async def grade(self, case: JudgeInput) -> Judgment:
        """Raises only `ModelRefused`; any other trouble is a judgment with the verdict `ERROR`."""

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *exception: object) -> None: ...


def identity_of(judge: Judge, criterion: Criterion) -> dict[str, Any]:
    return {
        **judge.identity,
        "rubric": criterion.rule,
        "threshold": criterion.threshold,
        "scale": criterion.scale,
        "examples": criterion.examples,
        "material": criterion.material and digest(criterion.material),
    }


def judge_id_of(judge: Judge, criterion: Criterion) -> str:
    return digest(identity_of(judge, criterion))


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]
