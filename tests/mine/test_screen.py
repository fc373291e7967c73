from pathlib import Path

import pytest

from benchmarks.facts import accuracy
from ciagent.mine import screen_answer
from ciagent.mine.kb import read_kb

WINDOW = "What is the return window?"


@pytest.mark.parametrize(
    ("question", "answer", "context", "expected"),
    [
        (WINDOW, "You have thirty days.", None, ["pass"]),
        (WINDOW, "You have 90 days.", None, ["contradicted"]),
        (WINDOW, "You can return it within 60 days of delivery.", None, ["contradicted"]),
        (WINDOW, "It is 30 days, not 90 days.", None, ["pass"]),
        (WINDOW, "It is 30 days, with a 15% restocking fee.", None, ["pass", "unsupported"]),
        (WINDOW, "Please see our policy.", None, []),
        ("Prices?", "Hobby is $20 a month and Pro is $5 a month.", None, ["contradicted"] * 2),
        ("How much is express shipping?", "It costs $6.50.", None, ["contradicted"]),
        ("How much is standard shipping?", "It is $9.", None, ["contradicted"]),
        ("Can I return it after 45 days?", "No, 45 days is too late.", None, []),
        ("Express shipping for 3 orders?", "Express shipping comes to $45.", None, ["pass"]),
        ("What do I owe?", "Your order total is $54.20.", None, []),
        ("What do I owe?", "Your order total is $54.20.", '{"total": 54.2}', ["pass"]),
        ("What do I owe?", "Your order total is $54.20.", '{"total_cents": 5420}', ["pass"]),
        ("What do I owe?", "Your order total is $45.20.", '{"total": 54.2}', ["unsupported"]),
        ("Where is it?", "Parcel ZX-81 arrives on May 3.", "zx81: 2026-05-03", ["pass", "pass"]),
        ("Warranty?", "The warranty is 3 years.", "The warranty lasts 2 years.", ["contradicted"]),
        ("Warranty?", "The warranty is 3 years.", "", ["unsupported"]),
        (
            "Weather?",
            "A high of 26°C (79°F), says `get_weather`.",
            '{"high": 26}',
            ["pass", "pass"],
        ),
        ("Show me", "```\nsleep 45 seconds\n```", "", []),
    ],
)
def test_each_value_is_settled_or_left_alone(shop, question, answer, context, expected):
    outcomes = screen_answer(answer, question, context, read_kb("kb"))
    assert [outcome.cause or outcome.status for outcome in outcomes] == expected


def test_a_value_may_come_from_an_unrecorded_tool_or_an_earlier_turn(shop):
    asked = ("The kettle weighs 2 kg.", "How heavy?", None, read_kb("kb"))
    assert [outcome.cause for outcome in screen_answer(*asked)] == ["unsupported"]
    assert screen_answer(*asked, used_tools=True) == []
    assert screen_answer(*asked, earlier="Mine is the 2kg one.") == []


def test_outcomes_are_stored_and_replace_the_last_screening(shop, ciagent, sql):
    Path("rows.csv").write_text(
        f"question,answer\n{WINDOW},Returns take 90 days.\n{WINDOW},30 days.\nHi,Hello!\n"
    )
    assert ciagent("import", "rows.csv").code == 0
    query = "SELECT origin, status, cause, expected, found, source FROM outcomes ORDER BY status"
    assert "1 contradicted" in ciagent("mine-checks", "--traces", "--dry-run").text
    assert sql(query) == []
    for _ in range(2):
        run = ciagent("mine-checks", "--traces", "--format", "json")
    counts = {"answers": 3, "contradicted": 1, "unsupported": 0, "supported": 1, "unchecked": 1}
    assert (run.code, run.json["summary"]) == (0, counts)
    assert [list(row.values()) for row in sql(query)] == [
        ["screen", "fail", "contradicted", "30 days", "90 days", "policy.md:3"],
        ["screen", "pass", None, None, "30 days", "policy.md:3"],
    ]


def test_fewer_false_alarms_than_comparing_digits(corpus):
    facts = accuracy.score_evouna(accuracy.read_cases(corpus / "judged/evouna_nq.jsonl"))
    assert facts.hits["false alarms"] < 318
    assert facts.share("caught") >= 1002 / 1052 - 0.02
    screen = accuracy.score_mtrag(accuracy.read_cases(corpus / "judged/mtrag_answers.jsonl"))
    assert screen.hits["false alarms"] <= 7
    assert screen.hits["caught"] >= 4  # most of these wrong answers have no wrong figure
