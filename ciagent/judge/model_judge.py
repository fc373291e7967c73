"""A language model as a judge."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from ciagent.core.outcome import Status
from ciagent.judge.base import CallFailure, JudgeInput, JudgeSettings, Judgment
from ciagent.judge.llm import CallFailed, ChatModel, ModelRequest, open_model, pricing
from ciagent.judge.parse import read_judgment
from ciagent.judge.prompt import missing_input, prompt_identity, request_for, template_fields


class ModelJudge:
    """A subclass can ask another question by overriding `request` and `read_reply`."""

    def __init__(self, name: str, settings: JudgeSettings) -> None:
        self.name = name
        self.model: str | None = name
        self.settings = settings
        self.needs_rubric = not settings.template or "rubric" in template_fields(settings.template)
        self.identity: Mapping[str, Any] = {
            "model": name,
            "prompt": prompt_identity(settings),
            "temperature": None if settings.temperature is None else float(settings.temperature),
            "max_tokens": settings.max_tokens,
        }

    @cached_property
    def _client(self) -> ChatModel:
        return open_model(self.name, timeout_s=self.settings.timeout_s)

    def request(self, case: JudgeInput) -> ModelRequest:
        return request_for(case, self.settings)

    def read_reply(self, text: str, case: JudgeInput) -> Judgment:
        return read_judgment(text, case.criterion, own_prompt=self.settings.template is None)

    def shown(self, case: JudgeInput) -> object:
        return self.request(case).prompt

    def missing_input(self, case: JudgeInput) -> str | None:
        return missing_input(case, self.settings)

    def estimate_usd(self, case: JudgeInput) -> float | None:
        if not pricing.has_price(self.name):
            return None
        return pricing.estimate_usd(self.name, self.request(case))

    def prepare(self) -> None:
        _ = self._client

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._client.__aexit__(*exception)
        del self._client  # its connections belong to this event loop

    async def grade(self, case: JudgeInput) -> Judgment:
        try:
            reply = await self._client.complete(self.request(case))
        except CallFailed as failure:
            return Judgment(Status.ERROR, failure.cause, failure=CallFailure.NO_REPLY)
        if reply.refusal:
            judgment = Judgment(Status.ERROR, f"the model refused to answer: {reply.refusal}")
        elif reply.truncated:
            cause = f"the reply was cut off at {self.settings.max_tokens} tokens (max_tokens)"
            judgment = Judgment(Status.ERROR, cause)
        else:
            judgment = self.read_reply(reply.text, case)
        return replace(
            judgment,
            reply=reply.text or reply.refusal or "",
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=reply.cost_usd,
        )
