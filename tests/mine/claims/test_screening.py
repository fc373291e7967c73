import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ciagent.core.context import ContextDocument, HistoryMessage
from ciagent.mine.claims.answer import AnswerInContext
from ciagent.mine.claims.screening import screen
from ciagent.mine.claims.sources import Library
from ciagent.mine.kb.markdown import read_markdown

PLANS = """\
# Plans

| Plan | Price | Retention |
|---|---|---|
| Free | $0/month | 30 days |
| Pro | $199/month | 90 days |
| Pro Plus | $349/month | 365 days |

## Storage

Storage costs $0.08 per GB after the first 50 GB.
"""
PAGES = {
    f"{name}.md": f"# Orbit {name} Lamp\n\nThis model weighs {weight} kg.\n\nIt costs ${price}.\n"
    for name, weight, price in (("L10", 2, 49), ("L10 Max", 3, 79), ("L20", 4, 99))
}
HOURS = {"Monday": "11:0-19:0", "Tuesday": "11:0-19:0", "Friday": "11:0-22:0"}
RECORD = json.dumps({"name": "Moss", "hours": HOURS, "OutdoorSeating": False, "WiFi": None})


def result(answer, question, documents, *, as_kb=False, history=()):
    blocks = [(path, b) for path, text in documents.items() for b in read_markdown(text).blocks]
    retrieved = [] if as_kb else [ContextDocument(text) for text in documents.values()]
    turns = [HistoryMessage("user", text) for text in history]
    given_answer = AnswerInContext(answer, question, retrieved, turns, not as_kb)
    return screen(given_answer, Library(blocks if as_kb else ())).result


@pytest.mark.parametrize("as_kb", [False, True])
@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Retention?", "Pro keeps data for 90 days.", "supported"),
        ("Retention?", "Pro keeps data for 30 days.", "contradicted"),
        ("Retention?", "Pro Plus keeps data for 90 days.", "contradicted"),
        ("Retention on pro?", "It is 30 days.", "contradicted"),
        ("Retention on Pro?", "Free keeps data for 30 days.", "supported"),
        ("Plans?", "## Pro\n\n- Price: $349/month", "contradicted"),
        ("Plans?", "| | Pro | Pro Plus |\n|-|-|-|\n| Price | $349 | $199 |", "contradicted"),
        ("Precio?", "El plan Pro cuesta 349 USD al mes.", "contradicted"),
        ("Pro?", "Pro is $199/month, which comes to $2,388 a year.", "supported"),
        ("Pro?", "Pro is $199/month, which comes to $2,488 a year.", "unsupported"),
        ("I store 75 GB.", "75 GB at $0.08 per GB comes to $6.80.", "unsupported"),
        ("I store 75 GB.", "After the first 50 GB, at $0.08 per GB, that's $2.", "supported"),
        ("Pro?", "For example, you might spend $12.", "unchecked"),
        ("Pro?", "Here is a summary in 79 words.", "unchecked"),
    ],
)
def test_a_claim_is_compared_with_its_own_subject(question, answer, expected, as_kb):
    assert result(answer, question, {"plans.md": PLANS}, as_kb=as_kb) == expected


@pytest.mark.parametrize("as_kb", [False, True])
@pytest.mark.parametrize(("weight", "expected"), [(2, "contradicted"), (3, "supported")])
def test_only_the_title_names_the_product(weight, expected, as_kb):
    history = ["Tell me about the l10 max"]
    answer = f"It weighs {weight} kg."
    assert result(answer, "How heavy is it?", PAGES, as_kb=as_kb, history=history) == expected


def test_an_excerpt_gets_its_subject_from_the_knowledge_base():
    blocks = [(path, b) for path, text in PAGES.items() for b in read_markdown(text).blocks]
    excerpt = [ContextDocument("This model weighs 2 kg.")]
    answer = AnswerInContext("The L20 weighs 2 kg.", "Weight?", excerpt, (), True)
    [outcome] = screen(answer, Library(blocks)).outcomes
    assert (outcome.expected, outcome.source) == ("4 kg", "L20.md:3")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("It is open 11 am to 7 pm on Monday and Tuesday.", "supported"),
        ("It is open 11 am to 7 pm from Monday to Friday.", "contradicted"),
        ("It has outdoor seating.", "contradicted"),
        ("It has no outdoor seating.", "unchecked"),
        ("It has WiFi.", "unchecked"),
    ],
)
def test_a_record_gives_hours_and_true_or_false_fields(answer, expected):
    assert result(answer, "Describe it.", {"record": RECORD}) == expected


LOTS = "| Club | Parking spaces |\n|-|-|\n| Riverside | 120 |\n| Oak Hill | 90 |"
CLASSES = (
    "| | Core | Peak |\n|-|-|-|\n| Classes per month | 6 | 16 |\n| Book classes | 2 days | 8 days |"
)
FREEZE = f"{CLASSES}\n\nA freeze costs $9 a month on Core and $6 a month on Peak."
KETTLES = "The Bace kettle costs $510. The Difo kettle costs $20."
RENTALS = "package,first_day_cad,each_extra_day_cad\nDemo,89,76\nJunior,33,26\n"
PUMPS = "\n\n".join(
    f"# {name}\n\nPrice: €{price}"
    for name, price in (
        ("Drain 550", 92),
        ("Drain 550X", 119),
        ("Well 30", 169),
        ("Well 30 Auto", 229),
    )
)
COURSES = "course,weeks,fee_eur,min_age\nGeneral,12,2160,16\nBusiness,4,1480,21\n"
FEES = "The course is €1,760. Homestay is €245. Entry is €75. Books are €40."
JAIL = "She was sentenced to over five years in prison for bank fraud. The judge gave 64 months."


