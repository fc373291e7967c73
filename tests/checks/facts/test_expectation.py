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


@pytest.mark.parametrize(
    ("value", "about", "answer", "expected"),
    [
        ("50°C", None, "Intensive runs at 70 degrees and Eco at 50.", True),
        ("8 kg", None, "Ask about the Aero 8.", False),
        ("69 dB", None, "It measures 69 decibels.", True),
        ("235 cm", None, "235 x 140 cm", True),
        ("6 spaces", None, "Each train takes 6 bikes.", True),
        ("6 spaces", None, "There are 4 spaces for 6 bikes.", False),
        ("£24", "Flexi Premier", "Flexi +£9, Premier +£24.", True),
        ("$5", "Norva W710", "The W810 is $5.", False),
        ("$5", "Norva W710", "The W710 Plus is $5.", False),
        ("$5", "Norva W710 Plus", "The W710 is $4, and the W710 Plus is $5.", True),
    ],
)
def test_short_answers_and_similar_names(value, about, answer, expected):
    assert passes(answer, "How many fit?", value=value, about=about) is expected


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
