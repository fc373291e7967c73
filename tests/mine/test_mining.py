import json
from pathlib import Path

import pytest

from benchmarks.facts import accuracy
from ciagent.cli import shared
from ciagent.core.spec.load import load_spec_file
from ciagent.core.spec.schema import FactCheck
from ciagent.mine.conflicts import find_conflicts
from ciagent.mine.kb import read_kb
from ciagent.mine.references import Reference
from ciagent.mine.validation import validate
from tests.judge.llm.server import Answer, serving

PRO = ("How much is Pro?", "Pro is $20 a month and has 100 GB. Hobby is $5.")
WINDOW = ("What is the return window?", "You have thirty days.")
EXPRESS = ("How much is express shipping?",)


def written(spec):
    queries = load_spec_file(spec).spec.queries
    return [
        [f.value for f in query.correctness.facts] if query.correctness else [] for query in queries
    ]


def candidates(run):
    queries = run.json["queries"]
    return [[(c["value"], c["status"]) for c in query["candidates"]] for query in queries]


@pytest.fixture
def mine(ciagent):
    return lambda *args: ciagent("mine-checks", "--format", "json", *args)


def test_yes_writes_only_what_was_asked_and_validated(shop, mine, sql):
    spec = shop(PRO, WINDOW, EXPRESS, ("Can I return a gift?", "Yes, within 30 days."))
    run = mine("--yes")
    assert run.code == 0
    assert candidates(run)[2:] == [[("$15 per order", "unvalidated")], []]
    assert run.json["summary"] == {
        "queries": 4,
        "covered": 2,
        "written": 2,
        "validated": 2,
        "rejected": 0,
        "unvalidated": 1,
    }
    assert written(spec) == [["$20 / month"], ["30 days"], [], []]
    pro, window = (q.correctness.facts[0] for q in load_spec_file(spec).spec.queries[:2])
    assert (pro.about, pro.source, window.source) == ("Pro", "plans.md:6", "policy.md:3")
    assert spec.read_text().count("# kept") == 4
    assert sql("SELECT about FROM facts WHERE value = '10 GB'") == [{"about": "Hobby · Storage"}]


def test_an_open_question_takes_only_the_value_that_answers_it(shop, mine):
    shop(
        ("What is your return policy?", "Great question! You have 30 days."),
        ("What payment methods do you take?", "We take Visa. Returns are accepted within 30 days."),
    )
    assert candidates(mine()) == [[("30 days", "validated")], []]


def test_what_stands_beside_a_fact_is_redacted_and_it_can_still_be_found(shop, mine):
    page = "Gift wrap costs $4 with card 4111 1111 1111 1111.\n\nFor gifts: gifts@example.com."
    Path("kb/gifts.md").write_text(page)
    spec = shop(
        ("How much is gift wrap?", "It is $4."),
        ("Which email is for gifts?", "It is gifts@example.com."),
    )
    mine("--yes")
    assert written(spec) == [["$4"], ["gifts@example.com"]]
    assert "4111" not in spec.read_text()
    Path("kb/gifts.md").write_text("\n" + page.replace("$4", "$6"))
    assert [check["status"] for check in mine("--check").json["checks"]] == ["changed", "moved"]


def test_a_second_run_changes_nothing(shop, mine, sql):
    spec = shop(PRO, WINDOW)
    mine("--yes")
    before = spec.read_bytes(), sql("SELECT * FROM facts")
    assert mine("--yes").json["summary"]["written"] == 0
    assert (spec.read_bytes(), sql("SELECT * FROM facts")) == before


@pytest.mark.parametrize("args", [("--dry-run", "--yes"), ()])
def test_nothing_is_written_without_consent(shop, ciagent, args):
    spec = shop(PRO)
    run = ciagent("generate-checks", *args)
    assert (run.code, written(spec)) == (0, [[]])
    assert "validated $20 / month about Pro plans.md:6" in run.text
    assert "Nothing was written" in run.text
    assert Path(".ciagent").exists() is (not args)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("n\n\ny\n", [[], ["30 days"], ["$15 per order"]]),
        ("a\n", [["$20 / month"], ["30 days"], []]),
        ("y\nq\n", [["$20 / month"], [], []]),
    ],
)
def test_review(shop, ciagent, monkeypatch, keys, expected):
    monkeypatch.setattr(shared, "can_prompt", lambda: True)
    spec = shop(PRO, WINDOW, EXPRESS)
    assert "fails: Pro is $30 a month" in ciagent("mine-checks", stdin=keys).text
    assert written(spec) == expected


def test_a_users_own_checks_are_neither_repeated_nor_fought(shop, mine):
    spec = shop((*PRO, {"facts": ["twenty dollars"]}), (*WINDOW, {"facts": ["60 days"]}))
    before = spec.read_bytes()
    assert candidates(mine("--yes"))[1] == [("30 days", "rejected")]
    assert spec.read_bytes() == before


@pytest.mark.parametrize(
    ("query", "known"),
    [
        (("What is the return window?", "You have 60 days."), "30 days"),
        (("How much is Hobby?", "Hobby is $20 a month."), "$5 / month"),
        (("How much is express shipping?", "Express shipping is $6.50."), "$15 per order"),
    ],
)
def test_a_reference_that_contradicts_the_kb_is_reported(shop, mine, query, known):
    spec = shop(query)
    run = mine("--yes")
    [conflict] = run.json["reference_conflicts"]
    [candidate] = run.json["queries"][0]["candidates"]
    assert conflict["fact"]["value"] == candidate["value"] == known
    assert (candidate["status"], candidate["answer"], written(spec)) == ("rejected", query[1], [[]])


