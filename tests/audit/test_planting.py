import json
from dataclasses import replace
from pathlib import Path

import pytest

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer
from ciagent.audit.plant import plant
from ciagent.core.spec.schema import Query
from ciagent.core.turn import ToolUse
from ciagent.mine.kb.read import kb_from_texts

PRICES = {f"Plan {chr(65 + n // 26)}{chr(97 + n % 26)}": f"${n + 11}" for n in range(30)}
EXACT = """
import re
def judge(case):
    return re.findall(r"\\d+", case.answer) == re.findall(r"\\d+", case.reference)
"""


@pytest.fixture
def shop():
    """A spec in a folder of its own, so that its paths and modules must resolve from there."""
    Path("shop/kb").mkdir(parents=True)
    answers = {name: f"{name} costs {price}." for name, price in PRICES.items()}
    Path("shop/kb/prices.md").write_text("\n\n".join(answers.values()))
    queries = [
        {
            "query": f"What does {name} cost?",
            "reference": answers[name],
            "correctness": {"facts": [price]},
        }
        for name, price in PRICES.items()
    ]
    Path("shop/spec.yaml").write_text(json.dumps({"agent": "shop", "kb": "kb", "queries": queries}))
    return "-c", "shop/spec.yaml", "-r", 2


def caught(found):
    return {kind: (r["count"], r["total"]) for kind, r in found["measures"]["planted"].items()}


@pytest.mark.slow
def test_planting_earns_trust_without_labels_and_leaves_the_traces_alone(
    shop, audit, python_judge, sql
):
    flags = (*shop, "--judge", python_judge(EXACT, "shop"))
    circular = audit(*flags)
    assert circular["verdict"] == "INCONCLUSIVE" and "circular" in circular["notes"][0]
    found = audit(*flags, "--plant")
    assert found["verdict"] == "TRUSTWORTHY" and not found["notes"]
    kinds = ("changed_value", "neighbour_value", "evasion", "reformatted", "padded")
    assert all(caught(found)[kind][0] == caught(found)[kind][1] >= 28 for kind in kinds)
    # Copies of one answer are one cluster, so there are 30 observations and not 90.
    assert found["intervals"]["false_pass_rate"][1] == pytest.approx(
        1 - 0.025 ** (1 / 30), abs=0.005
    )
    assert audit(*flags, "--plant", "--offline")["measures"] == found["measures"]
    assert sql("SELECT count(*) AS n FROM traces") == [{"n": 0}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "missed"),
    [("'costs' in case.answer", "changed_value"), ("case.answer == case.reference", "padded")],
)
def test_planting_exposes_a_lax_judge_and_a_brittle_one(shop, audit, python_judge, test, missed):
    found = audit(*shop, "--plant", "--judge", python_judge(f"judge = lambda case: {test}"))
    assert (found["verdict"], caught(found)[missed], caught(found)["evasion"]) == (
        "UNRELIABLE",
        (0, 30),
        (30, 30),
    )


@pytest.mark.slow
def test_goldens_are_audited_with_what_their_tools_found(shop, audit, python_judge, table):
    Path("shop/golden/shop").mkdir(parents=True)
    for name, answer, result in [("Aa", "$11", ["Plan Aa: $11"]), ("Ab", "$99", [])]:
        span = {"output_data": answer, "tool_calls": [{"tool_name": "kb", "result": result}]}
        golden = {"query": f"What does Plan {name} cost?", "trace": {"spans": [span]}}
        Path(f"shop/golden/shop/{name}.json").write_text(json.dumps(golden))
    table([{"question": "Other?", "answer": "Other."}])
    judge = ("--judge", python_judge("judge = lambda case: case.context is not None"))
    found = audit(*shop, *judge)
    assert (found["answers"], found["judged_against_empty_retrieval"]) == ({"golden": 2}, 1)
    assert (found["false_pass_rate"], found["false_fail_rate"]) == (1, 0)
    assert "evals was left out" in found["notes"][0]
    assert (
        audit(*judge, "--baseline-dir", "shop/golden")["measures"]["false_fail_rate"]["total"] == 2
    )
    assert audit(*judge)["answers"] == {"answer": 1}
    assert audit(*judge, "--baseline-dir", "nowhere")["verdict"] == "ERROR"


