"""Searching, keeping the chosen judge between tabs, and decisions that are sent twice."""

from pathlib import Path

from tests.cli.ui.pages import found, import_judged, listed_traces

SPEC = """agent: shop
queries:
  - query: What does the Wren cost?
    reference: The Wren costs $39.

  # The larger one
  - query: What does the Heron cost?
    reference: The Heron costs $89.
"""


def test_a_search_takes_phrases_and_shows_the_match(client, ciagent):
    texts = ["Padding. " * 200 + "You get a FULL\n refund (5.0%) <b>", "A refund, in full.", "None"]
    import_judged(ciagent, 3, answer=texts.__getitem__)
    assert listed_traces(client, q="full refund") == {"t:0", "t:1"}
    assert listed_traces(client, q='"full refund (5.0%)') == {"t:0"}
    assert (
        listed_traces(client, q='"refund full"') == listed_traces(client, q='"0 padding"') == set()
    )
    page = client.get("/traces", params={"q": "“full  refund (5.0%)” <b> t:0"}).text
    assert found("<mark>(.*?)</mark>", page) == ["FULL refund (5.0%)", "<b>", "t:0"]


def test_the_judge_and_the_dataset_carry_over_between_tabs(client, ciagent):
    def chosen(page):
        return found(" selected>(.*?)<", page)[0]

    def follow(page, tab):
        return client.get(found(f'<a href="([^"]*)">{tab}<', page)[0]).text

    for name in "ab":
        import_judged(ciagent, 2, name=name, id="x", answer="y", question="z", judge="j{}".format)
    audit = client.get("/audit?dataset=b").text
    assert chosen(audit) == "j0 on b"
    [key] = found(r'value="(\w+)">j1 on b', audit)
    traces = follow(client.get(f"/audit?of={key}").text, "Traces")
    assert (chosen(traces), chosen(follow(traces, "Label"))) == ("b", "j1 on b")
    assert chosen(client.get(f"/trend?of={key}&dataset=a").text) == "j1 on a"


def test_a_decision_may_be_sent_twice_and_undone_and_covers_only_what_was_shown(client):
    def decide(decision, ids, **options):
        return client.post("/checks", data={"decision": decision, "id": ids}, **options)

    Path("kb").mkdir()
    prices = ("The Wren costs $39.", "The Heron costs $89.", "The Swift costs $59.")
    Path("kb/prices.md").write_text("\n\n".join(prices))
    (spec := Path("ciagent_spec.yaml")).write_text(SPEC)
    wren, heron = found(r'id="check-(\w+)"', client.get("/checks").text)
    quick = {"follow_redirects": False, "headers": {"Referer": "/checks?list=validated&dataset=d"}}
    for decision, key in [("accept", wren), ("reject", heron)] * 2:
        assert "dataset=d&list=validated" in decide(decision, key, **quick).headers["location"]
    assert spec.read_text().count("value:") == 1
    assert decide("accept-validated", [wren, heron]).status_code == 409
    decide("restore", heron, **quick)
    decide("remove", wren, **quick)
    assert spec.read_text() == SPEC

    spec.write_text(SPEC + "  - {query: What does the Swift cost, reference: It costs $59.}\n")
    page = decide("accept-validated", [wren, heron]).text
    assert (spec.read_text().count("value:"), "New candidates: 1 validated" in page) == (2, True)
