import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.facts import accuracy as fact_accuracy
from benchmarks.screen import accuracy, mtrag
from ciagent.mine.kb import read_kb
from ciagent.mine.screen import screen_answer, screen_answers, stored_answers
from ciagent.store import Store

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


def test_only_new_answers_are_screened_again_until_the_knowledge_base_changes(shop, ciagent):
    for number, days in enumerate((90, 30)):
        Path(f"{number}.csv").write_text(f"question,answer\n{WINDOW},Returns take {days} days.\n")
        assert ciagent("import", f"{number}.csv").code == 0
        screening = screen_answers(kb="kb")
    assert (screening.unchanged, screening.counts.total(), len(screening.findings)) == (1, 2, 1)
    Path("kb/policy.md").write_text("# Returns\n\nReturns are accepted within 90 days.\n")
    screening = screen_answers(kb="kb")
    assert (screening.unchanged, screening.findings[0].outcome.found) == (0, "30 days")


def test_a_change_to_the_rules_screens_every_answer_again(shop, ciagent, monkeypatch):
    assert all(any(folder.rglob("*.py")) for folder in stored_answers._RULE_FOLDERS)
    monkeypatch.setattr(stored_answers, "_RULE_FOLDERS", [Path.cwd()])
    Path("rows.csv").write_text(f"question,answer\n{WINDOW},Returns take 90 days.\n")
    ciagent("import", "rows.csv")
    unchanged = []
    for rule in ("LIMIT = 1", "LIMIT = 1", "LIMIT = 2"):
        Path("rule.py").write_text(rule)
        unchanged.append(screen_answers(kb="kb").unchanged)
    assert unchanged == [0, 1, 0]


def test_the_next_step_is_one_that_the_store_allows(ciagent):
    def last_words(header, row):
        Path("rows.csv").write_text(f"question,answer{header}\n{WINDOW},30 days.{row}\n")
        ciagent("import", "rows.csv", "--store", f"{len(header)}.duckdb")
        for _ in range(2):  # the second time, every answer keeps its stored result
            run = ciagent("mine-checks", "--store", f"{len(header)}.duckdb")
        return " ".join(run.text.split())

    assert "1 answer had nothing to be compared with" in (text := last_words("", ""))
    assert "--kb FOLDER" in text
    assert "nothing to be" not in (text := last_words(",context", ",30 days"))
    assert "ciagent ui" in text
    assert "`ciagent judge-audit` compares" in last_words(",context,verdict", ",30 days,pass")


def test_the_outcomes_of_simulate_are_kept(shop, ciagent, sql):
    Path("rows.csv").write_text(f"question,answer\n{WINDOW},Returns take 90 days.\n")
    ciagent("import", "rows.csv")
    screen_answers(kb="kb")
    with Store().write() as db:
        db.execute("UPDATE data.outcomes SET check_name = 'knowledge'")
    screen_answers()
    assert sql("SELECT check_name FROM outcomes") == [{"check_name": "knowledge"}]


def test_a_value_that_an_earlier_turn_retrieved_is_not_flagged(ciagent):
    rows = "question,answer,context\n"
    rows += "Find my kettle,Found it.,The kettle weighs 2 kg.\n"
    rows += "How heavy is it?,It weighs 2 kg.,Nothing more.\n"
    rows += "And how heavy?,It weighs 2 kg.,Nothing more.\n"
    Path("rows.csv").write_text(rows)
    ciagent("import", "rows.csv")
    with Store().write() as db:
        db.execute("""UPDATE data.traces SET session_id = if(question LIKE 'And%', 'b', 'a'),
                      started_at = make_date(2026, 1, length(question)::INT)""")
    assert [f.answer.question for f in screen_answers().findings] == ["And how heavy?"]


def test_risk_ranks_unsourced_words_first_and_is_fitted_to_labels(ciagent, sql):
    def rank(wrong_answer):
        answers = ("The kettle is steel.", "Dragons forge magical teapots nightly.")
        labels = ("pass", "fail")
        rows = [
            f"Kettle {n}?,{answer},The kettle is steel.,{labels[kind == wrong_answer]}"
            for n in range(12)
            for kind, answer in enumerate(answers)
        ]
        Path("rows.csv").write_text("\n".join(["question,answer,context,label", *rows]))
        store = f"{wrong_answer}.duckdb"
        ciagent("import", "rows.csv", "--store", store)
        screening = screen_answers(store=store)
        assert screening.flagged == 0
        with Store(store).read() as db:
            query = "SELECT answer FROM risk JOIN answers USING (trace_id) ORDER BY score DESC"
            return answers.index(db.execute(query).fetchone()[0]), screening.risk_labels

    assert rank(wrong_answer=1) == (1, 0)
    assert rank(wrong_answer=0) == (0, 24)


def test_accuracy_on_a_knowledge_base_of_similar_products():
    counts = accuracy.score_set(accuracy.SETS / "appliances", {})
    assert sum(counts["screen, retrieved", kind] for kind in accuracy.WRONG_FIGURES) >= 36
    assert counts["screen, retrieved", "ok"] <= 2


def test_fewer_false_alarms_than_comparing_digits(corpus):
    rows = fact_accuracy.read_cases(corpus / "judged/evouna_nq.jsonl")
    facts = fact_accuracy.score_evouna(rows)
    assert facts.hits["false alarms"] < 318
    assert facts.share("caught") >= 1002 / 1052 - 0.02
    counts = mtrag.score(corpus)
    assert counts["screen", "pass"] <= 7
    assert counts["screen", "fail"] >= 7  # most of these wrong answers have no wrong figure


@pytest.fixture
def many_answers(shop, ciagent):
    """Enough answers for other processes to be started."""
    rows = "".join(f"{WINDOW},Returns take {days} days.\n" for days in range(1, 1001))
    Path("many.csv").write_text(f"question,answer\n{rows}")
    assert ciagent("import", "many.csv").code == 0


def test_two_workers_find_what_one_does(many_answers, ciagent):
    one, two = (
        ciagent("mine-checks", "--traces", "--dry-run", "--format", "json", "-w", workers).json
        for workers in (1, 2)
    )

    assert one == two
    assert one["summary"]["answers"] == 1000


def test_a_script_without_a_main_guard_can_screen_many_answers(many_answers):
    Path("job.py").write_text("import ciagent\nprint(ciagent.screen_answers().counts.total())\n")

    job = subprocess.run([sys.executable, "job.py"], capture_output=True, text=True)

    assert (job.stdout, job.stderr) == ("1000\n", "")
