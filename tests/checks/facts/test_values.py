from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.facts import accuracy
from ciagent.checks.facts import Stance, Statement, find_values, parse_fact, states
from ciagent.checks.facts.compare import lookup_keys
from ciagent.checks.facts.find import may_hold_value
from ciagent.checks.facts.numbers import in_words, read_number

CASES = [
    case
    for path in sorted((accuracy.HERE / "cases").glob("facts*.jsonl"))
    for case in accuracy.read_cases(path)
]
PIECES = st.sampled_from(
    [
        *(
            "$",
            "€",
            "%",
            "1",
            "0",
            "25",
            "1,000",
            ".",
            ",",
            "-",
            "–",
            "/",
            ":",
            " ",
            " ",
            "\n",
            "|",
        ),
        *(
            "**",
            "~~",
            "\u00a0",
            "\u200b",
            "½",
            "İ",
            "ß",
            "٣",
            "²",
            "&amp;",
            "@",
            "v",
            "k",
            "\0",
            '"',
        ),
        *("days", "GB", "per", "to", "and", "a", "one", "twenty", "hundred", "half", "March", "pm"),
        *("not", "Pro", "2026", "example.com", "respectively", "(", ")", "from", "<br>", "th"),
    ]
)
JUMBLES = st.lists(PIECES, max_size=25).map("".join)


def stated(fact, answer, about=None):
    return Statement(answer).find(fact, about).stance is Stance.STATED


def test_labelled_cases():
    misses = accuracy.score_facts(CASES).misses
    assert len(misses) <= 2, misses  # two need grammar: see the limits in docs/reference/facts.md


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("It is **$10** / GB / month.", "money", "$10 / GB / month"),
        ("Save 10 to 15 per cent!", "percent", "10 to 15 per cent"),
        ("Allow 3–5 business days.", "duration", "3-5 business days"),
        ("It holds 1.5 litres.", "quantity", "1.5 litres"),
        ("Take two free bags along.", "count", "two free bags"),
        ("On the 4th of July, 2026.", "date", "4th of July, 2026"),
        ("Open 9am-5pm ET.", "time", "9am-5pm ET"),
        ("Use TLS 1.2.", "version", "TLS 1.2"),
        ("Send `X-Real-IP`.", "identifier", "X-Real-IP"),
        ("Write to a.b@example.com.", "email", "a.b@example.com"),
        ("See (example.com/help).", "url", "example.com/help"),
        ("Call (415) 555-0132.", "phone", "(415) 555-0132"),
    ],
)
def test_each_kind_is_found(text, kind, words):
    assert [(value.kind, value.text) for value in find_values(text)] == [(kind, words)]


@pytest.mark.parametrize(
    "text",
    [
        "You may want the blue one, or one of the others.",
        "1. Open it\n2. Close it [3]",
        "A one-time setup, and a second look at Wi-Fi.",
    ],
)
def test_prose_holds_no_values(text):
    assert find_values(text) == []


@pytest.mark.parametrize(
    ("answer", "stance", "words"),
    [
        ("You have 60 days.", Stance.CONTRADICTED, "60 days"),
        ("You have 30 business days.", Stance.CONTRADICTED, "30 business days"),
        ("It is no longer 30 days.", Stance.CONTRADICTED, "30 days"),
        ("You are not limited to 30 days.", Stance.CONTRADICTED, "30 days"),
        ("Returns cost $30.", Stance.MISSING, None),
        ("", Stance.MISSING, None),
    ],
)
def test_a_failure_is_contradicted_or_missing(answer, stance, words):
    finding = Statement(answer).find("30 days")
    assert (finding.stance, finding.value and finding.value.text) == (stance, words)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Pro includes $5 of credit and costs $20.", True),
        ("Pro is $5, and $20 for Zephyr.", False),
        ("Zephyr is $20.", False),
        ("Membership is $20.", True),
    ],
)
def test_a_subject_reaches_along_a_list_but_not_to_another(answer, expected):
    assert stated("$20", answer, "Pro") is expected


def test_a_name_outweighs_the_rest_of_a_subject():
    assert not stated(
        "2 years", "The Heron has a warranty of 2 years, and the Wren 5 years.", "Wren warranty"
    )
    assert stated("48 GB", "Hobby has 100 GB of storage. Memory is 48 GB.", "Hobby RAM")


@given(JUMBLES | st.text(max_size=60), JUMBLES)
def test_any_text_gives_ordered_values_inside_it(text, fact):
    values = find_values(text)
    edges = [edge for value in values for edge in (value.start, value.end)]
    assert edges == sorted(edges)
    assert all(0 <= value.start < value.end <= len(text) for value in values)
    assert Statement(text).find(fact + "x", "Pro").stance in Stance


def test_the_shortcuts_lose_nothing():
    for case in CASES:
        fact = parse_fact(case["fact"])[0]
        for value in find_values(case["answer"]):
            assert may_hold_value(case["answer"])
            if value.kind is fact.kind and states(value, fact):
                assert lookup_keys(value) & lookup_keys(fact), case


def spelled(number):
    for size, word in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            rest = f" {spelled(number % size)}" if number % size else ""
            return f"{spelled(number // size)} {word}{rest}"
    return in_words(number)


@given(st.integers(0, 10**9 - 1))
def test_numbers_read_the_same_in_words_and_digits(number):
    for written in (spelled(number), str(number), f"{number:,}"):
        assert read_number(written, 0) == (Decimal(number), len(written))


@given(st.integers(1, 10**7), st.integers(1, 10**7))
def test_prices_match_exactly_when_they_are_equal(first, second):
    fact = f"${first / 100:,.2f}"
    assert stated(fact, f"It costs {first / 100:.2f} dollars.")
    assert stated(fact, f"It costs ${second / 100:,.2f}.") is (first == second)


@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.sampled_from(["%Y-%m-%d", "%d %b %Y"]))
def test_dates_match_in_any_layout(day, layout):
    fact = f"{day:%B} {day.day}, {day.year}"
    assert stated(fact, f"It ends on {day:{layout}}.")
    assert not stated(fact, f"It ends on {date.fromordinal(day.toordinal() + 1):{layout}}.")
