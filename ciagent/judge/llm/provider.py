"""Calls a model through pydantic-ai and the provider's SDK. This module is slow to import."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic_ai import exceptions as errors
from pydantic_ai import messages, models
from pydantic_ai.direct import model_request
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ciagent.core import prices
from ciagent.core.consent import refuse_without_consent
from ciagent.core.errors import CiagentError
from ciagent.core.requirements import missing_sdk
from ciagent.core.secrets import without_secrets
from ciagent.judge.llm.lookup import OPENAI_MODEL
from ciagent.judge.llm.model import CallFailed, ModelRefused, ModelReply, ModelRequest
from ciagent.judge.llm.retries import wait_before_retry

MAX_RESPONSE_BYTES = 8 * 2**20
_MAX_QUOTE_LENGTH = 400
# pydantic-ai cuts thinking tags out of a reply, and drops a tag that is never closed, so that a
# draft would look final. With tags that no reply contains, the text arrives unchanged.
_UNUSED_THINKING_TAGS = ("<\0unused>", "</\0unused>")
_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
}


class ProviderModel:
    def __init__(self, name: str, timeout_s: float) -> None:
        self.name = name
        self._provider, _, self._model_name = name.partition(":")
        self._timeout_s = timeout_s
        self._has_replied = False
        self._model = self._connect()
        self._settings = ModelSettings(timeout=timeout_s, max_retries=0)
        # As a setting, max_retries makes each request copy the client, which starts a thread.
        if hasattr(client := getattr(self._model, "client", None), "max_retries"):
            setattr(client, "max_retries", self._settings.pop("max_retries"))  # noqa: B010
        self._model.profile["thinking_tags"] = _UNUSED_THINKING_TAGS
        host = urlsplit(self._model.base_url or "").hostname or ""
        # Ollama ignores max_completion_tokens and reads only max_tokens. OpenAI's reasoning models
        # reject max_tokens, also behind a proxy.
        self._needs_old_token_limit = (
            self._provider == "openai"
            and not host.endswith((".openai.com", ".azure.com"))
            and not OPENAI_MODEL.match(self._model_name.replace("gpt-oss", "oss"))
        )

    def _connect(self) -> models.Model:
        # Chat Completions is the API that compatible servers speak too.
        provider = "openai-chat" if self._provider == "openai" else self._provider
        try:
            return models.infer_model(f"{provider}:{self._model_name}")
        except ImportError:
            raise missing_sdk(self.name, self._provider) from None
        except Exception as error:  # each SDK has its own errors for a bad environment
            if "Unknown model" in str(error):
                hint = "Use openai:, anthropic:, google:, ollama:, azure: or bedrock:."
                raise CiagentError(f"unknown provider {self._provider!r}", hint=hint) from None
            if (variable := _KEY_VARIABLES.get(self._provider)) and variable in str(error):
                raise CiagentError(f"{self.name} needs a key", hint=f"Set {variable}.") from None
            raise CiagentError(f"{self.name} cannot be set up: {_quote(error)}") from None

    async def __aenter__(self) -> Self:
        await self._model.__aenter__()
        # pydantic-ai has no public way to reach the HTTP client that it made for the SDK.
        if client := getattr(self._model.provider, "_own_http_client", None):
            client.event_hooks["response"].append(_limit_size)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._model.__aexit__(None, None, None)

    async def complete(self, request: ModelRequest) -> ModelReply:
        refuse_without_consent(self.name)
        # We retry here because the SDKs differ: Gemini's does not read Retry-After.
        attempt = 0
        while True:
            attempt += 1
            try:
                async with asyncio.timeout(self._timeout_s):
                    response = await self._send(request)
            except (TimeoutError, errors.ModelTimeoutError):
                raise CallFailed(f"no reply within {self._timeout_s:g} s") from None
            except Exception as error:  # a malformed response can raise anything inside an SDK
                if _is_too_large(error):
                    size = f"{MAX_RESPONSE_BYTES // 2**20} MB"
                    raise CallFailed(f"{self.name} sent a reply of more than {size}") from None
                wait_s = wait_before_retry(error, attempt)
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
        if self._needs_old_token_limit:
            settings["extra_body"] = {"max_tokens": request.max_tokens}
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
        refusal = None
        if response.finish_reason == "content_filter":
            explanation = (response.provider_details or {}).get("refusal")
            refusal = without_secrets(str(explanation or "no explanation was given"))
        reply = ModelReply(
            without_secrets(text), response.finish_reason == "length", refusal=refusal
        )
        usage = response.usage
        if not usage.input_tokens:  # the server did not report its usage
            return reply
        return replace(
            reply,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost_usd=prices.cost_usd(self._model_name, usage.input_tokens, usage.output_tokens),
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
        # Once one request has succeeded, a rejection is about one text and not the settings.
        about_one_text = self._has_replied or isinstance(
            error, errors.ModelContextWindowExceededError | errors.ContentFilterError
        )
        if (
            status in (400, 405, 422) or isinstance(error, errors.UserError)
        ) and not about_one_text:
            return ModelRefused(cause, hint="Change the setting that it names, or the model.")
        return CallFailed(cause)


class _ResponseTooLarge(Exception):
    pass


async def _limit_size(response: Any) -> None:
    """Make an HTTP response raise once its decompressed body passes the maximum size."""
    read_chunks = response.aiter_bytes

    async def read_limited(*arguments: Any) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in read_chunks(*arguments):
            size += len(chunk)
            if size > MAX_RESPONSE_BYTES:
                raise _ResponseTooLarge
            yield chunk

    response.aiter_bytes = read_limited


def _is_too_large(error: BaseException | None) -> bool:
    """The SDKs wrap an exception from the HTTP client in their own."""
    return error is not None and (
        isinstance(error, _ResponseTooLarge) or _is_too_large(error.__cause__)
    )


def _quote(error: Exception) -> str:
    message = getattr(error, "body", None) or str(error) or type(error).__name__
    while isinstance(message, dict) and (inner := message.get("error") or message.get("message")):
        message = message.get("message") or inner
    return " ".join(without_secrets(str(message)).split())[:_MAX_QUOTE_LENGTH]
