"""Every page gives the figures of the command that it stands for."""

from pathlib import Path

from tests.cli.ui.pages import (
    controls,
    found,
    give,
    import_judged,
    listed_traces,
    shown_command,
    text_of,
)

JSON = ("--format", "json")
SPEC = """agent: shop
kb: kb
queries:
  - query: What does the Wren cost?
    reference: The Wren costs $39.
    correctness:
      facts:
        - {value: $39, source: "prices.md:3", quote: "Prices › The Wren costs $39."}
"""
PRICES = {
    "question": "What does the Wren cost?",
    "answer": lambda n: f"The Wren costs ${39 if n % 3 else 45}." + " Thanks." * n,
}


def write_shop(price=39):
    Path("kb").mkdir(exist_ok=True)
    Path("kb/prices.md").write_text(f"# Prices\n\nThe Wren costs ${price}.\n")
    Path("ciagent_spec.yaml").write_text(SPEC)


def test_filters_and_traces_count_checks_and_repeats_as_the_audit_does(client, ciagent):
    write_shop()
    verdicts = ["fail", "pass", "pass", "fail", "fail", "pass", "pass", "pass", "pass"]
    repeats = {"id": lambda n: n // 3, "repeat": lambda n: n % 3 + 1}
    texts = PRICES | {"answer": lambda n: PRICES["answer"](n // 3)}
    import_judged(ciagent, 9, verdict=verdicts.__getitem__, **texts, **repeats)
    counts = ciagent("judge-audit", *JSON).json["checks"]
    assert counts == {"both_pass": 1, "false_pass": 1, "false_fail": 1, "both_fail": 0}
    assert listed_traces(client, trouble="check") == {"t:0"}
    assert listed_traces(client, trouble="judge") == {"t:1"}
    assert found("<mark>(.*?)<", client.get("/trace?id=t:0").text) == ["$45", "$39"]


def test_the_audit_tab_repeats_an_audit_with_planted_answers_and_asks_nobody(client, ciagent):
    write_shop()
    Path("paid.py").write_text("judge = lambda case: bool(open('calls', 'a').write('.'))")
    flags = ("--judge", "python:paid:judge", "--plant", "--repeats", 1, "--rubric", "Be right")
    audit, calls = ciagent("judge-audit", *flags, *JSON).json, Path("calls").read_text()
    page = client.get("/audit").text
    assert audit["reasons"][0] in text_of(page) and "Planted, and misjudged" in page
    assert ciagent(*shown_command(page), *JSON).json["measures"] == audit["measures"]
    assert Path("calls").read_text() == calls

    Path("paid.py").write_text("judge = lambda case: False")
    saved = text_of(client.get("/audit").text)
    assert audit["reasons"][0] in saved and "This is the report that was saved" in saved


def test_the_last_audits_cut_off_is_used_and_its_label_file_is_named(client, ciagent):
    weeks = {"timestamp": lambda n: f"2026-03-{2 + 3 * n:02}", "label": "pass"}
    import_judged(ciagent, 6, "--scale", "1-6", verdict=lambda n: n + 1, **weeks)
    Path("more.csv").write_text("id,label\n0,fail\n")
    ciagent("judge-audit", "--pass-at", 3, "--labels", "more.csv")
    page = client.get("/audit").text
    assert "used --labels more.csv" in text_of(page)
    [key] = set(found(r'href="/traces\?of=(\w+)&amp;dataset=t"', page))
    assert listed_traces(client, trouble="judge", of=key) == {"t:0", "t:1"}

    trend = client.get("/trend").text
    periods = ciagent(*shown_command(trend), *JSON).json["periods"]
    drawn = [f"{each['period']}: {each['judge_pass_rate']['value']:.0%}" for each in periods]
    assert len(drawn) == 3 and set(drawn) <= set(found("<title>(.*?)<", trend))
    ciagent("judge-align", "--offline", "--pass-at", 3)
    [stored] = ciagent("sql", "SELECT result ->> 'summary' AS said FROM alignments", *JSON).json
    assert stored["said"] in text_of(client.get("/alignment").text)


def test_findings_are_worked_through_and_an_edited_line_is_not_quoted_as_current(client, ciagent):
    write_shop()
    import_judged(ciagent, 6, **PRICES)
    screened = ciagent("mine-checks", "--traces", *JSON).json
    page = client.get("/findings").text
    assert "2 of 6 answers flagged" in page and screened["summary"]["contradicted"] == 2
    ranked = found(r"id=t%3A(\d)", client.get("/findings?list=risk").text)
    assert [f"t:{n}" for n in ranked] == [each["trace_id"] for each in screened["risk"]["highest"]]
    first, second = controls(page)
    give(client, first, label="fail")
    assert controls(client.get("/findings?left=1").text) == [second]
    assert "changed since" not in page

    write_shop(price=45)
    for path in ("/audit", "/findings", "/trace?id=t:0"):
        said = text_of(client.get(path).text)
        assert "Was: " in said and "Now: The Wren costs $45." in said, path
    assert "has changed since" in ciagent("judge-audit", *JSON).json["notes"][0]
    [stale] = found('<section id="stale">(.*?)</section>', client.get("/checks").text)
    assert found("<mark>(.*?)<", stale) == ["$39", "$45"]
    client.post("/checks", data={"id": found('value="(.*?)"', stale)[0], "decision": "remove"})
    assert Path("ciagent_spec.yaml").read_text() == SPEC.partition("    correctness")[0]
