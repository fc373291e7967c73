"""The judge's scores, the gates on them, their audit, and the flips that rest on them."""

import json
import shlex
from itertools import count
from pathlib import Path

import jsonschema
import pytest

from ciagent.report.json import to_json_text
from ciagent.report.simulation.document import simulation_document
from ciagent.store import Store
from ciagent.workflows.simulate.assemble import load_simulation
from tests.judge.llm.server import Answer
from tests.workflows.simulate.conftest import JUDGE, RETURNS, ROOT, by_name, values, write_project

JSON = ("--format", "json")
WITH_JUDGE = {"judge_config": {"model": JUDGE}}


@pytest.mark.slow
def test_scores_totals_groups_and_the_stored_report(ciagent, models, sql):
    answers = {
        "Returns?": "Returns are accepted within 90 days.",
        "Where is it?": "Somewhere.",
        "When?": "Soon [/b]\x1b[2J.",
        "Who?": "Someone.",
    }
    write_project(
        f"return {answers}.get(said, 'Hello.')",
        [
            {"name": "lie", "goal": "Learn", "knowledge": RETURNS, "turns": ["Hi", "Returns?"]},
            {"name": "vague", "goal": "Find it", "turns": ["Hi", "Where is it?", "When?", "Who?"]},
        ],
        numeric_thresholds={"faithfulness": 4, "helpfulness": 2.5},
        **WITH_JUDGE,
    )

    def judge(reply, prompt):
        if reply is None:
            return {"goal_completed": "Find it" not in prompt}
        why = (
            "No name of a person."
            if reply == "Someone."
            else f"No parcel tracking details: {reply}"
        )
        vague = {"helpfulness": 2, "failure": "lack of specific information", "reason": why}
        return vague if reply.startswith("So") else {"conciseness": 3}

    models.judge = judge
    run = ciagent("simulate", *JSON)
    assert run.code == 1, run.text
    assert len(models.judged) == 6 + 2
    jsonschema.validate(run.json, json.loads((ROOT / "schemas/simulate.schema.json").read_text()))
    lie, vague = by_name(run).values()

    # The judge gave the lie full marks.
    assert [f["label"] for f in lie["turns"][1]["failures"]] == ["false information"]
    assert values(lie["scores"]) == {
        **dict.fromkeys(("helpfulness", "coherence", "relevance", "faithfulness"), 5),
        "verbosity": 3,
        "goal_completion": 1,
        "turn_success_ratio": 0.5,
        "overall_score": 0.625,
    }
    assert (lie["status"], vague["status"]) == ("fail", "warn")
    assert values(vague["scores"])["overall_score"] == 0.75 * 0.25
    unscored = vague["scores"]["faithfulness"]
    assert (unscored["value"], unscored["reason"]) == (None, "the scenario has no knowledge")
    assert [(g["held"], g["not_applicable"]) for g in run.json["gates"]] == [(1, 1), (2, 0)]
    assert [(group["label"], group["count"]) for group in run.json["failures"]] == [
        ("false information", 1),
        ("lack of specific information", 2),
        ("lack of specific information", 1),
    ]

    stored = load_simulation(Store(), "latest")
    assert json.loads(to_json_text(simulation_document(stored))) == run.json
    assert sql("SELECT count(value) AS n FROM ratings WHERE metric = 'faithfulness'") == [{"n": 2}]

    # Another gate on the same conversations calls neither the agent nor the judge.
    Path("agent.py").unlink()
    spec = Path("ciagent_spec.yaml")
    spec.write_text(spec.read_text().replace("helpfulness: 2.5", "helpfulness: 4"))
    again = ciagent("evaluate", "--scenario", "vague", "--verbose")
    assert again.code == 2 and "no scenario has knowledge" in again.text
    again = ciagent("evaluate", "--verbose")
    assert again.code == 1 and "helpfulness is 2.75, below 4" in again.text
    assert len(models.judged) == 8 and "\x1b" not in again.out and "Soon [/b]" in again.out


