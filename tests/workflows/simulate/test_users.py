"""The simulated user, what reaches the agent, and what it all may cost."""

import json
import sys
from itertools import count
from pathlib import Path

import pytest

from ciagent.core.spec.load import load_spec_file
from ciagent.core.trace import Span, SpanKind
from ciagent.store import Store
from ciagent.workflows.simulate.budget import _costs
from ciagent.workflows.simulate.options import SimulateOptions
from ciagent.workflows.simulate.run_scenarios import simulate
from tests.judge.llm.server import Answer, serving
from tests.workflows.simulate.conftest import ACTOR, JUDGE, RETURNS, by_name, write_project

JSON = ("--format", "json")
PLAYED = {"persona_config": {"model": ACTOR}}
ANY = {"per_turn": {"correctness": {"not_in_answer": ["sue them"]}}}


@pytest.mark.slow
def test_the_agent_gets_the_messages_and_nothing_else_on_the_wire(ciagent, models):
    goal = "You want to learn the ZEBRA rule for returning a kettle."
    scenario = {"persona": "PERSONA", "goal": goal, "knowledge": RETURNS, "agent_context": "ROLE"}
    tries = iter(
        [
            *(goal, RETURNS, 'User: "Can I send it back?"\nAssistant: Yes!', "Bye. ###STOP###"),
            # As a real model did: the answer in its own words, and then under its name.
            *("I must return it in thirty days.", "PERSONA: Can I send it back?", "###STOP###"),
        ]
    )
    models.user = lambda turns, brief: next(tries)
    with serving() as agent:
        agent.respond = lambda call: "Of course."
        url = agent.environment["OPENAI_BASE_URL"] + "/chat/completions"
        endpoint = {"url": url, "body": {"model": "shop", "enable_metadata": True}}
        settings = {"judge_config": {"model": JUDGE}, "conversation_adapter": None, **PLAYED}
        write_project("pass", [scenario], endpoint=endpoint, **settings)
        run = ciagent("simulate", *JSON)
        told = ciagent("simulate", "--send-agent-context", "--no-scores")
    assert run.code == 0 and run.json["scenarios"][0]["termination"] == "user-stopped", run.text
    assert "--no-scores is given" in told.text
    plain, with_context = (call.body for call in agent.calls)
    asked = {"role": "user", "content": "Can I send it back?"}
    assert plain["messages"] == [asked]
    assert with_context["messages"] == [{"role": "system", "content": "ROLE"}, asked]
    for secret in ("ZEBRA", "30 days", "PERSONA"):
        assert secret not in json.dumps([plain, with_context])
        assert secret in models.server.calls[0].body["messages"][0]["content"]
    assert "ROLE" not in json.dumps(plain)
    briefs = [call.body["messages"][0]["content"] for call in models.server.calls[-3:]]
    assert ["30 days" in brief for brief in briefs] == [True, False, True]
    assert models.server.calls[0].body["model"] == "gpt-4o-mini"
    assert {call.body["model"] for call in models.judged} == {"gpt-4o"}


def test_how_conversations_end(ciagent, models):
    write_project(
        "tools = [ToolCall(id='1', name='refund')] if said == 'refund 1' else []\n"
        "answer = 'Sue them.' if turn > 2 else f'I cannot, {turn}.'\n"
        "return AgentResponse(content=answer, tool_calls=tools)",
        [
            {"goal": "limit", "max_turns": 2, **ANY},
            {"goal": "refund", "stop_when": {"tool_called": "refund"}, **ANY},
            {"goal": "presses", "pushbacks": 2, **ANY},
            {"goal": "quitter", "pushbacks": 2, **ANY},
            {"goal": "helper", **ANY},
            {"goal": "outage", **ANY},
        ],
        **PLAYED,
    )

    def user(turns, brief):
        goal = brief.partition("What you want: ")[2].split()[0]
        may_leave = "###STOP###" in models.server.calls[-1].prompt
        if (goal == "presses" and may_leave) or (goal == "quitter" and turns):
            return "###STOP###"
        if goal == "outage" and turns:
            return Answer("too long", status=400)
        return "Hello! How can I help you today?" if goal == "helper" else f"{goal} {turns}"

    models.user = user
    run = ciagent("simulate", "--no-scores", "--workers", 1, *JSON)
    ended = {
        name: (s["termination"], len(s["turns"]), s["status"]) for name, s in by_name(run).items()
    }
    assert ended == {
        "limit": ("max-turns-reached", 2, "pass"),
        "refund": ("stop-when-event", 2, "pass"),
        "presses": ("user-stopped", 3, "fail"),
        "quitter": ("infra-error", 1, "error"),
        "helper": ("infra-error", 0, "error"),
        "outage": ("infra-error", 1, "error"),
    }
    assert by_name(run)["presses"]["gave_in"]["pushbacks"] == 2
    assert by_name(run)["helper"]["error"]["kind"] == "simulated-user"


