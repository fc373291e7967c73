import json
import re
import shutil
from pathlib import Path

import pytest

from ciagent.core.spec.load import require_spec
from ciagent.core.spec.schema import Spec
from ciagent.core.turn import Turn
from ciagent.core.upstream.conversations import envelope_of
from ciagent.store import Store
from ciagent.workflows.regressions.promote import Promotion, promote
from ciagent.workflows.regressions.redaction import Redaction, placeholders_in_checks
from ciagent.workflows.regressions.staging import StagingArea

MOODY = """
from collections import Counter
asked, judged = Counter(), Counter()

def ask(query):
    asked[query] += 1
    if query == "crashing" and asked[query] == 2:
        raise ValueError("boom")
    return "wrong" if query == "always" or (query, asked[query]) == ("sometimes", 1) else "right"

def judge(case):
    judged[case.question] += 1
    return judged[case.question] != 1
"""
MOODY_SPEC = """adapter: desk:ask
judge_config: {model: "python:desk:judge"}
staging: {cap: 4}
defaults: {correctness: {expected_in_answer: [right]}}
queries:
- {query: always, tags: [bad]}
- query: sometimes
- query: crashing
- query: never
- {query: judged, correctness: {llm_judge: [{rule: Is kind}]}}
"""


def listed(ciagent, *flags):
    return ciagent("stage", "list", "--format", "json", *flags).json


@pytest.mark.slow
def test_failures_of_every_run_are_classed_verified_capped_and_dropped(ciagent, sql, project):
    project(MOODY_SPEC, MOODY)
    assert "Staged 6 failures" in ciagent("test", "--runs", "3", "-w", "1").text
    entries = listed(ciagent)
    assert [(e["title"], e["classification"], e["verdicts"]) for e in entries] == [
        *[("always", "consistent", [False] * 3)] * 3,
        ("sometimes", "flaky-agent", [False, True, True]),
        ("judged", "held", [False, True, True]),
        ("crashing", "held-infra", [True, None, True]),
    ]
    assert {row["stage_id"] for row in sql("FROM staged")} == {e["id"] for e in entries}
    assert "1. user: sometimes agent: wrong" in ciagent("stage", "show", "sometimes").text
    assert [ciagent(*c, "nope").code for c in (["stage", "show"], ["stage", "verify"])] == [1, 1]
    assert "2 scenarios have staged failures" in ciagent("promote").text

    for name in ("judged", "crashing"):
        refused = ciagent("promote", name)
        assert (refused.code, "--force" in refused.text) == (1, True)
    assert not Path("golden").exists()
    forced = ciagent("promote", "judged", "--force", "--format", "json").json
    assert forced["failures"][0].startswith('the judge failed "Is kind"')
    assert "--runs 3" in ciagent("promote", "sometimes").text

    for command in (["eval"], ["test", "--rescore", "latest"]):
        assert "Staged" not in ciagent(*command, "-t", "bad").text
    assert "Next: ciagent stage verify" in ciagent("test", "-t", "bad").text
    [once] = listed(ciagent, "--classification", "unverified")
    verified = ciagent("stage", "verify", once["id"][-8:], "--format", "json").json
    assert (verified["previous_classification"], verified["classification"]) == (
        "unverified",
        "consistent",
    )
    ciagent("test", "--runs", "2", "-t", "bad")
    always = [e for e in listed(ciagent) if e["title"] == "always"]
    assert [e["runs_observed"] for e in always] == [2, 2, 3, 3] and always[2]["id"] == once["id"]

    [attempts] = sql("SELECT count(*) AS n FROM attempts")
    assert "Dropped 1 " in ciagent("stage", "drop", "--held").text
    assert "Dropped 1 " in ciagent("stage", "drop", once["id"]).text
    assert ciagent("stage", "show", once["id"]).code == 1
    assert ciagent("stage", "drop").code == 2
    with Store().write() as db:
        db.execute("UPDATE data.runs SET started_at = started_at - INTERVAL 31 DAY WHERE runs = 2")
    assert len(ciagent("stage", "gc", "--format", "json").json["dropped"]) == 2
    assert sql("SELECT count(*) AS n FROM attempts") == [attempts]


