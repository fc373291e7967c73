import re
from pathlib import Path

import pytest

QUERIES = (
    ("How much is Pro?", "Pro is $20 a month."),
    ("What is the return window?", "You have 30 days."),
    ("How much is express shipping?", "Express shipping is $15."),
)
RETURNS = "Returns are accepted within 30 days of delivery."


@pytest.fixture(params=["quoted", "written by hand"])
def check(request, shop, ciagent):
    spec = shop(*QUERIES)
    assert ciagent("mine-checks", "--yes", "--format", "json").json["summary"]["written"] == 3
    if request.param != "quoted":
        spec.write_text(re.sub(r', quote: "[^"]*"', "", spec.read_text()))

    def run():
        before = spec.read_bytes()
        result = ciagent("mine-checks", "--check", "--format", "json")
        assert spec.read_bytes() == before
        return result.code, [(c["status"], c["new_value"]) for c in result.json["checks"]]

    return run


def edit(name, old, new):
    path = Path("kb", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_untouched_kb_supports_its_checks(check):
    code, results = check()
    assert (code, {status for status, _ in results}) == (0, {"current"})


def test_a_changed_value_is_stale_though_the_old_one_stands_elsewhere(check, ciagent):
    edit("plans.md", "$20 / month", "$25 / month")
    edit("policy.md", "within 30 days", "within 45 days")
    code, results = check()
    assert (code, results[:2]) == (1, [("changed", "$25 / month"), ("changed", "45 days")])
    assert "was: $20 / month plans.md:6 now: $25 / month" in ciagent("mine-checks", "--check").text


def test_swapped_values_are_stale(check):
    edit(
        "policy.md",
        "$6.50 per order. Express shipping costs $15",
        "$15 per order. Express shipping costs $6.50",
    )
    code, results = check()
    assert (code, results[2]) == (1, ("changed", "$6.50 per order"))


def test_a_fact_that_moved_or_was_reworded_is_not_stale(check):
    edit("plans.md", "| Hobby", "| Team | $50 / month | 1 TB |\n| Hobby")
    edit("policy.md", RETURNS, "")
    Path("kb/policy.md").rename("kb/terms.md")
    Path("kb/new.md").write_text("# Returning an order\n\nYou have thirty days to return it.")
    assert check() == (
        0,
        [("moved", "$20 / month"), ("moved", "thirty days"), ("moved", "$15 per order")],
    )


def test_a_fact_that_moved_and_changed_is_stale(check):
    edit("policy.md", RETURNS, "\n\nYou can return an order within 14 days of delivery.")
    code, results = check()
    assert (code, results[1]) == (1, ("changed", "14 days"))


def test_a_removed_fact_is_stale(check):
    edit("policy.md", RETURNS, "")
    edit("plans.md", "| Pro   | $20 / month | 100 GB  |\n", "")
    code, results = check()
    assert (code, results[:2]) == (1, [("removed", None), ("removed", None)])


def test_an_unreadable_source_is_neither_stale_nor_fresh(check):
    Path("kb/plans.md").write_bytes(bytes(range(256)))
    code, results = check()
    assert (code, results[0]) == (2, ("unknown", None))
