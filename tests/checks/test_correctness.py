import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ciagent.checks import patterns
from ciagent.checks.correctness import check_answer
from ciagent.core.spec.schema import Correctness

BACKTRACKS = "^(a|aa)+$"


def check(answer, **fields):
    return check_answer(Correctness(**fields), answer)


def statuses(answer, **fields):
    return [outcome.status for outcome in check(answer, **fields)]


def test_nothing_to_check_gives_no_outcome():
    assert check("Hello", llm_judge=[{"rule": "Is polite"}]) == []
    assert check("Hello", facts=["$5"], refutes_premise=True) == []


def test_one_right_fact_does_not_excuse_another():
    shipping, window = check("Shipping is $5.", facts=["$5", "30 days"])
    assert (shipping.status, window.status, window.cause) == ("pass", "fail", "missing")


def test_a_value_that_another_fact_expects_contradicts_nothing():
    assert [outcome.cause for outcome in check("It is $5.", facts=["$5", "$20"])] == [
        None,
        "missing",
    ]


def test_swapped_subjects_fail_both_and_are_quoted():
    facts = [
        {"value": "$5", "about": "Hobby", "source": "plans.md:3"},
        {"value": "$20", "about": "Pro"},
    ]
    hobby, pro = check("Hobby is $20 and Pro is $5", facts=facts)
    assert (hobby.cause, hobby.found, hobby.source) == ("contradicted", "$20", "plans.md:3")
    assert (pro.cause, pro.found) == ("contradicted", "$5")
    assert '"Hobby is $20 and Pro is $5"' in hobby.reason


def test_the_subjects_of_other_facts_are_known_rivals():
    facts = [{"value": "2 kg", "about": "kettle"}, {"value": "3 kg", "about": "toaster"}]
    assert statuses("The toaster weighs 2 kg.", facts=facts) == ["fail", "fail"]


@pytest.mark.parametrize(
    ("wanted", "answer", "found"),
    [
        ("30 days", "Within 30 DAYS.", True),
        ("30 days", "Within 30\u00a0days.", True),
        ("30 days", "Within 130 days.", False),
        ("30 days", "Not 130 days but 30 days.", True),
        ("5", "It is 25.", False),
        ("5", "It is 0.5.", False),
        ("5", "It is .5 wide.", False),
        ("5", "It is 5.", True),
        ("2", "Steps 1,2,3", True),
        ("3.14", "33.14", False),
        ("42", "(42)", True),
        ("$9", "$9.95", False),
        ("$9", "$9.00", True),
        ("$1", "$1,000", False),
        ("500", "1,500", False),
        ("refund", "Refundable", True),
        ("a.c", "abc", False),
    ],
)
def test_substrings_never_match_inside_a_longer_number(wanted, answer, found):
    present, absent = ("pass", "fail") if found else ("fail", "pass")
    assert statuses(answer, expected_in_answer=[wanted]) == [present]
    assert statuses(answer, any_expected_in_answer=["zzz", wanted]) == [present]
    assert statuses(answer, not_in_answer=[wanted]) == [absent]


def test_exact_and_regex_matches_mind_the_case():
    assert statuses(" Yes\n", exact_match="Yes", regex_match="Y.s") == ["pass", "pass"]
    assert statuses("yes", exact_match="Yes", regex_match="Y.s") == ["fail", "fail"]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ('{"id": "a1", "x-n": 1}', "pass"),
        ('{"id": "11"}', "fail"),
        ('{"id": "a1", "x-n": "1"}', "fail"),
        ('{"id": "a1", "other": 1}', "fail"),
        ('{"id": "a1", "x-n": NaN}', "fail"),
        ("not JSON", "fail"),
        pytest.param("[" * 100_000, "fail", id="deep"),
    ],
)
def test_json_schema(answer, status):
    schema = {
        "properties": {"id": {"pattern": "^a"}},
        "patternProperties": {"^x-": {"type": "number"}},
        "additionalProperties": False,
    }
    assert statuses(answer, json_schema=schema) == [status]


def test_a_pattern_that_never_ends_is_an_error_not_a_failure(monkeypatch):
    monkeypatch.setattr(patterns, "DEADLINE_S", 0.05)
    text = "a" * 60 + "!"
    assert statuses(text, regex_match=BACKTRACKS) == ["error"]
    assert statuses(f'"{text}"', json_schema={"pattern": BACKTRACKS}) == ["error"]
    by_name = {"additionalProperties": False, "patternProperties": {BACKTRACKS: {}}}
    assert statuses(f'{{"{text}": 1}}', json_schema=by_name) == ["error"]


def test_a_remote_reference_is_not_fetched():
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        result = statuses("1", json_schema={"$ref": f"http://127.0.0.1:{server.server_port}/s"})
        server.shutdown()
    assert (result, requests) == (["error"], [])
