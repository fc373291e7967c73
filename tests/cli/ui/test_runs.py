"""What the pages and the console say of unfinished runs, scores and staged failures."""

import html
import re
import sys
import time
from pathlib import Path

import pytest

AGENT = """
import collections, pathlib, time
asked = collections.Counter()

def respond(messages):
    said = messages[-1]["content"]
    asked[said] += 1
    while said == "wait" and pathlib.Path("hold").exists():
        time.sleep(0.02)
    if said == "crash":
        raise ValueError("no database")
    if said == "refund":
        return "90 days" if asked[said] % 2 else "hunter2"
    return f"I heard {said}."

def ask(query):
    return respond([{"content": query}])
"""
HEARD = "outcome: {correctness: {expected_in_answer: [heard]}}"


@pytest.fixture
def desk(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("run_desk.py").write_text(AGENT)

    def write(key, *cases):
        head = "agent: desk\nadapter: run_desk:ask\nconversation_adapter: run_desk:respond\n"
        listed = "".join(f"- {{{case}}}\n" for case in cases)
        Path("ciagent_spec.yaml").write_text(f"{head}{key}:\n{listed}")

    yield write
    sys.modules.pop("run_desk", None)


def text_of(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def boxes(client):
    return re.findall(r'name="scenario" value="(\w+)"( checked)?', client.get("/simulate").text)


@pytest.mark.slow
def test_an_unfinished_run_shows_its_transcripts_and_new_scenarios_start_ticked(desk, client):
    scenarios = [f"name: {name}, turns: [{name}], {HEARD}" for name in ("hello", "wait", "other")]
    desk("scenarios", *scenarios)
    Path("hold").touch()
    client.post("/simulate", data={"scenario": [key for key, _ in boxes(client)[:2]]})
    while (state := client.get("/simulation/progress").json())["done"] < 1:
        assert state["running"], state
        time.sleep(0.05)
    run = {"id": state["run_id"]}

    running = text_of(client.get("/run", params=run))
    assert "Running" in running and "1 of 2 attempts finished" in running
    assert "I heard hello." in running and "--resume" not in running
    assert "! running" in text_of(client.get("/runs"))
    client.post("/simulation/stop")
    stopped = text_of(client.get("/run", params=run))
    assert "I heard hello." in stopped and f"ciagent simulate --resume {run['id']}" in stopped
    assert "! stopped" in text_of(client.get("/runs"))

    desk("scenarios", *scenarios, "name: new, turns: [new]")
    assert [bool(ticked) for _, ticked in boxes(client)] == [True, True, False, True]


def test_the_cause_comes_first_when_nothing_was_measured(desk, client, ciagent):
    desk("scenarios", f"name: a, turns: [crash], {HEARD}")
    for shown in (ciagent("simulate").text, text_of(client.get("/run"))):
        cause = shown.index("Nothing was measured in 1 attempt: crash: ValueError: no database")
        assert cause < shown.index("0 passed")
    assert "relevance, verbosity (no judge is named)" in ciagent("report", "--format=console").text


def test_a_mean_says_that_it_leaves_out_failed_conversations(desk, client, ciagent):
    desk("scenarios", f"name: a, turns: [hi], {HEARD}", f"name: b, turns: [hi, refund], {HEARD}")
    for shown in (ciagent("simulate").text, text_of(client.get("/run"))):
        assert re.search(r"only 1 of 2 scored \([^)]*\), and 1 of those left out failed", shown)


def test_a_case_that_passes_only_sometimes_is_not_a_plain_pass(desk, client, ciagent):
    desk("queries", "query: refund, correctness: {not_in_answer: [90 days]}")
    assert "1 passed (1 only in some runs)." in ciagent("test", "--runs", "3").text
    listing = text_of(client.get("/runs"))
    assert "! 1 flaky Pass rate 33%" in listing and "1 passed" not in listing


def test_each_bug_is_staged_once_with_its_reason_under_its_turn(desk, client, ciagent):
    checks = "per_turn: {correctness: {not_in_answer: [90 days, hunter2]}}"
    desk("scenarios", f"name: a, turns: [refund, bye], {checks}")
    assert "answer: 90 days" in ciagent("simulate").text
    ciagent("simulate", "--runs", "2", "-w", "1")

    def rows():
        page = client.get("/staged").text
        found = re.findall(
            r'href="(/staged/fail[^"]*)".*?<p.*?>(.*?)</p>.*?staged (\d)', page, re.S
        )
        return {html.unescape(why): (link, int(times)) for link, why, times in found}

    link, times = rows()['contains "90 days"']
    assert (times, len(rows())) == (2, 2)
    stage_id = link.rpartition("%2F")[2]
    for shown in (text_of(client.get(link)), ciagent("stage", "show", stage_id).text):
        assert shown.index('contains "90 days"') < shown.index("I heard bye.")
    assert ciagent("promote", stage_id).code == 0
    assert list(rows()) == ['contains "hunter2"']