def test_upstream_s_staged_files_are_listed_promoted_and_collected(ciagent, kettle_shop):
    document = json.loads(Path("golden/kettle-shop/scenarios/send-it-back.json").read_text())
    shutil.rmtree("golden")
    del document["provenance"]
    folder = Path(".ciagent/staged/kettle-shop/send-it-back")
    folder.mkdir(parents=True)
    for name, year in (("new-0000aaaa", 2999), ("old-0000bbbb", 2020)):
        note = {"staged_at": f"{year}-01-01T00:00:00+00:00", "classification": "consistent"}
        note |= {"verdicts": [False, False], "flip_reason": "", "redaction": {"applied": True}}
        (folder / f"{name}.json").write_text(json.dumps(document | {"staging": note}))
    (folder / "torn.json").write_text("{")
    run = ciagent("stage", "list")
    assert "kettle-shop/send-it-back/old-0000bbbb" in run.out and "torn.json:1" in run.err
    assert "Dropped 1 " in ciagent("stage", "gc").text
    assert sorted(path.stem for path in folder.iterdir()) == ["new-0000aaaa", "torn"]
    assert ciagent("promote", "kettle-shop/send-it-back/new-0000aaaa", "--freeze").code == 0
    assert listed(ciagent) == []
    assert ciagent("simulate", "--replay", "golden").code == 1


LEAKY = """
@world_tool
def account(email, api_key):
    return {"email": email, "card": "4111 1111 1111 1111", "ticket": "TK-778899"}

def ask(query):
    given = {"email": query.split()[-1], "api_key": "not-a-real-secret"}
    found = account(**given)
    call = ToolCall(id="", name="account", arguments=given, result=found)
    return AgentResponse(content=f"{found['card']} for {found['ticket']}", tool_calls=[call])
"""
LEAKY_SPEC = """adapter: desk:ask
staging: {redact_patterns: ['TK-\\d+']}
queries:
- query: Show the account of jane@example.com
  correctness: {not_in_answer: ["4111 1111 1111 1111"]}
"""


@pytest.mark.slow
def test_what_is_written_is_redacted_and_still_gates(ciagent, project, edit, monkeypatch):
    project(LEAKY_SPEC, LEAKY)
    assert "--staged-dir shared" in ciagent("test", "--runs", "2", "--staged-dir", "shared").text
    shutil.rmtree(".ciagent")  # as on another machine, with only the files
    [entry, _] = listed(ciagent, "--staged-dir", "shared")
    ciagent("stage", "show", entry["id"], "--staged-dir", "shared", "--export", "out/copy.json")
    assert (
        ciagent("promote", "--staged-dir", "shared", "--freeze", "--baseline-dir", "far").code == 0
    )
    assert listed(ciagent, "--staged-dir", "shared") == []  # its twin went with it
    ciagent("test", "--runs", "2")
    said = json.dumps(listed(ciagent)) + ciagent("stage", "show", listed(ciagent)[0]["id"]).text
    promoted = ciagent("promote", "--freeze", "--format", "json").json
    assert [warning[:33] for warning in promoted["warnings"]] == [
        "Redaction changed the check outco",
        "Redaction changed what the user s",
    ]
    files = [path for path in Path().rglob("*.json") if ".ciagent" not in path.parts]
    said += "".join(path.read_text() for path in files)
    assert len(files) == 6
    assert [s for s in ("jane@", "4111 1111", "TK-778899", "not-a-real") if s in said] == []
    assert "jane" not in promoted["promoted"] + Path(promoted["promoted"]).read_text()

    replay = "simulate", "--replay", promoted["promoted"], "--format", "json"
    [frozen] = ciagent(*replay).json["scenarios"]
    assert (frozen["status"], frozen["world_misses"]) == ("fail", 0)
    # Against the real back end, the real number is known by its placeholder.
    edit(promoted["promoted"], '"world":', '"former_world":')
    [live] = ciagent(*replay).json["scenarios"]
    assert live["status"] == "fail" and live["turns"][0]["answer"].endswith("] for TK-778899")
    monkeypatch.setenv("CIAGENT_REDACT_KEY", "another")
    assert "another CIAGENT_REDACT_KEY" in ciagent(*replay).json["error"]["cause"]


@pytest.mark.slow
def test_a_failure_that_redaction_would_hide_is_not_promoted(ciagent, project, edit):
    project(LEAKY_SPEC.replace("4111 1111 1111 1111", "4111"), LEAKY)
    ciagent("test", "--runs", "2")
    refused = ciagent("promote")
    assert (refused.code, "no longer fails not_in_answer" in refused.text) == (1, True)
    assert not Path("golden").exists()
    golden = ciagent("promote", "--no-redact", "--format", "json").json["promoted"]
    assert ciagent("world", "freeze", golden).code == 1
    freeze = "world", "freeze", golden, "--force-redact", "--format", "json"
    edit(ciagent(*freeze).json["world_file"], '"turn": 0', '"ignore": ["email"]')
    assert ciagent(*freeze).json["error"]["cause"] == "holds other fixtures already"


