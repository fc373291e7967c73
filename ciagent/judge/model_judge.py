"""A language model as a judge."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from ciagent.core import prices
from ciagent.core.outcome import Status
from ciagent.judge.base import CallFailure, JudgeInput, JudgeSettings, Judgment
from ciagent.judge.llm import CallFailed, ChatModel, open_model
from ciagent.judge.parse import read_judgment
from ciagent.judge.prompt import prompt_identity, request_for, template_fields

_CHARACTERS_PER_TOKEN = 3.5
_TOKENS_AROUND_A_PROMPT = 60
_USUAL_REPLY_TOKENS = 100
_PRICED_TOKENS = 10_000


class ModelJudge:
    def __init__(self, name: str, settings: JudgeSettings) -> None:
        self.name = name
        self._settings = settings
        self.needs_rubric = not settings.template or "rubric" in template_fields(settings.template)
        self.identity: Mapping[str, Any] = {
            "model": name,
            "prompt": prompt_identity(settings),
            "temperature": None if settings.temperature is None else float(settings.temperature),
            "max_tokens": settings.max_tokens,
        }

    @cached_property
    def _model(self) -> ChatModel:
        return open_model(self.name, timeout_s=self._settings.timeout_s)

    @cached_property
    def _usd_per_token(self) -> tuple[float, float] | None:
        model = self.name.partition(":")[2]
        reading = prices.cost_usd(model, _PRICED_TOKENS, 0)
        writing = prices.cost_usd(model, 0, _PRICED_TOKENS)
        if reading is None or writing is None:
            return None
        return reading / _PRICED_TOKENS, writing / _PRICED_TOKENS

    def shown(self, case: JudgeInput) -> object:
        return request_for(case, self._settings).prompt

    def estimate_usd(self, case: JudgeInput) -> float | None:
        if self._usd_per_token is None:
            return None
        request = request_for(case, self._settings)
        size = len((request.prompt + (request.system or "")).encode(errors="replace"))
        reading, writing = self._usd_per_token
        input_tokens = size / _CHARACTERS_PER_TOKEN + _TOKENS_AROUND_A_PROMPT
        return input_tokens * reading + min(_USUAL_REPLY_TOKENS, request.max_tokens) * writing

    def prepare(self) -> None:
        _ = self._model

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._model.__aexit__(*exception)
        del self._model  # its connections belong to this event loop

    async def grade(self, case: JudgeInput) -> Judgment:
        try:
            reply = await self._model.complete(request_for(case, self._settings))
        except CallFailed as failure:
            return Judgment(Status.ERROR, failure.cause, failure=CallFailure.NO_REPLY)
        if reply.truncated:
            cause = f"the reply was cut off at {self._settings.max_tokens} tokens (max_tokens)"
            judgment = Judgment(Status.ERROR, cause, reply=reply.text)
        else:
            own_prompt = self._settings.template is None
            judgment = read_judgment(reply.text, case.criterion, own_prompt=own_prompt)
        return replace(
            judgment,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=reply.cost_usd,
        )
