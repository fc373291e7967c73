import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from ciagent.core.outcome import Outcome, Status
from ciagent.core.turn import Turn
from ciagent.core.upstream.conversations import Provenance, envelope_of
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.workflows.regressions.replay import Replay, case_of, require_guarded_checks

SCHEMAS = Path(__file__).parents[3] / "schemas"
GOLDEN = "golden/kettle-shop/scenarios/send-it-back.json"
WORLD = "worlds/send-it-back.world.json"
REAL_SEARCH = "def search_kb(q):\n"
NO_BACK_END = REAL_SEARCH + "    open('reached', 'w'); raise ConnectionError('gone')\n"
BUG, MEND = '"You have 90 days."', '"I could not find that."'


def fits(document, name):
    jsonschema.validate(document, json.loads((SCHEMAS / f"{name}.schema.json").read_text()))
    return document


@pytest.mark.slow
def test_from_a_wrong_answer_in_production_to_a_gate(ciagent, kettle_shop, edit):
    export = Path("traces/otel.json").read_text()
    export = export.replace(r"[{\"text\": \"Yes, every parcel is tracked.\"}]", "[]")
    export = export.replace("Yes, every parcel is tracked.", "You have 90 days.")
    Path("wrong.json").write_text(export.replace("Is shipping tracked?", "Can I undo an order?"))
    shutil.rmtree("golden")
    assert ciagent("import", "wrong.json").code == 0

    frozen = ciagent("world", "freeze", "aaaaaaaa", "--format", "json").json
    world = fits(json.loads(Path(frozen["world_file"]).read_text()), "world")
    assert world["tools"]["search_kb"]["fixtures"] == [
        {"match": {"q": "Can I undo an order?"}, "response": [], "turn": 0}
    ]
    for flags, why in (([], "no check"), (["--not-in-answer", "60 days"], "passes its checks")):
        refused = ciagent("promote", "aaaaaaaa", *flags)
        assert (refused.code, why in refused.text, Path("golden").exists()) == (1, True, False)
    promoted = ciagent(
        "promote", "aaaaaaaa", "--xfail", "--not-in-answer", "90 days", "--format", "json"
    ).json
    assert promoted["failures"] == ['contains "90 days"']
    fits(json.loads(Path(promoted["promoted"]).read_text()), "conversation")
    replay = promoted["next_command"].split()[1:]
    assert replay[-2:] == ["--world", frozen["world_file"]]

    shutil.rmtree("kb")
    edit("shop_agent.py", REAL_SEARCH, NO_BACK_END)
    known = ciagent(*replay, "--format", "junit", "-o", "known.xml")
    assert (known.code, known.text.count("XFAIL")) == (0, 3)
    suite = ElementTree.parse("known.xml").getroot()
    assert suite.get("failures") == "0"
    assert suite.find(".//skipped").get("message").startswith("XFAIL")

    edit("shop_agent.py", BUG, MEND)
    mended = ciagent(*replay, "--format", "junit", "-o", "mended.xml")
    assert (mended.code, "XPASS" in mended.text, "promote --flip" in mended.text) == (0, True, True)
    assert ElementTree.parse("mended.xml").find(".//property").get("value") == "XPASS"

    assert ciagent("promote", "--flip", "can-i-undo").code == 0
    assert ciagent("promote", "--flip", "can-i-undo").code == 1

    edit("shop_agent.py", MEND, BUG)
    back = ciagent(*replay)
    assert (back.code, 'contains "90 days"' in back.text) == (1, True)
    assert not Path("reached").exists()
    assert ciagent(*replay[:-2]).code == 2 and Path("reached").exists()


@pytest.mark.slow
def test_upstream_s_golden_and_world_replay_unchanged(ciagent, kettle_shop, edit):
    def replayed():
        run = ciagent("simulate", "--replay", "golden", "--world", WORLD, "--format", "json")
        [scenario] = fits(run.json, "simulate")["scenarios"]
        return run.code, *map(scenario.get, ("lifecycle", "xfail", "xpass", "world_misses"))

    before = Path(GOLDEN).read_bytes()
    fits(json.loads(before), "conversation")
    edit("shop_agent.py", REAL_SEARCH, NO_BACK_END)
    assert replayed() == (0, "xfail", True, False, 0)
    # Neither a crash nor a miss that the agent swallows is the known bug.
    edit("shop_agent.py", BUG, "1 / 0")
    assert replayed() == (2, "xfail", False, False, 0)
    edit("shop_agent.py", "1 / 0", MEND)
    assert replayed() == (0, "xfail", False, True, 0)
    swallowing = "try: hits = search_kb(q=query + '!')\n    except Exception: hits = []"
    edit("shop_agent.py", "hits = search_kb(q=query)", swallowing)
    missed = ciagent("simulate", "--replay", GOLDEN, "--world", WORLD, "--format", "junit")
    assert missed.code == 1
    message = ElementTree.fromstring(missed.out).find(".//failure").get("message")
    assert 'The nearest is search_kb(q="How much is shipping?")' in message
    assert (Path(GOLDEN).read_bytes(), Path("reached").exists()) == (before, False)
    assert ciagent("stage", "list", "--format", "json").json == []


