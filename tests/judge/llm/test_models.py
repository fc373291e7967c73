import asyncio
import gzip
import json
import sys
from importlib import metadata

import pytest

from ciagent import CiagentError
from ciagent.core.secrets import without_secrets
from ciagent.judge.llm import (
    CallFailed,
    ModelRefused,
    ModelRequest,
    full_name,
    open_model,
    run_to_end,
)
from tests.judge.llm.server import KEY, Answer

MODELS = ["openai:gpt-4o-mini", "anthropic:claude-sonnet-4-6", "google:gemini-3.5-flash-lite"]
SCHEMA = {
    "type": "object",
    "properties": {"colour": {"type": "string"}},
    "required": ["colour"],
    "additionalProperties": False,
}
every_provider = pytest.mark.parametrize("name", MODELS)


def complete(name, request=None, **options):
    async def ask():
        async with open_model(name, **options) as model:
            return await model.complete(request or ModelRequest("Name a colour."))

    return run_to_end(ask())


@pytest.mark.parametrize("name", [*MODELS, "anthropic:claude-3-haiku-20240307"])
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_schema_reaches_the_server_and_the_reply_is_priced(server, name):
    server.respond = lambda call: '{"colour": "red"}'
    reply = complete(
        name, ModelRequest("Name one.", system="Be brief.", schema=SCHEMA, max_tokens=77)
    )
    assert json.loads(reply.text) == {"colour": "red"}
    assert (reply.input_tokens, reply.output_tokens, reply.truncated) == (100, 20, False)
    assert 0 < reply.cost_usd < 0.01
    [call] = server.calls
    assert all(part in json.dumps(call.body) for part in ('"colour"', "Be brief.", "77"))
    assert "temperature" not in json.dumps(call.body)


