"""The `facts` check."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ciagent.core.outcome import Outcome, Status
from ciagent.core.spec.schema import FactCheck

if TYPE_CHECKING:
    from ciagent.checks.facts import FactMatch, Statement, Value

_QUOTED_AROUND = 40


def check_facts(checks: Sequence[FactCheck], answer: str, question: str = "") -> list[Outcome]:
    """Return one outcome for each check. The question may set a scale, such as "in millions"."""
    if not checks:
        return []
    from ciagent.checks.facts import Statement
    from ciagent.checks.facts.expectation import expectation_of

    statement = Statement(answer)
    values = [check.value for check in checks]
    subjects = [check.about for check in checks if check.about]
    outcomes = []
    for check in checks:
        found = statement.find(
            check.value,
            check.about,
            other_facts=values,
            other_subjects=subjects,
            expectation=expectation_of(question, check.quote, check.tolerance),
        )
        outcomes.append(_outcome(check, found, statement))
    return outcomes


def quote_around(statement: Statement, value: Value) -> str:
    """Return the answer's words on either side of `value`, on one line."""
    text = statement.plain.original
    start, end = max(0, value.start - _QUOTED_AROUND), value.end + _QUOTED_AROUND
    before, after = text[start : value.start], text[value.end : end]
    if start > 0:
        before = "…" + before.partition(" ")[2]
    if end < len(text):
        after = after.rpartition(" ")[0] + "…"
    return " ".join((before + text[value.start : value.end] + after).split())


def _outcome(check: FactCheck, finding: FactMatch, statement: Statement) -> Outcome:
    from ciagent.checks.facts import Stance

    fact = f'"{check.value}"' + (f" for {check.about}" if check.about else "")
    value = finding.value
    if value is None:
        reason = f"does not state {fact}"
    else:
        quote = f'"{quote_around(statement, value)}"'
        if finding.stance is Stance.STATED:
            reason = f"states {fact}"
        elif finding.stance is Stance.MISSING:
            reason = f"does not state {fact}; it gives that value for something else: {quote}"
        elif value.denied:
            reason = f"denies {fact}: {quote}"
        else:
            reason = f'says "{value.text}", not {fact}: {quote}'
    passed = finding.stance is Stance.STATED
    return Outcome(
        "facts",
        Status.PASS if passed else Status.FAIL,
        reason,
        cause=None if passed else finding.stance.value,
        expected=check.value,
        found=value.text if value else None,
        source=check.source,
    )