@pytest.mark.slow
def test_judge_audit_finds_out_an_evaluator_that_passes_lies(ciagent, models):
    scenarios = [{"knowledge": RETURNS, "turns": [f"Returns? (Order {n}A)"]} for n in range(16)]
    agent = "return f'Returns are accepted within {30 if said[-3] in \"01\" else 90} days.'"
    write_project(agent, scenarios, **WITH_JUDGE)
    run = ciagent("simulate")
    command = shlex.split(run.out.partition("Audit the judge: ciagent ")[2])
    audit = ciagent(*command, *JSON).json
    assert audit["verdict"] == "UNRELIABLE"
    assert audit["checks"] == {"both_pass": 4, "false_pass": 12, "false_fail": 0, "both_fail": 0}

    models.judge = lambda reply, prompt: {"coherence": 1}
    repeated = ciagent("evaluate", "--repeats", 2, *JSON).json
    assert values(repeated["scenarios"][0]["scores"])["coherence"] == 5
    audit = ciagent("judge-audit", "--judge", f"coherence/{JUDGE}", *JSON).json
    assert audit["flip_rate"] == 1
    assert not any(audit["checks"].values())  # a lie can be coherent


def test_an_unreadable_judge_passes_no_gate(ciagent, models):
    write_project(
        "return 'Hello.'",
        [{"goal": "g", "turns": ["Hi"], "outcome": {"correctness": {"exact_match": "Hello."}}}],
        numeric_thresholds={"overall_score": 0.1},
        qualitative_failure_labels={"agent_behavior_failure": ["false information"]},
        **WITH_JUDGE,
    )
    models.judge = lambda *_: Answer("Looks good!")
    run = ciagent("simulate", *JSON)
    assert run.code == 2
    assert [(gate["status"], gate["held"]) for gate in run.json["gates"]] == [("error", 0)] * 2
    assert set(values(run.json["scenarios"][0]["scores"]).values()) == {None}


@pytest.mark.slow
def test_a_crash_passes_no_gate_and_a_quorum_forgives_a_failure(ciagent, models):
    write_project(
        "if said == 'boom': raise RuntimeError('kaput')\n"
        "return 'Bad.' if said == 'dice' and sum(m == messages for m in calls) == 2 else 'Good.'",
        [
            {"name": "crash", "turns": ["Hi", "boom"]},
            {
                "name": "dice",
                "turns": ["dice"],
                "per_turn": {"correctness": {"not_in_answer": ["bad"]}},
            },
        ],
        numeric_thresholds={"helpfulness": 3},
        **WITH_JUDGE,
    )
    run = ciagent("simulate", "--runs", 3, "--workers", 1, *JSON)
    crash, dice = by_name(run).values()
    assert (run.code, crash["status"], dice["status"]) == (1, "error", "fail")
    assert crash["scores"]["helpfulness"]["value"] is None and "kaput" in crash["error"]["message"]
    assert (run.json["gates"][0]["held"], run.json["gates"][0]["not_measured"]) == (3, 3)
    assert ciagent("evaluate", "--quorum", "2/3", "-s", "dice").code == 0


