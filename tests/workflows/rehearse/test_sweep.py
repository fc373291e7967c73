import json
from pathlib import Path
from threading import Barrier

import msgspec
import pytest

from ciagent.store import Store
from ciagent.workflows.stored_runs import load_stored_run
from tests.agents.provider import model
from tests.workflows.rehearse.conftest import RETURNS, check_fits

ONCE = ("--runs", 1)


@pytest.mark.slow
def test_two_passes_of_three_are_enough_and_twice_so_goes_on_the_watchlist(live, provider):
    together = Barrier(3, timeout=15)  # the runs are made in parallel

    def one_of_three_is_wrong(request):
        if together.wait() == 0:
            request.body["messages"][0]["content"] = "It is 14 days (old-returns.md)."
        return model(request)

    provider.respond = one_of_three_is_wrong
    settings = {"temperature": 0.2, "reasoning_effort": "low"}
    live.profile(agent={"settings": settings})
    live.scenario(must_not_contain="30 days", must_cite="kb/returns.md")
    code, report = live.report()
    assert (code, report["summary"]["attempts_passed"], report["watchlist"]) == (0, 2, [])
    assert [body.items() >= settings.items() for *_, body in provider.requests] == [True] * 3
    spending = report["spending"]
    assert spending["model_calls"] == 3 and spending["duration_s"] > 0
    assert spending["cost_usd"] == pytest.approx(3 * (100 * 0.15 + 20 * 0.6) / 1e6)
    assert report["live"]["checksum_before"] == report["live"]["checksum_after"]
    check_fits(report, "rehearse")
    stored = load_stored_run(Store(None), report["run_id"]).rehearsal.report
    assert json.loads(msgspec.json.encode(stored.scenarios)) == report["scenarios"]

    second = live.rehearse()
    assert (second.code, "does not cite kb/returns.md" in second.text) == (0, True)
    assert "Watchlist shorter · support" in second.text and "2 of the last 2 sweeps" in second.text


@pytest.mark.slow
def test_a_scenario_can_miss_the_quorum_that_each_of_its_questions_meets(live, provider):
    replies = iter(["14 days", "30 days", "30 days", "14 days", "14 days", "14 days"])

    def respond(request):
        request.body["messages"][0]["content"] = next(replies)
        return model(request)

    provider.respond = respond
    live.profile(agent={"fallback": "claude-haiku-4-5"}, env={"ANTHROPIC_API_KEY": "unused"})
    questions = [{"ask": ask, "must_contain": "14 days"} for ask in ("How long?", "Till when?")]
    live.write("scenarios/both.json", json.dumps({"questions": questions}))
    code, report = live.report("--workers", 1)
    [scenario] = report["scenarios"]
    assert [question["status"] for question in scenario["questions"]] == ["pass", "pass"]
    assert (scenario["run_statuses"], scenario["meets_quorum"]) == (["fail", "fail", "pass"], False)
    assert (code, len(report["warnings"]), report["untried_fallbacks"]) == (0, 1, ["support"])


@pytest.mark.slow
def test_a_stale_cache_is_caught_in_memory_and_on_disk_until_it_is_refreshed(live):
    live.write("index/pages.txt", RETURNS)
    agents = {
        "memory": {"adapter": "bot:remembering"},
        "disk": {"adapter": "bot:indexed"},
        "rebuilt": {"adapter": "bot:indexed", "refresh": "bot:reindex"},
    }
    agents = {name: agent | {"primary": "gpt-4o-mini"} for name, agent in agents.items()}
    live.profile(agents=agents, copy=["kb", "index"], derived=["index"])
    live.scenario()
    run = live.rehearse(*ONCE, "--warm-up", "--format", "github")
    questions = load_stored_run(Store(None), "latest").rehearsal.report.scenarios[0].questions
    statuses = {question.agent: question.status for question in questions}
    assert (run.code, statuses) == (1, {"memory": "fail", "disk": "fail", "rebuilt": "pass"})
    assert "30 days" in questions[0].attempts[0].answer
    assert run.out.count("::error file=scenarios/shorter.json") == 2


def test_a_scenario_that_passes_either_way_and_other_settings_are_flagged(live):
    live.profile("thoughtless", {"settings": {"temperature": 0, "thinking": "high", "top_k": 3}})
    live.scenario("telling")
    live.scenario("idle", must_contain="kettle")
    code, report = live.report(*ONCE, "--control", "--strict")
    flags = {each["name"]: each["passes_either_way"] for each in report["scenarios"]}
    assert (code, flags) == (1, {"idle": True, "telling": False})
    assert report["warnings"] == ["idle passes either way: no check depends on its changes."]
    outcomes = report["scenarios"][1]["questions"][0]["attempts"][0]["outcomes"]
    assert [each["reason"] for each in outcomes if each["status"] == "warn"] == [
        "temperature was 1, where the profile has 0",
        "thinking was not sent, where the profile has 'high'",
    ]


def test_an_agent_that_cannot_be_imported_stops_the_sweep_unpaid(live, provider):
    live.profile("honets")
    live.scenario()
    run = live.rehearse()
    assert (run.code, provider.requests) == (2, [])
    assert "support does not start" in run.text and "Did you mean 'honest'?" in run.text


SPEC = """\
agent: support
kb: kb
queries:
  - query: How long do I have to return a kettle?
    correctness: {facts: [{value: 30 days, source: "returns.md:1"}]}
  - query: What does standard shipping cost?
    correctness: {facts: [{value: $6.50, source: "shipping.md:1"}]}
  - query: Who are you?
    correctness: {facts: [Kettle Co]}
"""


def test_from_facts_reports_the_share_of_facts_that_the_agent_follows(live):
    live.write("ciagent_spec.yaml", SPEC)
    live.write("index/pages.txt", RETURNS)
    live.profile("half_indexed", copy=["kb", "index"], derived=["index"])
    code, report = live.report(*ONCE, "--from-facts")
    facts = report["facts"]
    results = {fact["old"]: fact["result"] for fact in facts["facts"]}
    assert (code, results) == (1, {"30 days": "stale", "$6.50": "followed"})
    assert (facts["share"], facts["scored"], len(facts["skipped"])) == (0.5, 2, 1)
    assert facts["interval"][0] < 0.05 < 0.95 < facts["interval"][1]


def test_from_facts_changes_a_fact_wherever_it_is_said_and_no_other(live):
    live.write("ciagent_spec.yaml", SPEC)
    live.write("kb/faq.md", "We have a **30-day** return window.\n\nInvoices are due in 30 days.\n")
    live.write("prompts/system.txt", "Returns are accepted for thirty days.\n")
    live.profile(copy=["."])
    _, plan = live.report("--from-facts", "--dry-run")
    [change] = plan["scenarios"][0]["changes"]
    touched = {touch["file"]: touch["lines"] for touch in change["touches"]}
    assert touched == {"kb/faq.md": [1], "kb/returns.md": [1], "prompts/system.txt": [1]}
    assert [(each["file"], each["line"]) for each in change["leftovers"]] == [("kb/faq.md", 3)]
    assert Path("kb/returns.md").read_text() == RETURNS
