"""Checks times that are given for days of the week, such as opening hours."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ciagent.checks.facts.value import Clock
from ciagent.mine.claims.agreement import same_hours
from ciagent.mine.claims.figures import Figure, Reach
from ciagent.mine.claims.matching import Claim
from ciagent.mine.claims.weekdays import weekdays_in

_OPENING = re.compile(r"\b(?:open|clos|shut|until|till)", re.IGNORECASE)
_NEAR = (Reach.CLAUSE, Reach.OPENING, Reach.CLOSING)


def days_of(figure: Figure) -> frozenset[int]:
    """Return the days for which a time is given. "Daily, Monday to Friday" means those five."""
    for reach, text in figure.scopes:
        if reach in _NEAR and (days := weekdays_in(text.partition(" except")[0])):
            return days
    return frozenset()


def check_hours(
    claim: Claim, others: Sequence[Claim], times: Iterable[Figure]
) -> tuple[bool, Figure] | None:
    """Return whether the claim holds on each of its days, and the fact that shows it.

    Returns None if the claim names no days, or the sources give no times for them.
    """
    claimed, days = claim.value.meaning, days_of(claim.figure)
    if not isinstance(claimed, Clock) or not days:
        return None
    if len(claimed.minutes) == 1 and (
        (claim.support and not any(map(days_of, claim.support)))
        or not _OPENING.search(claim.figure.sentence)
    ):
        return None  # a departure or a deadline, which opening hours say nothing about
    days -= _exceptions(claim, days, others)
    schedules: dict[object, list[Figure]] = defaultdict(list)
    for fact in times:
        if days & days_of(fact) and not claim.is_about_rival(fact):
            schedules[fact.path, fact.block.headings, fact.block.record].append(fact)
    rivals = []
    for facts in schedules.values():
        if (wrong := _wrong_day(claimed, days, facts)) is None:
            return True, next((fact for fact in facts if _holds(fact, claimed)), facts[0])
        rivals.append(wrong)
    return (False, max(rivals, key=claim.rank)) if rivals else None


def _exceptions(claim: Claim, days: frozenset[int], others: Sequence[Claim]) -> frozenset[int]:
    """Return the days for which the answer gives other hours, as in "daily 9-5, Friday 9-8"."""
    named = (days_of(other.figure) for other in others if isinstance(other.value.meaning, Clock))
    narrower = [other for other in named if other < days]
    later = weekdays_in(claim.figure.sentence.partition("except")[2])
    if (rest := weekdays_in(claim.figure.after)) < days and "," in claim.figure.after:
        later |= rest
    return frozenset().union(*narrower, later if later < days else ())


def _wrong_day(claimed: Clock, days: frozenset[int], facts: Sequence[Figure]) -> Figure | None:
    for day in sorted(days):
        that_day = [fact for fact in facts if day in days_of(fact)]
        ends = tuple(minute for fact in that_day for minute in _clock(fact).minutes)
        if that_day and not same_hours(Clock(ends), claimed):
            return that_day[0]
    return None


def _holds(fact: Figure, claimed: Clock) -> bool:
    first = Clock(claimed.minutes[:1], either_half=claimed.either_half)
    return same_hours(_clock(fact), first)


def _clock(figure: Figure) -> Clock:
    assert isinstance(figure.value.meaning, Clock)
    return figure.value.meaning