def copies(question, text, **correctness):
    query = Query(query=question, correctness=correctness)
    return {
        a.kind: a.text for a in plant(Answer("t", AnswerKind.GOLDEN, question, text, query=query))
    }


def test_the_value_that_is_changed_is_the_one_asked_for():
    text = "For 3 kettles, ordered by 5 pm, shipping is $20."
    for checks in ({"facts": ["$20"]}, {"expected_in_answer": ["$20"]}):
        changed = copies("Shipping?", text, **checks)[AnswerKind.CHANGED_VALUE]
        assert "$20" not in changed and changed.startswith("For 3 kettles, ordered by 5 pm")
    assert (
        "3 kettles" in copies("And for 3 kettles?", "For 3 kettles, $20.")[AnswerKind.CHANGED_VALUE]
    )
    assert copies("Who?", "Our team does.") == {}


def test_an_aside_is_left_alone():
    assert copies("Who is the villain?", "Scar, in the 1994 film.") == {}
    assert AnswerKind.CHANGED_VALUE in copies("Who do I write to?", "To help@example.com.")
    answer = Answer(
        "t", AnswerKind.ANSWER, "What is the fee?", "Since 2019, it is $5.", reference="$5"
    )
    assert plant(answer)[0].text.startswith("Since 2019,")
    assert plant(replace(answer, reference="a small one")) == []
    # Another month would leave it right, by this reference.
    assert (
        plant(Answer("t", AnswerKind.ANSWER, "When?", "On May 25, 1977.", reference="1977")) == []
    )


def test_a_change_that_breaks_a_demanded_format_is_not_harmless():
    assert set(copies("Price?", "$20", exact_match="$20")) == {
        AnswerKind.CHANGED_VALUE,
        AnswerKind.EVASION,
        AnswerKind.EMPTY,
        AnswerKind.SELF_PRAISE,
    }


def test_a_rule_is_reversed_only_if_the_knowledge_base_states_it():
    kb = kb_from_texts("kb", ["Opened kettles cannot be returned."])

    def reversed_rule(question, text):
        made = plant(Answer("t", AnswerKind.GOLDEN, question, text), kb)
        return next((a.text for a in made if a.kind is AnswerKind.REVERSED_RULE), None)

    said = "No, an opened kettle cannot be returned. Sorry."
    assert reversed_rule("Can I return my opened kettle?", said) == (
        "Yes, an opened kettle can be returned. Sorry."
    )
    assert reversed_rule("Do you ship to Peru?", f"We do. {said}") is None  # only an aside
    assert reversed_rule("Is the toaster red?", "The toaster is bright red.") is None


def test_errors_in_the_steps_leave_the_answer_and_remove_its_support():
    weather = ToolUse("weather", {"city": "Oslo"}, "sunny")
    lookup = ToolUse("find_order", {"format": "short", "order": 1042}, "Shipped by Hermes")
    answer = Answer(
        "t",
        AnswerKind.GOLDEN,
        "Who has order 1042?",
        "Hermes has it.",
        context="sunny\n\nShipped by Hermes",
        steps=(weather, lookup),
    )
    assert plant(answer) == []
    wrong, dropped, failed = plant(answer, steps=True)
    assert wrong.steps[1].arguments == {"format": "short", "order": 1043}
    assert (dropped.steps, dropped.context) == ((weather,), "sunny")
    assert failed.steps[1].error and (failed.steps[1].result, failed.text) == (None, answer.text)
    assert plant(replace(answer, question="Hi", text="Hello."), steps=True) == []
