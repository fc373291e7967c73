"""The types that all judges share: what a judge is shown, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Protocol, Self

from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.core.digest import digest
from ciagent.core.outcome import Status
from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.turn import ToolUse
from ciagent.judge.llm.model import DEFAULT_MAX_TOKENS


class JudgeLevel(StrEnum):
    """What the built-in prompt asks the judge to grade."""

    ANSWER = "answer"
    TRAJECTORY = "trajectory"
    """The answer together with the tool calls that led to it."""
    CONVERSATION = "conversation"


@dataclass(frozen=True, slots=True)
class Criterion:
    """One rubric, with the text of its `context_file` already read."""

    rule: str
    threshold: float | None = None
    """If None, a model is asked for pass or fail, and a function's score passes from 0.5."""
    scale: tuple[str, ...] = ()
    """The rubric's descriptions of its scores, such as "5: exact"."""
    examples: tuple[str, ...] = ()
    material: str | None = None
    """The text of the rubric's `context_file`."""
    level: JudgeLevel = JudgeLevel.ANSWER
    rating_scale: Scale | None = None
    """The scale on which the judge rates. None, or a binary scale, means pass or fail."""
    categories: tuple[str, ...] = ()
    """On a scale of categories, those that the judge may choose from."""

    def __post_init__(self) -> None:
        if self.rating_scale and self.rating_scale.kind is ScaleKind.BINARY:
            object.__setattr__(self, "rating_scale", None)

    @property
    def is_pairwise(self) -> bool:
        return self.rating_scale is not None and self.rating_scale.kind is ScaleKind.PAIRWISE

    @property
    def pass_at(self) -> float:
        return 0.5 if self.threshold is None else self.threshold

    @property
    def needed_score(self) -> int:
        """The lowest passing score from 1 to 5."""
        return max(1, int(self.pass_at * 5 + 0.5))


@dataclass(frozen=True, slots=True)
class JudgeInput:
    """One answer to grade. A Python judge receives this object. None means not recorded."""

    question: str
    answer: str
    criterion: Criterion
    context: str | None = None
    """Everything that the agent was given to answer from."""
    reference: str | None = None
    history: tuple[HistoryMessage, ...] = ()
    """The earlier turns of the conversation, oldest first."""
    steps: tuple[ToolUse, ...] | None = None
    """The agent's tool calls, in the order in which they started."""
    documents: tuple[ContextDocument, ...] = ()
    """The context, split into its documents."""
    answer_b: str | None = None
    """The second answer of a pair."""

    @property
    def rubric(self) -> str:
        return self.criterion.rule

    @property
    def answer_a(self) -> str:
        return self.answer


@dataclass(frozen=True, slots=True)
class Judgment:
    verdict: Status
    """`ERROR` if no reply could be read. `SKIP` if the scale does not say which values pass."""
    reason: str | None = None
    score: float | None = None
    reply: str | None = None
    contradictory: bool = False
    """True if the reply's score and its verdict disagree."""
    failure: "CallFailure | None" = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    category: str | None = None
    """The category, or for a pair the better answer: A, B or tie."""


class CallFailure(StrEnum):
    """Why a call produced no reply. Such a call is made again by the next command."""

    RAISED = "raised"
    NO_REPLY = "no reply"
    NOT_ASKED = "not asked"


@dataclass(frozen=True, slots=True)
class JudgeSettings:
    temperature: float | None = 0
    max_tokens: int = DEFAULT_MAX_TOKENS
    template: str | None = None
    """The user's own prompt, which replaces the built-in one."""
    timeout_s: float = 120
    python: str | None = None
    """The spec's `python`: the interpreter under which a Python judge runs."""


class Judge(Protocol):
    """Grades answers inside `async with`. It loads no SDK and no user's code before `prepare`."""

    name: str
    identity: Mapping[str, Any]
    """Everything that can change a verdict, apart from the rubric."""
    needs_rubric: bool
    model: str | None
    """The model that it calls, or None for a Python function."""

    def __hash__(self) -> int: ...

    def shown(self, case: JudgeInput) -> object:
        """Return the part of the case that the judge sees, as JSON data."""

    def missing_input(self, case: JudgeInput) -> str | None:
        """Return the name of a field that the judge needs and that the case did not record."""

    def estimate_usd(self, case: JudgeInput) -> float | None:
        """Return the expected cost of one call, or None if the price is unknown."""

    def prepare(self) -> None:
        """Load the SDK or the user's code. Raises `CiagentError` if that fails."""

    async def grade(self, case: JudgeInput) -> Judgment:
        """Raises only `ModelRefused`. Any other problem gives the verdict `ERROR`."""

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *exception: object) -> None: ...


@dataclass(frozen=True, slots=True)
class JudgeCall:
    """A request for one judge's verdict on one answer."""

    trace_id: str
    """For a judgment of a whole conversation, `session:` followed by the session's id."""
    judge: Judge
    case: JudgeInput
    repeat: int
    swapped: bool = False
    """If true, the pair is shown in reverse order. The result names the original order."""
    span_id: str | None = None
    """Set if one step of the trace is judged."""

    @property
    def shown_case(self) -> JudgeInput:
        case = self.case
        if self.swapped and case.answer_b is not None:
            return replace(case, answer=case.answer_b, answer_b=case.answer)
        return case


def identity_of(judge: Judge, criterion: Criterion) -> dict[str, Any]:
    """Return everything that can change a verdict. Its hash is the judge's id in the store.

    A key that is added here must be left out when it has its default value. Otherwise every stored
    judge would get a new id, and its verdicts would be paid for again.
    """
    identity: dict[str, Any] = {
        "rubric": criterion.rule,
        "threshold": criterion.threshold,
        "scale": criterion.scale,
        "examples": criterion.examples,
        "material": criterion.material and digest(criterion.material),
    }
    if criterion.level != JudgeLevel.ANSWER:
        identity["level"] = criterion.level
    if criterion.rating_scale:  # without its cut-off, which changes no score
        identity["rating_scale"] = str(criterion.rating_scale)
    return identity | dict(judge.identity)


def judge_id_of(judge: Judge, criterion: Criterion) -> str:
    return digest(identity_of(judge, criterion))
