import pytest

from benchmarks.facts import accuracy
from ciagent.checks.facts import Stance, Statement, find_values
from ciagent.checks.facts.variants import change_value, evasion, replace_value, respell_value

STATED = [
    case
    for path in sorted((accuracy.HERE / "cases").glob("facts*.jsonl"))
    for case in accuracy.read_cases(path)
    if case["match"]
    and Statement(case["answer"]).find(case["fact"], case.get("about")).stance is Stance.STATED
]


def stance(case, answer):
    return Statement(answer).find(case["fact"], case.get("about")).stance


def test_a_changed_value_always_fails_and_a_respelled_one_always_passes():
    respelled = 0
    for case in STATED:
        value = Statement(case["answer"]).find(case["fact"], case.get("about")).value
        wrong = change_value(case["answer"], value)
        assert wrong and stance(case, wrong) is not Stance.STATED, (case, wrong)
        if same := respell_value(case["answer"], value):
            respelled += 1
            assert same != case["answer"] and stance(case, same) is Stance.STATED, (case, same)
    assert respelled > len(STATED) / 2


def test_every_mention_is_replaced_and_the_markdown_stays_whole():
    answer = "You have **30** days. Yes, thirty days, and $30."
    changed = replace_value(answer, find_values(answer)[0], "2 weeks")
    assert changed == "You have **2 weeks**. Yes, 2 weeks, and $30."


def test_an_equal_value_is_no_replacement():
    assert (
        replace_value("It takes 14 days.", find_values("It takes 14 days.")[0], "2 weeks") is None
    )


def test_a_wrong_value_is_not_one_that_the_answer_already_holds():
    answer = "Pro is $20 and Team is $30."
    assert change_value(answer, find_values(answer)[0]) == "Pro is $40 and Team is $30."


@pytest.mark.parametrize("question", ["How much?", "When?", "Why?", "Is it 30 days?", ""])
def test_an_evasion_states_nothing(question):
    assert find_values(evasion(question)) == []
