"""Asks the judge again about stored answers, to find out whether it caused a flip."""

from collections.abc import Callable, Mapping, Sequence

from ciagent.core.outcome import PASSING, Status, worst_status
from ciagent.run.flips import Rejudged
from ciagent.run.judging import Panel, RubricTask
from ciagent.run.result import AttemptResult, CaseResult
from ciagent.store import Store

# A judge that decides at random repeats both of its verdicts four times in 0.4% of flips.
ROUNDS = 4
_ANSWERS_PER_VERDICT = 2

JudgeAgain = Callable[[Sequence[AttemptResult], int], list[Status]]
"""Returns a new verdict on each attempt for this repeat, or `SKIP` if it never judged it."""


def rejudge(
    judges: Sequence[JudgeAgain], cases: Sequence[CaseResult], first_repeat: int
) -> dict[str, Rejudged]:
    """Return the result for each case, leaving out those on which the judge gave no verdict.

    Stops asking about a case once the judge contradicts itself.
    """
    open_cases = {
        case.case_id: [
            *case.having(*PASSING)[:_ANSWERS_PER_VERDICT],
            *case.having(Status.FAIL)[:_ANSWERS_PER_VERDICT],
        ]
        for case in cases
    }
    found: dict[str, Rejudged] = {}
    for times in range(1, ROUNDS + 1):
        attempts = [attempt for chosen in open_cases.values() for attempt in chosen]
        said = [judge(attempts, first_repeat + times - 1) for judge in judges if attempts]
        verdicts = [worst_status(own[place] for own in said) for place in range(len(attempts))]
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
        return [worst_status([next(outcomes).status for _ in own]) for own in questions]

    return verdicts
