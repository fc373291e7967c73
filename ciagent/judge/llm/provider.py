"""A `Model` served by a provider's own SDK, through pydantic-ai. Slow to import."""

import asyncio
import json
import random
from typing import Any, Self

from pydantic_ai import exceptions as errors
from pydantic_ai import messages, models
from pydantic_ai.direct import model_request
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ciagent.core import prices
from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.secrets import without_secrets
from ciagent.judge.llm.model import CallFailed, ModelRefused, ModelReply, ModelRequest

_ATTEMPTS = 4
_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 120.0
_LONGEST_QUOTE = 400
_PASSING_STATUSES = (408, 409, 425, 429)
_SDK_PACKAGES = {"openai": "openai", "anthropic": "anthropic", "google": "google-genai"}
_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
}


class ProviderModel:
    def __init__(self, name: str, timeout_s: float) -> None:
        self.name = name
        self._provider, _, self._model_name = name.partition(":")
        self._timeout_s = timeout_s
        self._has_replied = False
        self._model = self._connect()
        self._settings = ModelSettings(timeout=timeout_s, max_retries=0)
        # As a setting, it makes each request copy the client, which then starts a thread.
        if hasattr(client := getattr(self._model, "client", None), "max_retries"):
            setattr(client, "max_retries", self._settings.pop("max_retries"))  # noqa: B010

    def _connect(self) -> models.Model:
        # Chat Completions is the API that compatible servers speak too.
        provider = "openai-chat" if self._provider == "openai" else self._provider
        try:
            return models.infer_model(f"{provider}:{self._model_name}")
        except ImportError:
            package = _SDK_PACKAGES.get(self._provider, f"'pydantic-ai-slim[{self._provider}]'")
            raise CiagentError(
                f"{self.name} needs its provider's SDK", hint=f"Run `pip install {package}`."
            ) from None
        except Exception as error:  # each SDK has its own errors for a bad environment
            if "Unknown model" in str(error):
                hint = "Write openai:, anthropic: or google: before the model's name."
                raise CiagentError(f"unknown provider {self._provider!r}", hint=hint) from None
            if (variable := _KEY_VARIABLES.get(self._provider)) and variable in str(error):
                raise CiagentError(f"{self.name} needs a key", hint=f"Set {variable}.") from None
            raise CiagentError(f"{self.name} cannot be set up: {_quote(error)}") from None

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._model.__aexit__(None, None, None)

    async def complete(self, request: ModelRequest) -> ModelReply:
        refuse_without_consent(self.name)
        # The retries are ours because the SDKs differ: Gemini's does not read Retry-After.
        attempt = 0
        while True:
            attempt += 1
            try:
                async with asyncio.timeout(self._timeout_s):
                    response = await self._send(request)
            except (TimeoutError, errors.ModelTimeoutError):
                raise CallFailed(f"no reply within {self._timeout_s:g} s") from None
            except Exception as error:  # a malformed response can raise anything inside an SDK
                wait_s = _wait_before_retry(error, attempt)
                if wait_s is None:
                    raise self._explained(error) from None
                await asyncio.sleep(wait_s)
            else:
                self._has_replied = True
                return self._reply(response)

    async def _send(self, request: ModelRequest) -> messages.ModelResponse:
        parts: list[messages.ModelRequestPart] = [messages.UserPromptPart(request.prompt)]
        if request.system:
            parts.insert(0, messages.SystemPromptPart(request.system))
        settings = self._settings.copy()
        settings["max_tokens"] = request.max_tokens
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        return await model_request(
            self._model,
            [messages.ModelRequest(parts)],
            model_settings=settings,
            model_request_parameters=self._output_parameters(request.schema),
            instrument=False,
        )

    def _output_parameters(self, schema: dict[str, Any] | None) -> models.ModelRequestParameters:
        if schema is None:
            return models.ModelRequestParameters()
        if self._model.profile.get("supports_json_schema_output"):
            shape = OutputObjectDefinition(schema, name="reply", strict=True)
            return models.ModelRequestParameters(output_mode="native", output_object=shape)
        tool = ToolDefinition(
            name="reply",
            description="Give the reply.",
            parameters_json_schema=schema,
            kind="output",
        )
        return models.ModelRequestParameters(
            output_mode="tool", output_tools=[tool], allow_text_output=False
        )

    def _reply(self, response: messages.ModelResponse) -> ModelReply:
        arguments = response.tool_calls[-1].args if response.tool_calls else response.text
        text = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        usage = response.usage
        truncated = response.finish_reason == "length"
        if not usage.input_tokens:  # the server did not say
            return ModelReply(without_secrets(text), truncated)
        cost = prices.cost_usd(self._model_name, usage.input_tokens, usage.output_tokens)
        return ModelReply(
            without_secrets(text), truncated, usage.input_tokens, usage.output_tokens, cost
        )

    def _explained(self, error: Exception) -> CiagentError:
        status = getattr(error, "status_code", None)
        cause = f"{self.name} answered {status}: " if status else f"{self.name} failed: "
        cause += _quote(error)
        if isinstance(error, errors.ModelAuthenticationError) or status in (401, 403):
            variable = _KEY_VARIABLES.get(self._provider, "the provider's key")
            return ModelRefused(cause, hint=f"Check {variable}.")
        if isinstance(error, errors.ModelQuotaExceededError) or status == 402:
            return ModelRefused(cause, hint="Check the account's balance and limits.")
        if status == 404:
            return ModelRefused(cause, hint="Check the model's name and the server's address.")
        # Once a request has been served, a refusal is about one text and not about the settings.
        about_one_text = self._has_replied or isinstance(
            error, errors.ModelContextWindowExceededError | errors.ContentFilterError
        )
        if (
            status in (400, 405, 422) or isinstance(error, errors.UserError)
        ) and not about_one_text:
            return ModelRefused(cause, hint="Change the setting that it names, or the model.")
        return CallFailed(cause)


def _wait_before_retry(error: Exception, attempt: int) -> float | None:
    """None if the call should not be made again."""
    if attempt >= _ATTEMPTS or isinstance(error, errors.ModelQuotaExceededError):
        return None
    if isinstance(error, errors.ModelHTTPError):
        if error.status_code < 500 and error.status_code not in _PASSING_STATUSES:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= _LONGEST_WAIT_S else None
    elif not isinstance(error, errors.ModelConnectionError | errors.ModelEmptyResponseError):
        return None
    return _FIRST_WAIT_S * 2.0 ** (attempt - 1) * random.uniform(0.75, 1.25)


def _quote(error: Exception) -> str:
    said = getattr(error, "body", None) or str(error) or type(error).__name__
    while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
        said = said.get("message") or inner
    return " ".join(without_secrets(str(said)).split())[:_LONGEST_QUOTE]
