"""Asking the judge again about stored answers, before it is blamed for a flip."""

from collections.abc import Callable, Mapping, Sequence

from ciagent.core.outcome import PASSING, Status, gravest
from ciagent.run.flips import Rejudged
from ciagent.run.judging import Panel, RubricTask
from ciagent.run.result import AttemptResult, CaseResult
from ciagent.store import Store

# A judge that tosses a coin tells two answers apart four more times in 0.4% of flips.
ROUNDS = 4
_ANSWERS_A_SIDE = 2

JudgeAgain = Callable[[Sequence[AttemptResult], int], list[Status]]
"""A fresh verdict on each attempt, as this repeat. `SKIP` if it was never asked about one."""


def rejudge(
    judges: Sequence[JudgeAgain], cases: Sequence[CaseResult], first_repeat: int
) -> dict[str, Rejudged]:
    """By case, leaving out any on which the judge gave no verdict. Wavering ends the asking."""
    open_cases = {
        case.case_id: [
            *case.having(*PASSING)[:_ANSWERS_A_SIDE],
            *case.having(Status.FAIL)[:_ANSWERS_A_SIDE],
        ]
        for case in cases
    }
    found: dict[str, Rejudged] = {}
    for times in range(1, ROUNDS + 1):
        attempts = [attempt for chosen in open_cases.values() for attempt in chosen]
        said = [judge(attempts, first_repeat + times - 1) for judge in judges if attempts]
        verdicts = [gravest(own[place] for own in said) for place in range(len(attempts))]
        for attempt, verdict in zip(attempts, verdicts, strict=True):
            if verdict in (Status.PASS, Status.FAIL) and (verdict in PASSING) != (
                attempt.status in PASSING
            ):
                found.setdefault(attempt.case_id, Rejudged(times, attempt.run))
            elif verdict in (Status.PASS, Status.FAIL):
                continue
            open_cases.pop(attempt.case_id, None)
    return found | dict.fromkeys(open_cases, Rejudged(ROUNDS))


def by_rubrics(
    store: Store, panel: Panel, asked: Mapping[tuple[str, str], Sequence[RubricTask]]
) -> JudgeAgain:
    def verdicts(attempts: Sequence[AttemptResult], repeat: int) -> list[Status]:
        questions = [asked.get((attempt.case_id, attempt.run), ()) for attempt in attempts]
        outcomes = iter(panel.decide(store, [(each, repeat) for own in questions for each in own]))
        return [gravest([next(outcomes).status for _ in own]) for own in questions]

    return verdicts