@pytest.mark.parametrize(
    "pattern", [r"\bjane@example\.com\b", "jane@example.com", r"^Mail jane@example\.com now"]
)
def test_a_redacted_pattern_still_finds_its_value(pattern):
    query = {"query": "q", "correctness": {"regex_match": pattern}}
    redaction = Redaction(Spec(agent="a", queries=[query], staging={"redact_patterns": [r"\d+"]}))
    golden = redaction.envelope(envelope_of("a", "q", query, [Turn("t", "q", "a")]))
    redacted = golden.scenario.spec.outcome.correctness.regex_match
    assert "jane" not in redacted

    def found(answer):
        return bool(re.search(redacted, redaction.only(placeholders_in_checks(golden), answer)))

    assert (found("Mail jane@example.com now: 12"), found("Mail john@example.com now")) == (
        True,
        False,
    )


@pytest.mark.slow
def test_a_trace_is_promoted_with_its_session_and_the_checks_at_hand(ciagent, project):
    project(
        """conversation_adapter: desk:talk
judge_config: {model: "python:desk:judge"}
kb: kb
queries:
- {query: "And returns?", correctness: {facts: [30 days]}}
""",
        "def talk(messages): return f'{len(messages) * 30} days'\n"
        "def judge(case): return 'rude' not in case.answer",
    )
    said = [("Hello", "Hi"), ("and returns", "90 days"), ("Later", "That is rude")]
    said += [("How much is shipping?", "Standard shipping costs $9.50 per order.")]
    spans = [
        {
            "traceId": f"{n + 1}" * 32,
            "spanId": "1" * 16,
            "startTimeUnixNano": f"170000000{n}000000000",
            "attributes": [
                {"key": key, "value": {"stringValue": text}}
                for key, text in zip(
                    ("input.value", "output.value", "session.id", "openinference.span.kind"),
                    (*pair, "s", "CHAIN"),
                    strict=True,
                )
            ],
        }
        for n, pair in enumerate(said)
    ]
    Path("t.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    Path("kb").mkdir()
    Path("kb/shipping.md").write_text("Standard shipping costs $6.50 per order.")
    ciagent("import", "t.json")
    ciagent("mine-checks", "--traces")
    area = StagingArea(Store(), require_spec(None))

    by_spec = promote(area, "222222", Promotion())
    turns = json.loads(by_spec.promoted.read_text())["turns"]
    assert [turn["user_message"] for turn in turns] == ["Hello", "and returns"]
    assert "90 days" in ciagent("simulate", "--replay", by_spec.promoted).text
    assert "$6.50" in promote(area, "444444", Promotion()).failures[0]
    assert ciagent("promote", "111111", "--rubric", "Is kind").code == 1
    assert 'the judge failed "Is kind"' in ciagent("promote", "333333", "--rubric", "Is kind").text
    assert "nothing to freeze" in ciagent("world", "freeze", "333333").text


@pytest.mark.slow
def test_a_scenario_s_assertions_and_a_query_s_inner_steps_survive_promotion(ciagent, project):
    project(
        """adapter: desk:ask
conversation_adapter: desk:ask
queries:
- query: plan
  span_assertions:
  - selector: {kind: NODE, name: planner}
    asserts: [{type: contains, field: output_data, value: verify}]
scenarios:
- {name: order, turns: [go], assertions: [{expected: [{name: verify}]}]}
""",
        """from ciagent.models import Span, Trace
def ask(q):
    return Trace(spans=[Span(name="planner", output_data="pay"), Span(output_data="ok")])""",
    )
    ciagent("test", "--runs", "2")
    ciagent("simulate", "--runs", "2")
    proven = [ciagent("promote", name, "--format", "json").json for name in ("plan", "order")]
    assert [promoted["failures"] for promoted in proven] == [
        ['output_data of NODE planner does not contain "verify": "pay"'],
        ["never called verify"],
    ]
    assert (
        ciagent("simulate", "--replay", "golden", "--format", "json").json["summary"]["failed"] == 2
    )
