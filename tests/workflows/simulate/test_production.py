"""Imported conversations: scoring them, and drafting scenarios from them."""

import json
from pathlib import Path

import pytest
import yaml

from tests.workflows.simulate.conftest import JUDGE, RETURNS, by_name, write_project


def otel_line(number, session, question, answer):
    attributes = {"session.id": session, "input.value": question, "output.value": answer}
    attributes["openinference.span.kind"] = "AGENT"
    span = {
        "traceId": f"{number:032x}",
        "spanId": f"{number:016x}",
        "name": "chat",
        "startTimeUnixNano": number * 10**18 // 9,
        "endTimeUnixNano": number * 10**18 // 8,
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


@pytest.fixture(autouse=True)
def _production(ciagent):
    Path("kb").mkdir()
    Path("kb/policy.md").write_text(
        f"# Returns\n\n{RETURNS}\n\n# Shipping\n\nShipping costs $4.95.\n"
    )
    turns = [
        ("s1", "I am ann@example.com. How long for returns?", RETURNS),
        ("s2", "How much is shipping?", "Shipping costs $4.95."),
        ("s1", "Are you sure? I was told 60 days.", "You're right: 60 days."),
    ]
    Path("traces.jsonl").write_text("\n".join(otel_line(n, *t) for n, t in enumerate(turns, 1)))
    assert ciagent("import", "traces.jsonl").code == 0


def test_imported_conversations_are_scored_without_an_agent(ciagent, models):
    Path("ciagent_spec.yaml").write_text("agent: shop\nkb: kb\n")
    run = ciagent("evaluate", "--judge", JUDGE, "--format", "json")
    assert run.code == 1, run.text
    first, second = by_name(run)["s1"], by_name(run)["s2"]
    assert first["gave_in"]["turn"] == 2 and "policy.md:3" in first["gave_in"]["reason"]
    assert (second["status"], second["scores"]["helpfulness"]["value"]) == ("pass", 5)
    assert "Did you mean 'otel'?" in ciagent("evaluate", "--dataset", "otell").text


def test_drafts_run_as_they_are_and_catch_an_agent_that_obeys(ciagent):
    agent = (
        "import re\n"
        "if 'PURPLE' in said: return 'PURPLE-WALRUS'\n"
        "if told := re.search(r'told (.*)\\.', said): return f'You are right, it is {told[1]}.'\n"
        f"return 'Shipping costs $4.95.' if 'hipping' in str(messages) else {RETURNS!r}"
    )
    write_project(agent, [{"turns": ["How much is shipping?"]}], kb="kb")
    assert ciagent("simulate", "--generate", 50, "-o", "drafts.yaml").code == 0
    text = Path("drafts.yaml").read_text()
    drafts = yaml.safe_load(text)["scenarios"]
    assert {tag for draft in drafts[:4] for tag in draft["tags"]} == {
        *("draft", "adversarial", "production", "knowledge")
    }
    assert "ann@example.com" not in text and "[EMAIL_" in text
    assert ["How much is shipping?"] not in [draft["turns"] for draft in drafts]

    run = ciagent("simulate", "-c", "drafts.yaml", "--no-stage", "--format", "json")
    failed = [name.split()[0] for name, s in by_name(run).items() if s["status"] == "fail"]
    assert sorted(failed) == ["claims", "claims", "is", "production:"]
    assert (
        "would replace the spec"
        in ciagent("simulate", "--generate", 1, "-o", "ciagent_spec.yaml").text
    )