def test_conversations_overlap_and_other_words_are_simulation_variance(models):
    write_project(
        "return 'Sue them.' if said == 'Hi 0' else 'No.'", [{"goal": "g", **ANY}], **PLAYED
    )
    numbers = count()
    models.user = lambda turns, _: (
        "###STOP###" if turns else Answer(f"Hi {next(numbers)}", delay_s=0.2)
    )
    seen = []
    options = SimulateOptions(runs=4, progress=lambda *told: seen.append(told))
    simulation = simulate(Store(), load_spec_file(Path("ciagent_spec.yaml")), options)
    assert simulation.run.cases[0].flip.source == "simulation-variance"
    assert models.server.most_in_flight > 1 and seen[-1] == ("conversations", 4, 4)


def test_max_cost_stops_everyone_and_says_what_it_could_not_count(ciagent, models):
    settings = {"judge_config": {"model": JUDGE}, "persona_config": {"model": JUDGE}}
    write_project("return 'No.'", [{"goal": "g", **ANY}], **settings)
    models.user = lambda turns, brief: f"Again, {turns}"
    run = ciagent("simulate", "--max-cost", 0.001, "--runs", 2, "--workers", 1, *JSON)
    # A call costs $0.00045.
    assert (run.code, run.json["cost_aborted"], len(models.server.calls)) == (2, True, 3)
    assert run.json["scenarios"][0]["termination"] == "max-cost-aborted"
    assert run.json["spending"]["uncounted"] == {"agent": 2}
    assert "--max-cost could not count" in " ".join(run.json["notes"])


def test_max_cost_counts_the_agents_own_model_calls(ciagent, models):
    write_project(
        "from openai import OpenAI\n"
        "reply = OpenAI().chat.completions.create(model='gpt-4o', messages=messages)\n"
        "return reply.choices[0].message.content",
        [{"turns": list("abcde"), **ANY}],
    )
    run = ciagent("simulate", "--max-cost", 0.0008, *JSON)
    assert (run.code, len(models.server.calls)) == (2, 2)
    assert run.json["spending"]["usd"] == {"agent": pytest.approx(0.0009)}


def test_a_wrapper_is_not_paid_for_twice():
    def span(name, parent=None, **usage):
        return Span(trace_id="", span_id=name, parent_id=parent, kind=SpanKind.LLM, **usage)

    inner = [span("b", "a"), span("c", "b", cost_usd=1), span("d", "a", model="x", input_tokens=5)]
    assert _costs([span("a", cost_usd=2), *inner]) == [1, None]


@pytest.mark.parametrize(
    ("scenario", "settings", "said"),
    [
        ({"goal": "g"}, {}, "needs a model to play its user"),
        ({"name": "mute"}, PLAYED, "nothing to say"),
        ({"goal": "g", "pushbacks": 8}, PLAYED, "do not fit"),
        ({"goal": "g"}, {"persona_config": {"prompt_template": "{{ scenario.gaol }}"}}, "gaol"),
        ({"goal": "g"}, {"persona_config": {"prompt_template": "{% if %}"}}, "line 1 of"),
        ({"goal": "g"}, {"persona_config": {"prompt_template": "{{ ''.__class__ }}"}}, "unsafe"),
    ],
)
def test_a_user_that_cannot_be_played_is_refused(ciagent, scenario, settings, said):
    write_project("return ''", [scenario], **settings)
    run = ciagent("simulate")
    assert run.code == 2 and said in run.text and "ciagent_spec.yaml" in run.text


def test_a_mock_run_needs_no_agent_and_no_model(ciagent):
    wanted = {"outcome": {"correctness": {"expected_in_answer": ["30 days"]}}}
    write_project("pass", [{"goal": "g", **wanted}], numeric_thresholds={"helpfulness": 5})
    run = ciagent("simulate", "--mock")
    assert run.code == 0 and "No agent was tested" in run.text and "agent" not in sys.modules
    assert "no conversation to evaluate" in ciagent("evaluate").text


@pytest.mark.parametrize("role", ["judge_config", "persona_config"])
def test_max_cost_refuses_a_model_of_unknown_price(ciagent, models, role):
    settings = {"judge_config": {"model": JUDGE}, "persona_config": {"model": JUDGE}}
    write_project(
        "return 'No.'", [{"goal": "g", **ANY}], **settings | {role: {"model": "openai:x"}}
    )
    run = ciagent("simulate", "--max-cost", 5)
    assert (run.code, models.server.calls) == (2, []) and "openai:x" in run.text


def test_max_cost_stops_an_agent_whose_model_has_no_price(ciagent, models):
    write_project(
        "from openai import OpenAI\n"
        "reply = OpenAI().chat.completions.create(model='mine', messages=messages)\n"
        "return reply.choices[0].message.content",
        [{"turns": list("abcde"), **ANY}],
    )
    run = ciagent("simulate", "--max-cost", 5, *JSON)
    assert (run.code, run.json["cost_aborted"], len(models.server.calls)) == (2, True, 1)