def test_a_compatible_server_needs_no_key_and_has_no_price(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    reply = complete("openai:my-own-model", ModelRequest("Hello", temperature=0.3))
    assert reply.cost_usd is None
    assert server.calls[0].path == "/v1/chat/completions"
    assert server.calls[0].body["temperature"] == 0.3


@pytest.mark.parametrize(("name", "sent"), [("openai:llama3.2", 9), ("openai:gpt-4o", None)])
def test_a_compatible_server_gets_the_token_limit_that_ollama_reads(server, name, sent):
    complete(name, ModelRequest("Hello", max_tokens=9))
    body = server.calls[0].body
    assert (body.get("max_tokens"), body["max_completion_tokens"]) == (sent, 9)


@pytest.mark.parametrize("name", ["ollama:llama3.2", "azure:my-deployment"])
def test_ollama_and_azure_are_set_up_from_their_variables(server, monkeypatch, name):
    url = server.environment["OPENAI_BASE_URL"]
    monkeypatch.setenv("OLLAMA_BASE_URL", url)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    server.respond = lambda call: "red"
    assert complete(name).text == "red"


@pytest.mark.parametrize("text", ["<think>Verdict: pass", " <think>a</think>\n\nFAIL\n"])
def test_a_reply_arrives_with_its_thinking_tags(server, text):
    server.respond = lambda call: text
    assert complete(MODELS[0]).text == text


def test_a_model_that_declines_gives_its_explanation(server):
    message = {"role": "assistant", "content": None, "refusal": "I cannot grade that."}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    document = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    server.respond = lambda call: Answer(raw=json.dumps(document | {"choices": [choice]}).encode())
    assert complete(MODELS[0]).refusal == "I cannot grade that."


@every_provider
def test_a_huge_reply_is_dropped_and_not_retried(server, name):
    body = gzip.compress(b'{"text": "' + b"a" * 20_000_000, 1)
    server.respond = lambda call: Answer(raw=body, headers={"Content-Encoding": "gzip"})
    with pytest.raises(CallFailed, match="more than 8 MB"):
        complete(name)
    assert len(server.calls) == 1


@every_provider
def test_a_length_stop_is_marked(server, name):
    server.respond = lambda call: Answer("Well", truncated=True)
    assert complete(name).truncated


@pytest.mark.slow
@every_provider
def test_retry_after_is_honoured(server, name):
    answers = [Answer("red"), Answer("Slow down", 429, {"Retry-After": "1"})]
    server.respond = lambda call: answers.pop()
    assert complete(name).text == "red"
    first, second = server.calls
    assert second.at - first.at >= 1


@every_provider
def test_retries_end(server, name):
    server.respond = lambda call: Answer("Overloaded", 503, {"Retry-After": "0"})
    with pytest.raises(CallFailed, match="503: Overloaded"):
        complete(name)
    assert len(server.calls) == 4


@every_provider
@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_refusal_is_quoted_once_and_without_the_key(server, name, status):
    server.respond = lambda call: Answer(f"No good: {KEY}", status)
    with pytest.raises(ModelRefused, match=f"{status}: No good") as refusal:
        complete(name)
    assert KEY not in str(refusal.value)
    assert len(server.calls) == 1


def test_a_400_after_a_reply_costs_only_that_call(server):
    answers = [Answer("Not this text", 400), Answer("red")]
    server.respond = lambda call: answers.pop()

    async def ask_twice():
        async with open_model(MODELS[0]) as model:
            await model.complete(ModelRequest("One"))
            await model.complete(ModelRequest("Two"))

    with pytest.raises(CallFailed, match="Not this text"):
        run_to_end(ask_twice())


@every_provider
def test_a_hung_server_meets_the_deadline(server, name):
    server.respond = lambda call: Answer("late", delay_s=60)
    with pytest.raises(CallFailed, match=r"no reply within 0\.2 s"):
        complete(name, timeout_s=0.2)


@every_provider
def test_a_response_that_is_not_the_api_fails_the_call(server, name, monkeypatch):
    monkeypatch.setattr("ciagent.judge.llm.retries._FIRST_WAIT_S", 0)
    server.respond = lambda call: Answer(raw=b"<html>Sign in</html>")
    with pytest.raises(CallFailed):
        complete(name)


@every_provider
def test_a_missing_key_is_named_before_any_call(name):
    with pytest.raises(CiagentError, match=r"needs a key\. Set \w+_API_KEY"):
        open_model(name)


def test_a_missing_sdk_is_named(monkeypatch):
    for module in [name for name in sys.modules if name.startswith("pydantic_ai.providers.goo")]:
        monkeypatch.delitem(sys.modules, module)
    for module in ("google.genai", "google.genai.client", "google.genai.types"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(
        "ciagent.core.requirements._installed_version",
        lambda name: None if name == "google-genai" else metadata.version(name),
    )
    with pytest.raises(CiagentError, match="pip install 'google-genai"):
        open_model(MODELS[2])


def test_names():
    assert full_name("gpt-4o") == full_name("openai:gpt-4o") == "openai:gpt-4o"
    assert full_name("claude-haiku-4-5") == "anthropic:claude-haiku-4-5"
    assert full_name("gemini:gemini-2.5-pro") == "google:gemini-2.5-pro"
    assert full_name("openai:llama3:8b") == "openai:llama3:8b"
    assert full_name("judge_gpt4") is None
    with pytest.raises(CiagentError, match="unknown provider 'opnai'"):
        open_model("opnai:gpt-4o")


def test_calls_run_inside_a_running_loop(server):
    server.respond = lambda call: "red"

    async def notebook_cell():
        return complete(MODELS[0])

    assert asyncio.run(notebook_cell()).text == "red"


def test_secrets_are_hidden(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", "abcdef123456")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    said = "none of abcdef123456, sk-proj-aaaaaaaaaaaaaaaaaaaa at http://me:pw@127.0.0.1/v1"
    assert without_secrets(said) == "none of [hidden], [hidden] at http://[hidden]@127.0.0.1/v1"