@pytest.mark.parametrize(
    ("source", "answer", "is_wrong"),
    [
        (LOTS, "Riverside has the bigger lot, with 120 spaces to Oak Hill's 90.", False),
        (LOTS, "Oak Hill has 120 spaces.", True),
        (CLASSES, "| | Core | Peak |\n|-|-|-|\n| Classes a month | 6 | 16 |", False),
        (FREEZE, "Freezing Peak costs $9 a month.", True),
        (KETTLES, "The Bace kettle costs $7.77.", True),
        (JAIL, "She was sentenced to 64 months in prison for bank fraud.", False),
        (
            "The floor is 18 m² and the ceiling 3 m.",
            "It is 54 m³: 18 m² with a 3 m ceiling.",
            False,
        ),
        ("The floor is 18 m² and the ceiling 3 m.", "It is 64 m³: 18 m² with a 3 m ceiling.", True),
        ("The excess is €1,000.", "The excess is €1,000, and cover halves it to €500.", False),
        ("Review stars: 3.5. One guest gave 2 stars.", "It has 3.5 out of 5 stars.", False),
        (
            "You may carry over 5 unused days. Notice is 9 days.",
            "You can carry over 5 days.",
            False,
        ),
        ("See [the guide](https://example.com/setup).", "See https://example.com/setup.", False),
        ("See [the guide](https://example.com/setup).", "See https://example.com/help.", True),
        ("It depends.", "It depends on things such as age.\n\nThe limit is 35 years.", True),
        (RENTALS, "The Junior package is $33 for the first day.", False),
        (RENTALS, "The Junior package is $36 for the first day.", True),
        ('{"base_m": 1180, "summit_m": 2340}', "The summit is at 2,340 m.", False),
        (PUMPS, "The Drain 550X is €119.", False),
        (PUMPS, "Get the 550X (€119).", False),
        (PUMPS, "Get the 550X (€92).", True),
        (PUMPS, "The Well 30 is €169. The automatic one is €229.", False),
        (PUMPS, "The Well 30 is €229.", True),
        ("It draws 48 W.", "At 48 W around the clock, it uses about 1.15 kWh a day.", False),
        ("Flow: 17,000 l/h.", "The flow is 17 m³/h.", False),
        ("Closed December 26 to January 2.", "December 31 is in December 26 to January 2.", False),
        ("Cancel early for a full refund.", "You get 100% back.", False),
        ("Buses leave at 7:15 and 8:45.\n\nThey return at 14:30.", "One leaves at 7:15.", False),
        (COURSES, "General is €180 a week.", False),
        (COURSES, "General is €190 a week.", True),
        (COURSES, "For Business you must be at least 21 years old.", False),
        (FEES, "Course €1,760 + 8 × €245 (€1,960) + entry €75 + books €40 = €3,835.", False),
        ("Open 0830-1730.", "We are open from 8:30am to 5:30pm.", False),
        ("Entry is €5.", "We are open from 8:30am to 5:30pm.", True),
        ("Founded in 1994.", "We opened in 1994, over 30 years ago.", False),
        ("Call +353 1 555 0142.", "Call 01 555 0142.", False),
        ("We have 9 kg and 2 kg bags.", "We have 9 kg and 2 kg bags, and a 5 kg box.", True),
    ],
)
def test_right_and_wrong_answers_that_look_alike(source, answer, is_wrong):
    assert (result(answer, "", {"doc": source}) in ("contradicted", "unsupported")) == is_wrong


def test_a_total_for_the_users_case_is_failed_only_if_its_work_is_shown():
    question, fares = "We are 2 adults and 3 kids.", {"doc": "Adults pay $112 and children $54."}
    assert result("Expect to pay $400 for the day.", question, fares) == "unchecked"
    shown = "2 adults at $112 and 3 children at $54 come to a total of $400."
    assert result(shown, question, fares) == "unsupported"


def test_a_price_far_from_the_real_one_is_contradicted():
    answer = "The Bace kettle costs $7.77."
    assert result(answer, "", {"kettles.md": KETTLES}, as_kb=True) == "contradicted"


@pytest.mark.parametrize(
    "answer",
    [
        "According to the article, Pro has 90 days of retention.",
        "Thanks for asking! Here are the details:\n\n- Pro: 90 days. Anything unclear?",
        "I am unable to answer, as the passages say nothing of refunds.",
    ],
)
def test_words_that_assert_nothing_add_no_risk(answer):
    def new_words(text):
        given_answer = AnswerInContext(text, "", [ContextDocument(PLANS)], (), True)
        return screen(given_answer, Library()).signals.new_words

    assert new_words(answer) == 0 < new_words(f"{answer} Refunds are instant.")


@pytest.mark.parametrize(
    ("answer", "own_language"),
    [
        (
            "El plan guarda los datos por 90 días.",
            "El precio de los planes es de 199 euros por mes.",
        ),
        ("Тариф хранит данные 90 дней.", "Тариф стоит 199 евро."),
    ],
)
def test_an_answer_in_another_language_than_its_sources_has_no_new_words(answer, own_language):
    def new_words(source):
        given_answer = AnswerInContext(answer, "", [ContextDocument(source)], (), True)
        return screen(given_answer, Library()).signals.new_words

    assert new_words(PLANS) == 0 < new_words(own_language)


PIECES = ["Pro", "$5", "0", "3 GB", "×", "9:00", "|", "\n", "- ", "(", ")", ", ", "total", "10%"]
TEXTS = st.lists(st.sampled_from([*PIECES, "Monday", "per", "# ", "{", "2 days", "."]), max_size=14)


@settings(max_examples=60, deadline=None)
@given(TEXTS.map(" ".join), TEXTS.map(" ".join))
def test_a_text_is_never_unsupported_by_itself(text, question):
    assert result(text, question, {"doc": text}) != "unsupported"
