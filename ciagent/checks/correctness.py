"""Runs every check of `correctness` that needs no judge."""

from collections.abc import Iterator

from ciagent.checks.fact_check import check_facts
from ciagent.checks.patterns import check_json_schema, check_regex
from ciagent.checks.substrings import contains
from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import Correctness


def check_answer(correctness: Correctness, answer: str, question: str = "") -> list[Outcome]:
    """Return one outcome for each fact, string and pattern that is expected of the answer.

    A pattern that runs out of time gives `ERROR`, not `FAIL`. With `refutes_premise` only judges
    decide, so nothing is checked here.
    """
    if correctness.refutes_premise:
        return []
    outcomes = [
        *check_facts(correctness.facts, answer, question),
        *_check_strings(correctness, answer),
    ]
    if correctness.regex_match is not None:
        outcomes.append(check_regex(correctness.regex_match, answer))
    if correctness.json_schema is not None:
        outcomes.append(check_json_schema(correctness.json_schema, answer))
    return outcomes


def _check_strings(correctness: Correctness, answer: str) -> Iterator[Outcome]:
    for wanted in correctness.expected_in_answer:
        yield _presence("expected_in_answer", wanted, answer, should_hold=True)
    if choices := correctness.any_expected_in_answer:
        found = next((choice for choice in choices if contains(answer, choice)), None)
        listed = ", ".join(f'"{choice}"' for choice in choices)
        reason = f'contains "{found}"' if found else f"contains none of {listed}"
        status = Status.PASS if found else Status.FAIL
        yield Outcome("any_expected_in_answer", status, reason, expected=listed, found=found)
    for unwanted in correctness.not_in_answer:
        yield _presence("not_in_answer", unwanted, answer, should_hold=False)
    if (exact := correctness.exact_match) is not None:
        equal = answer.strip() == exact.strip()
        reason = f'is {"" if equal else "not "}exactly "{exact.strip()}"'
        yield Outcome("exact_match", Status.PASS if equal else Status.FAIL, reason, expected=exact)


def _presence(check: str, text: str, answer: str, *, should_hold: bool) -> Outcome:
    holds = contains(answer, text)
    return Outcome(
        check,
        Status.PASS if holds == should_hold else Status.FAIL,
        f'{"contains" if holds else "does not contain"} "{text}"',
        expected=text if should_hold else None,
        found=text if holds else None,
    )