def test_a_wrong_value_mentioned_in_passing_is_reported_too(shop, mine):
    shop(("Can I return a gift?", "Yes, returns are accepted within 60 days of delivery."))
    [conflict] = mine().json["reference_conflicts"]
    assert (conflict["says"], conflict["fact"]["value"]) == ("60 days", "30 days")


def test_a_value_that_the_kb_lacks_is_validated_only_if_it_is_worked_out(shop, mine):
    shop(
        ("How much is express shipping for 3 orders?", "That is $45 in all."),
        ("How heavy is the kettle?", "It weighs 2 kg."),
        ("What is my email address?", "It is jo@example.com."),
    )
    assert candidates(mine()) == [[("$45", "validated")], [("2 kg", "unvalidated")], []]


def test_the_gate_rejects_a_check_that_an_evasion_passes(shop):
    check = FactCheck(value="you")
    gated = [
        validate([check], question, [Reference("It is up to you.", "spec")], read_kb("kb"))
        for question in "abcdef"
    ]
    rejected = [candidate for candidate in gated if candidate.status == "rejected"]
    assert rejected and all("you" in candidate.answer.lower() for candidate in rejected)


def test_goldens_are_references(shop, mine):
    shop(EXPRESS)
    Path("golden/shop").mkdir(parents=True)
    trace = {"metadata": {"final_output": "Express is $15."}, "spans": []}
    Path("golden/shop/v1.json").write_text(json.dumps({"query": EXPRESS[0], "trace": trace}))
    assert candidates(mine()) == [[("$15 per order", "validated")]]


def test_every_answer_labelled_right_must_pass(shop, mine, ciagent):
    shop(EXPRESS, WINDOW)
    Path("rows.csv").write_text(
        "question,answer,label\n"
        "how much is express shipping,It is $15.,pass\n"
        "how much is express shipping,It is $99.,fail\n"
        "What is the return window?,About a month.,pass\n"
    )
    assert ciagent("import", "rows.csv").code == 0
    run = mine()
    assert [first for first, *_ in candidates(run)] == [
        ("$15 per order", "validated"),
        ("30 days", "rejected"),
    ]
    assert run.json["queries"][1]["candidates"][0]["answer"] == "About a month."


@pytest.mark.parametrize(
    ("text", "conflicts"),
    [
        ("You can return items within 60 days of delivery.", 1),
        ("Returns are accepted within 45 days.", 1),
        ("The Pro plan costs $25 a month.", 1),
        ("Standard shipping is $7.50 per order.", 1),
        ("Returns are accepted within thirty days of delivery.", 0),
        ("Overnight shipping costs $30 per order.", 0),
        ("The Pro plan costs $200 a year.", 0),
        ("# Sale items\n\nSale returns are accepted within 7 days of delivery.", 0),
    ],
)
def test_a_kb_that_contradicts_itself(shop, text, conflicts):
    Path("kb/faq.md").write_text(text)
    assert len(find_conflicts(read_kb("kb"))) == conflicts


def test_facts_are_listed_without_a_spec_and_stay_text(shop, ciagent):
    Path("kb/odd.md").write_text("[/INST] \x1b[2J The fee is $3.")
    Path("kb/logo.png").write_bytes(b"\x89PNG")
    run = ciagent("mine-checks", "--facts")
    assert "1 money $3 [/INST] \\x1b[2J" in run.text
    assert "skipped logo.png" in run.text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--kb", "nowhere"), "knowledge base does not exist"),
        (("--check", "--traces"), "do not combine"),
        (("--check",), "nothing to check"),
        (("--traces",), "no store here"),
        (("--llm",), "names no model"),
        (("--baseline-dir", "nowhere"), "no such folder"),
    ],
)
def test_what_cannot_be_measured_exits_2(shop, mine, args, message):
    shop(PRO)
    run = mine(*args)
    assert run.code == 2
    assert message in run.json["error"]["cause"]


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def test_a_refused_key_stops_before_anything_is_written(shop, mine, server):
    spec = shop(PRO)
    server.respond = lambda call: Answer("bad key", status=401)
    assert (mine("--llm", "openai:m", "--yes").code, written(spec)) == (2, [[]])


def test_a_models_suggestions_go_through_the_same_gate(shop, mine, server):
    spec = shop(("How do I get my refund?", "You get it as store credit."), WINDOW)
    replies = {
        "How do I get my refund?": json.dumps({"facts": ["store credit", "cash", "30 days"]}),
        WINDOW[0]: "I would rather not.",
    }
    server.respond = lambda call: replies[json.loads(call.prompt)["question"]]
    run = mine("--llm", "openai:m", "--yes")
    assert candidates(run)[0] == [
        ("store credit", "validated"),
        ("cash", "rejected"),
        ("30 days", "rejected"),
    ]
    assert written(spec) == [["store credit"], ["30 days"]]
    assert (run.code, len(run.json["model_errors"]), len(server.calls)) == (2, 1, 2)
    assert mine("--check").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["miner", "miner_held_out"])
def test_mined_checks_catch_wrong_answers_and_pass_right_ones(name, request, monkeypatch):
    if name == "miner":
        monkeypatch.setattr(accuracy, "CORPUS", request.getfixturevalue("corpus"))
    cases = accuracy.read_cases(accuracy.HERE / "cases" / f"{name}.jsonl")
    mined = accuracy.score_miner(cases)
    assert mined.share("wrong answers caught") >= 0.9
    assert mined.share("right answers failed") <= 0.03