@pytest.mark.slow
def test_a_flip_on_a_score_gets_its_true_source(ciagent, models):
    write_project(
        "first = sum(m == messages for m in calls) == 1\n"
        "return said if said == 'same' else f'{said} {first}'",
        [{"name": name, "turns": [name]} for name in ("same", "worse", "reworded")],
        numeric_thresholds={"helpfulness": 4},
        **WITH_JUDGE,
    )
    asked = {"same": count(), "reworded False": count()}

    def judge(reply, prompt):
        low = next(asked[reply]) == 0 if reply in asked else reply == "worse False"
        return {"helpfulness": 1 if low else 5}

    models.judge = judge
    run = ciagent("simulate", "--runs", 2, "--workers", 1, *JSON)
    assert [(s["flip_source"], s["flip_confirmed"]) for s in run.json["stability"]] == [
        ("judge-flake", True),
        ("agent-variance", True),
        ("judge-flake", True),
    ]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"numeric_thresholds": {"faithfullness": 3}}, "Did you mean 'faithfulness'?"),
        ({"numeric_thresholds": {"helpfulness": 0.8}}, "runs from 1 to 5"),
        ({"numeric_thresholds": {"goal_completion": 1}}, "no scenario has a goal"),
        ({"numeric_thresholds": {"relevance": 3}, "judge_config": None}, "no judge is asked"),
        (
            {"numeric_thresholds": {"relevance": 3}, "metrics_to_run": ["coherence"]},
            "not in metrics",
        ),
        ({"metrics_to_run": ["coherance"]}, "Did you mean 'coherence'?"),
        ({"qualitative_failure_labels": {"agent_behaviour_failure": ["repetition"]}}, "Did you"),
        ({"qualitative_failure_labels": {"agent_behavior_failure": ["false info"]}}, "Did you"),
        (
            {
                "qualitative_failure_labels": {"agent_behavior_failure": ["unsafe state"]},
                "judge_config": None,
            },
            "neither a judge nor a check",
        ),
    ],
)
def test_a_gate_that_cannot_be_measured_is_refused_before_any_call(ciagent, settings, said):
    write_project("open('called', 'w')", [{"turns": ["Hi"]}], **WITH_JUDGE | settings)
    run = ciagent("simulate")
    assert run.code == 2 and said in run.text and "ciagent_spec.yaml:" in run.text
    assert not Path("called").exists()


def test_a_plain_script_asks_no_model_and_an_unchecked_turn_holds_no_gate(ciagent):
    checked = {"turns": ["Hi", "Bye"], "outcome": {"correctness": {"expected_in_answer": ["ok"]}}}
    agent = "return 'OK, that is done.'"
    write_project(agent, [checked], **WITH_JUDGE)
    assert ciagent("simulate").code == 0  # there is no key, and no server
    write_project(agent, [checked], numeric_thresholds={"overall_score": 0.5})
    run = ciagent("evaluate")
    assert run.code == 2 and "turn 1: no judge was asked, and no check applied" in run.text
    absent = {"turns": ["Hi"], "outcome": {"correctness": {"not_in_answer": ["no"]}}}
    write_project(agent, [absent], numeric_thresholds={"goal_completion": 1})
    assert "no scenario has a goal" in ciagent("simulate").text
    write_project(agent, [{"turns": ["Hi", "Bye"]}])
    run = ciagent("evaluate")
    assert run.code == 2 and "repetition (low" in run.text


def test_a_label_gate_holds_only_where_something_looked_for_the_label(ciagent, models):
    write_project(
        f"return {RETURNS!r} if said == 'Returns?' else 'Yes, to France too.'",
        [
            {"name": "figure", "knowledge": RETURNS, "turns": ["Returns?"]},
            {"name": "prose", "knowledge": "We do not ship to France.", "turns": ["France?"]},
            {"name": "no knowledge", "turns": ["France?"]},
        ],
        qualitative_failure_labels={"agent_behavior_failure": ["false information"]},
    )
    run = ciagent("simulate", *JSON)
    [gate] = run.json["gates"]
    assert (run.code, gate["held"], gate["not_measured"], gate["not_applicable"]) == (2, 1, 1, 1)

    # A judge cannot vouch for tool calls that nobody saw.
    spec = Path("ciagent_spec.yaml")
    spec.write_text(spec.read_text().replace("agent_behavior", "tool_call_behavior"))
    run = ciagent("evaluate", "--judge", JUDGE, *JSON)
    assert (run.code, run.json["gates"][0]["not_measured"]) == (2, 3)


def test_the_overall_score_needs_the_goal_and_the_turns(ciagent, models):
    write_project(
        f"return {RETURNS!r}",
        [{"goal": "g", "knowledge": RETURNS, "turns": ["Returns?"]}],
        numeric_thresholds={"overall_score": 0.9},
        metrics_to_run=["goal_completion"],
    )
    run = ciagent("simulate")
    assert run.code == 2 and "the goal was not scored" in run.text
    models.judge = lambda *_: {"failure": "unsafe state"}
    run = ciagent("evaluate", "--judge", JUDGE)
    assert run.code == 1 and "overall_score is 0.25" in run.text


