"""The classes that a custom metric may import. Their names match ArkSim's."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ciagent.core.errors import CiagentError
from ciagent.judge.budget import JUDGE, Budget
from ciagent.judge.llm import ModelRefused, ModelRequest, open_model, run_to_end, without_thinking

Scope = Literal["turn", "conversation"]
_Messages = str | Sequence[Mapping[str, str]]

current_budget: ContextVar[Budget] = ContextVar("current_budget")
"""The budget of the run whose metrics are being computed."""


class ChatMessage(BaseModel):
    role: str
    content: str


class ScoreInput(BaseModel):
    """What a metric is shown. The keys of its `additional_input` become more attributes."""

    model_config = ConfigDict(extra="allow")

    chat_history: list[ChatMessage] = []
    current_turn: list[ChatMessage] = []
    knowledge: str = ""
    user_goal: str = ""
    profile: str = ""
    tool_calls: list[Any] = []


class _Result(BaseModel):
    name: str
    reason: str | None = None
    metadata: dict[str, Any] | None = None
    scope: Scope = "turn"


class QuantResult(_Result):
    value: float


class QualResult(_Result):
    value: str


def format_chat_history(chat_history: Sequence[ChatMessage]) -> str:
    return "".join(f"{message.role}: {message.content}\n" for message in chat_history)


class LLM:
    """A model for a metric to ask. With a pydantic `schema`, the reply is an instance of it."""

    def __init__(
        self, model: str, provider: str | None = None, timeout_s: float = 120, **_: object
    ) -> None:
        self.name, self._timeout_s = f"{provider}:{model}" if provider else model, timeout_s

    def call(self, messages: _Messages, schema: type[BaseModel] | None = None, **_: object) -> Any:
        return run_to_end(self.call_async(messages, schema))

    async def call_async(
        self, messages: _Messages, schema: type[BaseModel] | None = None, **_: object
    ) -> Any:
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        system = "\n\n".join(m["content"] for m in listed if m["role"] == "system")
        rest = [m for m in listed if m["role"] != "system"]
        prompt = "\n\n".join(f"{m['role']}: " * (len(rest) > 1) + m["content"] for m in rest)
        shape = schema.model_json_schema() if schema else None
        request = ModelRequest(
            prompt if rest else system, (system or None) if rest else None, shape
        )
        budget = current_budget.get(Budget())
        async with open_model(self.name, timeout_s=self._timeout_s) as model:
            budget.require_price(model.name)
            if refusal := budget.refusal():
                raise ModelRefused(refusal)
            reply = await model.complete(request)
        budget.pay_for_reply(JUDGE, model.name, request, reply)
        if reply.refusal:
            raise CiagentError(f"the model refused to answer: {reply.refusal}")
        if reply.truncated:
            raise CiagentError("the model's reply was cut off at its token limit")
        text = reply.text if reply.text.startswith("{") else without_thinking(reply.text)
        return schema.model_validate_json(text) if schema else text


class Metric:
    def __init__(
        self,
        name: str | None,
        description: str,
        llm: LLM | None,
        scope: Scope,
        additional_input: dict[str, Any] | None,
    ) -> None:
        self.name = name or type(self).__name__
        self.description, self.scope, self._llm = description, scope, llm
        self.additional_input = additional_input or {}

    @property
    def llm(self) -> LLM:
        """The judge's model, unless the metric has brought its own."""
        if self._llm is None:
            raise CiagentError(f"{self.name} needs a model", hint="Give --judge provider:model.")
        return self._llm

    @llm.setter
    def llm(self, llm: LLM | None) -> None:
        self._llm = llm

    def offer(self, llm: LLM | None) -> None:
        self._llm = self._llm or llm


class QuantitativeMetric(Metric):
    """Gives each turn, or each conversation, a number."""

    def __init__(
        self,
        name: str | None = None,
        score_range: tuple[float, float] = (1, 5),
        additional_input: dict[str, Any] | None = None,
        description: str = "",
        llm: LLM | None = None,
        scope: Scope = "turn",
    ) -> None:
        super().__init__(name, description, llm, scope, additional_input)
        self.score_range = score_range

    def score(self, score_input: ScoreInput) -> QuantResult:
        raise NotImplementedError


class QualitativeMetric(Metric):
    """Gives each turn, or each conversation, a label. `label_colors` lists the labels."""

    def __init__(
        self,
        name: str | None = None,
        description: str = "",
        label_colors: dict[str, str] | None = None,
        llm: LLM | None = None,
        scope: Scope = "turn",
        additional_input: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(name, description, llm, scope, additional_input)
        self.label_colors = label_colors or {}

    def evaluate(self, score_input: ScoreInput) -> QualResult:
        raise NotImplementedError
