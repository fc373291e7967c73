import pytest

from ciagent.checks.fact_check import check_facts
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import FactCheck

IN_MILLIONS = "What were net sales in FY2022? Answer in USD millions."


def passes(answer, question="", **check):
    return check_facts([FactCheck(**check)], answer, question)[0].status is Status.PASS


@pytest.mark.parametrize(
    ("value", "tolerance", "answer", "expected"),
    [
        ("16.5%", None, "The margin is 16.52%.", False),
        ("16.5%", "0.5%", "The margin is 16.52%.", True),
        ("16.5%", "0.5%", "The margin is 16.9%.", False),
        ("16.5%", 0.05, "The margin is 16.55%.", True),
        ("16.5%", 0.05, "The margin is 16.56%.", False),
        ("16.5%", 0.05, "It costs $16.50.", False),
        ("2 kg", 0.01, "It weighs 2,005 g.", True),
        ("-3.7%", "1%", "Sales decreased by 3.72%.", True),
        ("-3.7%", "1%", "Sales grew by 3.7%.", False),
    ],
)
def test_tolerance(value, tolerance, answer, expected):
    assert passes(answer, value=value, tolerance=tolerance) is expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Net sales were $12,645 million.", True),
        ("Net sales were $12.645 billion.", True),
        ("Net sales were $12,645,000,000.", True),
        ("Net sales were $12,645.", True),
        ("Net sales were 12,645 million.", True),
        ("Net sales were $12,645 billion.", False),
        ("Net sales were $12,645 thousand.", False),
        ("Net sales were €12,645 million.", False),
    ],
)
@pytest.mark.parametrize("value", ["$12645.00", "$12,645 million"])
def test_the_question_sets_the_scale(value, answer, expected):
    assert passes(answer, IN_MILLIONS, value=value) is expected


def test_a_tolerance_is_scaled_with_its_value():
    assert passes("About $12.6 billion.", IN_MILLIONS, value="$12645", tolerance=50)
    assert not passes("About $12.5 billion.", IN_MILLIONS, value="$12645", tolerance=50)
    assert not passes("$12,645 million.", "What were net sales?", value="$12645")


@pytest.mark.parametrize(
    ("quote", "question", "expected"),
    [
        ("Lost bags are compensated with $250.", "", False),
        ("Monthly price: $250", "", False),
        ("Daily allowance: $250", "", True),
        ("Allowance: $250", "How much do I get each day?", True),
        (None, "", True),
    ],
)
def test_an_answer_may_not_add_a_rate_that_the_source_lacks(quote, question, expected):
    assert passes("You get $250 per day.", question, value="$250", quote=quote) is expected
