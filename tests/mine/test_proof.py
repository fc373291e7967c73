"""A mined check must be the knowledge base's value for the subject that was asked about."""

from pathlib import Path

import pytest

from ciagent.checks.fact_check import check_facts
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import FactCheck
from ciagent.mine import Standing, mine_checks

PAGES = {
    "billing.md": "# Usage limits\n\nThe lowest spending cap that you can set is $10.\n",
    "limits.md": (
        "# Limits\n\nBy default, Agent usage has a hard limit of $5.\n\n"
        "The minimum amount you can specify as the hard limit is $15.\n"
    ),
    "cards.md": (
        "# Cards\n\nYou need a credit score of at least 680. The minimum age is 21.\n\n"
        "The late fee is $25 and the returned payment fee is $40.\n\n"
        "We were founded in 1998. Sales changed by (1.7)% last year.\n"
    ),
    "cli.md": (
        "# CLI\n\nPass `--detach` to deploy in the background.\n\n"
        "| Region | Code |\n|-|-|\n| Frankfurt | `fra` |\n| Virginia | `iad` |\n"
    ),
    "shop.csv": "item,price_aud\nDisc padlock,19.00\nBook box,3.40\n",
    "offers.md": "Orders of £600 or more can be spread over 12 interest-free payments.\n",
    "tiers.md": (
        "# Cover\n\n| Plan | Excess |\n|-|-|\n| Silver | $200 |\n| Silver Plus | $100 |\n"
        "\nPick Silver or Silver Plus.\n"
    ),
    **{
        f"aero-{model}.md": f"# Aero {model}\n\nIt costs ${price}. Warranty: {years} years.\n"
        for model, price, years in ((7, 299, 2), (8, 349, 3), (9, 399, 5))
    },
}


@pytest.fixture
def mined(shop):
    for name, text in PAGES.items():
        Path("kb", name).write_text(text)

    def validated(question, reference):
        shop((question, reference))
        return [
            candidate.check for _, candidate in mine_checks(dry_run=True).new(Standing.VALIDATED)
        ]

    return validated


def passes(checks, answer):
    return all(outcome.status is Status.PASS for outcome in check_facts(checks, answer))


@pytest.mark.parametrize(
    ("question", "reference", "values"),
    [
        ("What is the lowest spending cap?", "The lowest spending cap is $10.", ["$10"]),
        ("What is the lowest spending cap?", "The lowest spending cap is $5.", []),
        ("What is the lowest spending cap?", "It is $5.", []),
        ("Price of a padlock?", "A disc padlock costs $19.", ["19.00 AUD"]),
        (
            "Minimum order for instalments?",
            "Orders of £600 get 12 interest-free payments.",
            ["£600"],
        ),
        ("lowest limit i can set?", "The lowest hard limit you can set is $5.", []),
        ("How much is the Aero 8?", "The Aero 8 is $349.", ["$349"]),
        ("How much is the Aero 8?", "The Aero 8 is $399.", []),
        ("What is the excess on Silver?", "It is $100.", []),
        ("What credit score do I need?", "You need at least 680.", ["680"]),
        ("How old must I be?", "The minimum age is 21.", ["21"]),
        ("Which flag deploys in the background?", "Use `--detach`.", ["--detach"]),
        ("What is the region code for Virginia?", "It is `iad`.", ["iad"]),
        ("late and returned payment fees?", "Late is $25, returned $40.", ["$25", "$40"]),
        ("What is your company like?", "We were founded in 1998.", []),
        ("When were you founded?", "We were founded in 1998.", ["1998"]),
        ("By what percent did sales change?", "Sales changed by (1.7)%.", ["(1.7)%"]),
    ],
)
def test_what_is_validated(mined, question, reference, values):
    assert [check.value for check in mined(question, reference)] == values


@pytest.mark.parametrize(
    ("question", "reference", "swapped"),
    [
        (
            "What is the late fee?",
            "The late fee is $25, and a returned payment costs $40.",
            "A returned payment costs $25, and the late fee is $40.",
        ),
        (
            "What is the excess on Silver?",
            "Silver has a $200 excess, while Silver Plus has $100.",
            "It is $200 on Silver Plus and $100 on Silver.",
        ),
        (
            "How much are the Aero 7 and the Aero 9?",
            "The Aero 7 is $299 and the Aero 9 is $399.",
            "The Aero 9 costs $299, and the Aero 7 costs $399.",
        ),
    ],
)
def test_swapped_values_are_caught(mined, question, reference, swapped):
    checks = mined(question, reference)
    assert passes(checks, reference)
    assert not passes(checks, swapped)


def test_only_a_calculated_figure_gets_a_tolerance(mined):
    [stated] = mined("How much is standard shipping?", "It is $6.50.")
    [share] = mined("What does Pro cost each of 3 people?", "$20 split 3 ways is $6.67 each.")
    assert (stated.tolerance, share.value, share.tolerance) == (None, "$6.67", 0.005)


@pytest.mark.parametrize(
    ("rows", "status", "new_value"),
    [
        ("Kitchen,Kettle,$45\nKitchen,Toaster,$39", "changed", "$45"),
        ("Kitchen,Toaster,$39\nKitchen,Kettle,$45", "changed", "$45"),
        ("Kitchen,Toaster,$45\nKitchen,Kettle,$39", "moved", "$39"),
        ("Kitchen,Toaster,$39", "removed", None),
    ],
)
def test_a_price_is_stale_though_another_product_now_has_it(shop, rows, status, new_value):
    table = "Category,Product,Price\n{}\nGarden,Hose,$12\n"
    Path("kb/prices.csv").write_text(table.format("Kitchen,Kettle,$39\nKitchen,Toaster,$29"))
    shop(("How much is the kettle?", "The kettle is $39."))
    assert mine_checks(yes=True).written == 1
    Path("kb/prices.csv").write_text(table.format(rows))
    [checked] = mine_checks(check=True).to_json()["checks"]
    assert (checked["status"], checked["new_value"]) == (status, new_value)


def test_one_end_of_a_range_is_mined_and_stays_current(shop):
    Path("kb/bike.md").write_text("The bike fits riders from 150 to 185 cm.")
    shop(("How tall must a rider be for the bike?", "It fits riders from 150 cm."))
    assert mine_checks(yes=True).written == 1
    assert not mine_checks(check=True).stale
    Path("kb/bike.md").write_text("The bike fits riders from 155 to 185 cm.")
    assert mine_checks(check=True).stale


def test_without_a_spec_the_store_is_screened(shop, ciagent):
    Path("rows.csv").write_text("question,answer\nHow much is Pro?,The price of Pro is $25.\n")
    assert ciagent("import", "rows.csv").code == 0
    run = ciagent("mine-checks", "--kb", "kb", "--format", "json")
    assert (run.code, run.json["summary"]["contradicted"]) == (0, 1)
    assert mine_checks(kb="kb").to_json()["findings"] == run.json["findings"]


def test_a_plan_may_be_named_by_its_last_word():
    check = FactCheck(value="£14 a month", about="CarePlan Plus")
    assert passes([check], "Plus is £14 a month.")
    assert not passes([check], "Premium is £14 a month.")