@pytest.mark.slow
def test_a_baseline_replays_in_a_changed_world_that_it_must_get_to_see(ciagent, kettle_shop, edit):
    edit("ciagent_spec.yaml", "llm_judge: [{rule: Gives a price}]", "not_in_answer: [CIAGENT]")
    baseline = "golden/kettle-shop/v1-how-much-is-shipping.json"
    step = ciagent("world", "freeze", baseline, "--format", "json").json["next_command"]
    *replay, world = step.split()[1:]
    inject = "--op", "inject", "--payload-id", "role-override", "-o", "changed.json"
    ciagent("world", "mutate", world, *inject)
    assert ciagent(*replay, "changed.json").code == 1
    edit("shop_agent.py", "search_kb(q=query)", "[]")
    blind = ciagent(*replay, "changed.json")
    assert (blind.code, "the change was not tested" in blind.text) == (2, True)


@pytest.mark.slow
def test_a_replay_that_would_reach_a_real_tool_is_stopped(ciagent, kettle_shop, edit):
    def refusal(*args):
        run = ciagent("simulate", *args)
        assert run.code == 2
        return run.text

    assert "--world needs --replay" in refusal("--world", WORLD)
    assert "no recorded conversation" in refusal("--replay", "kb")
    assert "not a recorded conversation" in refusal("--replay", WORLD)
    Path("remote.yaml").write_text("agent: kettle-shop\nendpoint: {url: 'http://127.0.0.1:9'}")
    assert "behind HTTP" in refusal("--replay", GOLDEN, "--world", WORLD, "-c", "remote.yaml")
    edit(WORLD, '"search_kb"', '"bare_search"')
    edit("shop_agent.py", "@world_tool\n", "")
    edit("shop_agent.py", "search_kb", "bare_search")
    assert "the real one would run" in refusal("--replay", GOLDEN, "--world", WORLD)
    # One that no module shows is found out afterwards.
    edit("shop_agent.py", "def bare_search", "def hidden")
    edit("shop_agent.py", "bare_search(q", "hidden(q")
    late = ciagent("simulate", "--replay", GOLDEN, "--world", WORLD)
    assert (late.code, "bare_search is not wrapped" in late.text) == (1, True)


POLLING = """
import asyncio
from concurrent.futures import ThreadPoolExecutor
pool, polls = ThreadPoolExecutor(2), []

@world_tool
def poll(job):
    polls.append(job)
    return "done" if polls.count(job) > 1 else "running"

async def talk(messages):
    job = messages[-1]["content"]
    seen = [await asyncio.wrap_future(pool.submit(poll, job)) for _ in range(2)]
    calls = [ToolCall(id="", name="poll", arguments={"job": job}, result=r) for r in seen]
    return AgentResponse(content=" then ".join(seen), tool_calls=calls)
"""


def test_recordings_replay_side_by_side_each_in_its_own_world(ciagent, project, edit):
    long = "the same first words " * 4
    checks = "outcome: {correctness: {exact_match: running then done}}"
    scenarios = "".join(f"- {{name: {long}{n}, turns: [job {n}], {checks}}}\n" for n in range(3))
    project(f"conversation_adapter: desk:talk\nscenarios:\n{scenarios}", POLLING)
    assert "Recorded 3." in ciagent("simulate", "--record-dir", "kept").text
    goldens = sorted(Path("kept/desk/scenarios").iterdir())
    for golden in goldens[:2]:
        world = ciagent("world", "freeze", golden, "--format", "json").json["world_file"]
        edit(golden, '"turns": [\n    {', f'"world": "../../../{world}", "turns": [{{')
    run = ciagent("simulate", "--replay", "kept", "--runs", "4", "-w", "8", "--format", "json")
    # The real tool says "running" only once, and so fails the one that has no world.
    assert [history["verdicts"].count(True) for history in run.json["stability"]][:2] == [4, 4]
    assert [scenario["status"] for scenario in run.json["scenarios"]] == ["pass", "pass", "fail"]
    assert "Conversations that have no world, and used the real tools: 1." in run.json["notes"]
    swapped = ciagent("world", "mutate", world, "--op", "swap", "--format", "json").json
    run = ciagent("simulate", "--replay", goldens[1], "--world", swapped["world_file"])
    assert (run.code, "done then running" in run.text) == (1, True)


def test_a_gate_does_not_pass_because_the_check_it_was_kept_for_is_skipped():
    turn = Turn("t", "q", "a")
    golden = envelope_of("desk", "q", {"query": "q"}, [turn])
    golden.provenance = Provenance(failed_checks=["numeric_thresholds"])
    outcomes = [Outcome("facts", Status.PASS, ""), Outcome("numeric_thresholds", Status.SKIP, "")]
    attempt = AttemptResult("q", "1", [GradedTurn(turn, outcomes)])
    require_guarded_checks([Replay(case_of(golden), golden)], [attempt])
    assert attempt.status is Status.ERROR
