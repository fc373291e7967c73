import json
import random
import re
from pathlib import Path

import pytest

from ciagent.audit.align.split import group_hash, hash_texts
from ciagent.judge.aligned_file import read_aligned
from ciagent.judge.base import Criterion, JudgeCall, JudgeInput, JudgeSettings
from ciagent.judge.lookup import open_judge
from ciagent.judge.service import JudgeService
from ciagent.store import Store

MODEL = ("--judge", "openai:gpt-4o-mini", "--rubric", "Is helpful")
FILE = Path("aligned_judge.yaml")


@pytest.fixture
def align(ciagent):
    def run(*args):
        done = ciagent("judge-align", "--format", "json", *args)
        return done.json | {"exit": done.code}

    return run


def prices(count):
    """Every other answer is wrong. A right one gives the item's own number as its price."""
    return [
        {
            "id": f"a{n}",
            "question": f"What does item {n + 100} cost?",
            "answer": f"It costs ${n + 100 + 7 * (n % 2)}.",
            "label": "fail" if n % 2 else "pass",
        }
        for n in range(count)
    ]


def scored(count):
    """Wrong answers score from 0.5 to 0.75, and right ones above that."""
    draw = random.Random(0).uniform
    return [
        row | {"verdict": round(draw(0.5, 0.75) + 0.24 * (row["label"] == "pass"), 3)}
        for row in prices(count)
    ]


def is_right(prompt):
    question, answer = re.findall(r"<(?:question|answer)>\n\D*(\d*)", prompt)
    return question == answer


def judge_that(server, passes):
    """The model passes everything, unless its rubric is the rewritten one."""

    def respond(call):
        if "response_format" not in call.body:
            return "<think>Hm.</think>Compare the numbers."
        passed = passes(call.prompt) if "Compare the numbers." in call.prompt else True
        return json.dumps({"reason": "So.", "verdict": "pass" if passed else "fail"})

    server.respond = respond


@pytest.mark.slow
def test_a_bad_cutoff_is_fixed_and_a_later_audit_leaves_out_the_working_part(
    table, align, audit, ciagent, sql
):
    rows = scored(140)
    table([*rows[:120], *(row | {"label": ""} for row in rows[120:])], "--pass-at", 0.5)
    found = align("--offline", "--target-agreement", 0.85)
    held_out = found["held_out"]
    assert (found["exit"], found["improved"], found["method"]) == (0, True, "cutoff")
    assert held_out["before"]["cohens_kappa"] == 0 and held_out["after"]["cohens_kappa"] > 0.9
    assert found["pass_at"] == pytest.approx(0.745, abs=0.02) and not found["warnings"]
    assert found["triage"]["confirmed"]

    later = audit("--judge", FILE)
    assert later["measures"]["label_agreement"]["total"] == held_out["answers"]
    assert later["label_agreement"] == pytest.approx(held_out["after"]["label_agreement"])

    page = ciagent("judge-align", "--offline", "-o", "page.html")
    assert page.code == 0 and "used 2 times" in Path("page.html").read_text()
    assert (
        ciagent("export", "copy").code == ciagent("import", "copy", "--store", "b.duckdb").code == 0
    )
    assert sql("SELECT improved FROM alignments", "--store", "b.duckdb") == [{"improved": True}] * 2


@pytest.mark.slow
def test_too_few_labels_or_none_never_improve(table, align):
    table(scored(12), "--pass-at", 0.5)
    few = align("--offline")
    assert (few["exit"], few["improved"], few["labels_needed"]) == (0, False, 100)
    unlabelled = [row | {"id": f"b{n}", "label": ""} for n, row in enumerate(scored(5))]
    table(unlabelled, "--pass-at", 0.5, name="other")
    assert align("--offline", "--dataset", "other")["exit"] == 2 and not FILE.exists()


def test_another_file_is_never_replaced(table, align):
    FILE.write_text("agent: shop\n")
    assert align()["exit"] == 2 and FILE.read_text() == "agent: shop\n"


@pytest.mark.slow
def test_a_rubric_is_rewritten_within_a_budget_and_resumed(table, align, server):
    table(prices(48))
    judge_that(server, is_right)
    assert align(*MODEL, "--max-cost", 1e-6)["exit"] == 2 and not server.calls
    assert align(*MODEL, "--max-cost", 0.0045)["exit"] == 2
    paid_first = len(server.calls)
    found = align(*MODEL)
    prompts = [call.prompt for call in server.calls]
    assert 48 <= paid_first < len(prompts) == len(set(prompts))
    assert (found["improved"], found["method"]) == (True, "rubric")
    assert found["prompt"] == "Compare the numbers."
    assert found["planted"]["caught_after"] == found["planted"]["errors"] > 0

    # The writer of rubrics and the examples saw no held-out answer.
    shown = {n for p in prompts for n in re.findall(r'"What does item (\d+) cost', p)}
    fitted = read_aligned(FILE).fitted_on.split()
    groups = hash_texts(group_hash(f"qwhat does item {n} cost?") for n in shown)
    assert groups and set(groups) <= set(fitted)

    judge = open_judge(str(FILE), JudgeSettings())
    cases = [JudgeInput("Item 5?", "$6", Criterion(rule)) for rule in ("Is helpful", "Is polite")]
    judgments = JudgeService().ask(Store(), [JudgeCall("t", judge, case, 1) for case in cases])
    assert [judgment.verdict for judgment in judgments] == ["fail", "pass"]


@pytest.mark.slow
def test_a_gain_that_lets_planted_errors_through_is_no_gain(table, align, python_judge):
    table(prices(60))
    # Labelled wrong answers score 0.6 and planted ones 0.9, which only the old cut-off stops.
    judge = python_judge(
        "import re\n"
        "def judge(case):\n"
        "    item, price = (re.findall(r'\\d+', text) for text in (case.question, case.answer))\n"
        "    if item == price:\n"
        "        return 1 if int(item[0]) % 8 == 0 else 0.9\n"
        "    return 0.6 if price == [str(int(item[0]) + 7)] else 0.9\n"
    )
    found = align("--judge", judge, "--scale", "0-1", "--pass-at", 0.95)
    assert found["held_out"]["after"]["cohens_kappa"] == 1
    assert found["planted"]["caught_before"] > found["planted"]["caught_after"]
    assert not found["improved"] and not FILE.exists()
