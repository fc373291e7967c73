import json
from pathlib import Path

from ciagent.core.spec.load import load_spec_file
from ciagent.workflows.regressions.question_groups import group_questions, needs_history

KB = "| Plan | Price | Retention |\n|-|-|-|\n| Free | $0 | 30 days |\n| Pro | $20 | 90 days |\n"


def store(ciagent, rows):
    rows = [{"id": f"t{number}", **row} for number, row in enumerate(rows)]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert ciagent("import", "rows.jsonl", "--yes").code == 0


def queries():
    return [query.query for query in load_spec_file(Path("ciagent_spec.yaml")).spec.queries]


def test_answers_known_to_be_wrong_do_not_become_goldens(ciagent):
    Path("kb").mkdir()
    Path("kb/plans.md").write_text(KB)
    labelled = {"question": "Can I cancel?", "answer": "No, never."}
    store(
        ciagent,
        [
            {"question": "How much is Pro?", "answer": "The price of Pro is $25."},
            {"question": "How much is Pro?", "answer": "The price of Pro is $20."},
            {"question": "Retention on Pro?", "answer": "Retention on Pro is 60 days."},
            labelled | {"label": "fail"},
            labelled,
        ],
    )
    assert ciagent("mine-checks", "--traces").code == 0
    report = json.loads(ciagent("import", "--golden", "--format", "json").out)["goldens"]
    assert sorted(golden["result"] for golden in report["goldens"]) == ["refused"] * 2 + ["written"]
    assert queries() == ["How much is Pro?"]
    assert "$20" in Path(report["goldens"][0]["path"]).read_text()


def test_distinct_keeps_the_most_frequent_groups_once(ciagent):
    asked = [
        "Do you ship to Norway?",
        *["How do I reset my password?"] * 2,
        "How much is the Pro plan?",
        "what does pro cost",
        "What's the price of Pro?",
        *["And what about Free?"] * 5,
    ]
    store(ciagent, [{"question": q, "answer": f"Reply {n}."} for n, q in enumerate(asked)])
    for _ in range(2):
        assert ciagent("import", "--golden", "--distinct", "--limit", "2").code == 0
        first, second = queries()
        assert first in asked[3:6]
        assert second == asked[1]


def test_questions_about_different_things_stay_apart():
    questions = [
        "How many requests per minute can I send to the search API on Silver?",
        "How many requests per minute can I send to the search API on Silver Plus?",
        "How long does express shipping take?",
        "How much does express shipping cost?",
        "How much does standard shipping cost?",
        "How much is express delivery?",
        "Where is my order 558812?",
        "where's order 771203",
    ]
    assert group_questions(questions) == [[0], [1], [2], [3, 5], [4], [6, 7]]


def test_a_later_turn_is_kept_if_it_stands_alone():
    assert not needs_history("How long does express shipping take?", has_history=True)
    assert needs_history("Does that include express shipping?", has_history=True)
    assert not needs_history("Is it possible to pay by invoice?", has_history=False)