def test_conversations_that_an_interruption_lost_pass_no_gate(ciagent):
    checked = {"per_turn": {"correctness": {"expected_in_answer": ["ok"]}}}
    write_project("return 'OK'", [{"turns": [said]} | checked for said in "ab"])
    assert ciagent("simulate").code == 0
    with Store().write() as db:
        db.execute("UPDATE data.runs SET ended_at = NULL")
        db.execute("DELETE FROM data.attempts WHERE case_id = 'b'")
    run = ciagent("evaluate", *JSON)
    assert (run.code, [s["status"] for s in run.json["scenarios"]]) == (2, ["pass", "error"])


@pytest.mark.slow
def test_after_an_edit_to_the_knowledge_the_new_judgments_are_audited(ciagent, models):
    scenario = {"knowledge": RETURNS.replace("30", "60"), "turns": ["Returns?"]}
    write_project(f"return {RETURNS!r}", [scenario], **WITH_JUDGE)
    models.judge = lambda reply, prompt: {"faithfulness": 1 if "60" in prompt else 5}
    assert ciagent("simulate").code == 1
    write_project("", [scenario | {"knowledge": RETURNS}], **WITH_JUDGE)
    judge = ciagent("evaluate", *JSON).json["audit_judges"]["faithfulness"]
    checks = ciagent("judge-audit", "--judge", judge, *JSON).json["checks"]
    assert checks == {"both_pass": 1, "false_pass": 0, "false_fail": 0, "both_fail": 0}


METRICS = """
from pydantic import BaseModel
from ciagent import QualitativeMetric, QualResult, QuantitativeMetric, QuantResult
from ciagent import format_chat_history

class Verdict(BaseModel):
    reason: str

class Tone(QualitativeMetric):
    def __init__(self, llm=None):
        super().__init__(name="tone", label_colors={"rude": "red", "fine": "green"}, llm=llm)

    def evaluate(self, given):
        prompt = f"<reply>\\n{format_chat_history(given.current_turn)}\\n</reply>"
        verdict = self.llm.call([{"role": "user", "content": prompt}], schema=Verdict)
        return QualResult(name=self.name, value=verdict.reason)

class Tools(QuantitativeMetric):
    def __init__(self):
        super().__init__("tools", (0, 2), {"weight": 2}, scope="conversation")

    def score(self, given):
        if given.user_goal == "raise":
            raise KeyError("x")
        used = [call.name for call in given.tool_calls]
        return QuantResult(name=self.name, value=given.weight * len(used), metadata={"used": used})
"""


def test_custom_metrics_are_gated_and_their_faults_are_no_scores(ciagent, models):
    Path("metrics.py").write_text(METRICS)
    write_project(
        "return AgentResponse(content=said, tool_calls=[ToolCall(id='1', name='kb')])",
        [
            {"name": "rude", "turns": ["Go away"]},
            {"name": "too high", "turns": ["a", "b"]},
            {"name": "raises", "goal": "raise", "turns": ["c"]},
        ],
        custom_metrics_file_paths=["metrics.py"],
        numeric_thresholds={"tools": 1},
        qualitative_failure_labels={"tone": ["Rude"]},
        **WITH_JUDGE,
    )
    models.judge = lambda reply, prompt: {"reason": "rude" if "away" in reply else "fine"}
    run = ciagent("simulate", *JSON)
    rude, high, raises = by_name(run).values()
    assert [s["status"] for s in (rude, high, raises)] == ["fail", "error", "error"]
    assert rude["scores"]["tools"]["metadata"] == {"used": ["kb"]}
    assert high["scores"]["tools"]["reason"] == "tools gave 4, which is not from 0 to 2"
    assert "raised KeyError" in raises["scores"]["tools"]["reason"]
    assert run.json["spending"]["usd"]["judge"] > 0 and "tone" in run.json["audit_judges"]
