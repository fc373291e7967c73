import socket
from pathlib import Path

import pytest

from ciagent.core.trace import Span, SpanKind
from ciagent.workflows.rehearse.environment import resolve_agents
from ciagent.workflows.rehearse.model_calls import direct_calls
from ciagent.workflows.rehearse.profile import load_profile
from tests.agents.provider import model

ONCE = ("--runs", 1)
DEAD_KEY = "expired-4711-b7c2"


@pytest.mark.slow
def test_a_401_is_pinned_to_its_agent_and_profile_though_the_agent_swallows_it(live, monkeypatch):
    monkeypatch.setenv("BILLING_CREDENTIAL", DEAD_KEY)
    billing = {"model": "openai:gpt-4o", "key_env": "BILLING_CREDENTIAL"}
    agents = {
        "support": {"adapter": "bot:honest", "primary": "openai:gpt-4o-mini"},
        "billing": {"adapter": "bot:apologetic", "primary": billing},
    }
    live.profile(agents=agents, name="eu-production")
    live.scenario()
    run = live.rehearse(*ONCE, "--format", "json", "--output", "report.json")
    assert run.code == 2
    assert (
        "auth in 1 attempt: agent billing, profile eu-production, primary openai:gpt-4o, "
        "key $BILLING_CREDENTIAL: HTTP 401"
    ) in run.text
    assert "1 not measured; 1 scored of 2 attempts" in run.text
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(DEAD_KEY.encode() in text for text in (*written, run.text.encode()))


@pytest.mark.slow
def test_a_rate_limit_and_an_outage_are_no_wrong_answers(live, provider):
    provider.respond = lambda request: (429, {"error": {"message": "Slow down."}})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = {"model": "gpt-4o", "base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        models = {"limited": "gpt-4o", "down": down}
        agents = {name: {"adapter": "bot:honest", "primary": m} for name, m in models.items()}
        live.profile(agents=agents)
        live.scenario()
        code, report = live.report(*ONCE)
    kinds = {each["agent"]: (each["kind"], each["provider"]) for each in report["incidents"]}
    assert kinds == {"limited": ("rate-limit", "openai"), "down": ("outage", "openai")}
    assert (code, report["summary"]["failed"], report["summary"]["pass_rate"]) == (2, 0, None)


@pytest.mark.slow
def test_a_fallback_answers_after_each_kind_of_failure(live, provider):
    live.profile("careful", {"fallback": "openai:gpt-4o"})
    live.scenario()
    _, report = live.report(*ONCE, "--failover")
    seen = {
        each["failure"]: (each["primary_failed"], each["fallback_answered"], each["passed"])
        for each in report["failover"]
    }
    assert seen == dict.fromkeys(("auth", "429", "5xx", "timeout"), (1, 1, 1))
    assert "both on openai" in report["warnings"][0]


@pytest.mark.slow
def test_a_broken_fallback_is_caught(live, provider):
    def respond(request):
        if request.body["model"] == "retired":
            return 404, {"error": {"message": "No such model."}}
        if request.body["model"] == "weak":
            request.body["messages"][0]["content"] = "Kettles are lovely."
        return model(request)

    provider.respond = respond
    functions = {"unused": "apologetic", "retired": "careful", "weak": "careful"}
    agents = {
        name: {"adapter": f"bot:{function}", "primary": "gpt-4o", "fallback": f"openai:{name}"}
        for name, function in functions.items()
    }
    live.profile(agents=agents)
    live.scenario()
    run = live.rehearse(*ONCE, "--failover", "5xx")
    assert (run.code, "Failover: 0 of 3 passed" in run.text) == (1, True)
    assert "the primary answered 503, and openai:unused was not asked" in run.text
    assert "openai:retired failed too: HTTP 404: No such model." in run.text
    assert "weak, 5xx (shorter): the fallback answered 1 of 1, and passed 0" in run.text


def test_the_span_that_an_sdk_makes_of_a_call_is_no_second_call(live):
    live.profile(agent={"primary": "claude-haiku-4-5"})
    agent = resolve_agents(load_profile(None))["support"]
    span = Span(
        trace_id="",
        span_id="1",
        kind=SpanKind.LLM,
        name="anthropic.messages.create",
        error="HTTP 401: expired",
        attributes={"server.address": "127.0.0.1", "gen_ai.request.model": "claude-haiku-4-5"},
    )
    [unseen] = direct_calls([span], [], agent)
    assert (unseen.endpoint, unseen.failure[0]) == (agent.primary, "auth")
    assert list(direct_calls([span], [unseen], agent)) == []


def test_a_missing_key_and_a_missing_fallback_stop_the_sweep(live, monkeypatch):
    live.scenario()
    assert "--failover needs an agent with a `fallback`" in live.rehearse("--failover").text
    monkeypatch.delenv("OPENAI_API_KEY")
    run = live.rehearse()
    assert (run.code, "$OPENAI_API_KEY is not set" in run.text) == (2, True)


def test_models_of_two_providers_get_no_warning(live, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    live.profile(agent={"fallback": "claude-haiku-4-5"})
    live.scenario()
    assert live.report("--dry-run")[1]["warnings"] == []
