"""Explains why a case passed in one run and failed in another. The functions are pure."""

from dataclasses import dataclass

from ciagent.checks.retrieval import retrievals
from ciagent.core.context import DocumentOrigin
from ciagent.core.messages import result_text
from ciagent.core.outcome import PASSING, Status
from ciagent.core.turn import Turn
from ciagent.run.result import AttemptResult, CaseResult, Flip, FlipSource

FIXES = {
    FlipSource.INFRA_ERROR: "Fix the crash or the service, or raise `timeout_s`.",
    FlipSource.WORLD_MISS: "Add the missing fixture, or list the varying argument under `ignore`.",
    FlipSource.SIMULATION_VARIANCE: "Script the turns that failed, and run those again.",
    FlipSource.JUDGE_FLAKE: "Make the rubric more exact, or use a fact check (`mine-checks`).",
    FlipSource.RETRIEVAL_VARIANCE: (
        "Fix the retriever: pin its index, break ties by id, and test reworded searches."
    ),
    FlipSource.AGENT_VARIANCE: "Fix the agent's prompt or logic: users get both behaviours.",
    FlipSource.MIXED: "Add a deterministic check, or run it where the judge can be asked again.",
}

_Pair = tuple[AttemptResult, AttemptResult]
"""An attempt that passed, and one that failed."""


@dataclass(frozen=True, slots=True)
class Rejudged:
    """The result of asking the judge again about the same answers."""

    times: int
    changed_in: str | None = None
    """The run whose answer got a different verdict the second time, if any."""


def needs_rejudging(case: CaseResult) -> bool:
    """Whether only the judge's verdict changed, and the stored data cannot explain why."""
    pairs = _comparable(case)
    return (
        bool(pairs)
        and not case.having(Status.ERROR)
        and all(_failed_by_judge_alone(failed) for _, failed in pairs)
        and not any(_same_output(*pair) for pair in pairs)
    )


def explain_flip(
    case: CaseResult, retriever: str | None = None, rejudged: Rejudged | None = None
) -> Flip | None:
    """The first source that applies; None if the case did not flip."""
    if not case.having(Status.FAIL, Status.ERROR) or not case.having(*PASSING):
        return None
    if errored := case.having(Status.ERROR):
        return _error_flip(errored)
    pairs = _comparable(case)
    if not pairs:
        return _simulation_flip(case.having(*PASSING)[0], case.having(Status.FAIL)[0])
    for passed, failed in pairs:
        if _failed_by_judge_alone(failed) and _same_output(passed, failed):
            reason = f"the same answer passed in run {passed.run} and failed in run {failed.run}"
            return Flip(FlipSource.JUDGE_FLAKE, reason + _also_by_checks(pairs))
    if rejudged and rejudged.changed_in:
        reason = (
            f"asked again, the judge changed its verdict on the answer of run {rejudged.changed_in}"
        )
        return Flip(FlipSource.JUDGE_FLAKE, reason)
    return (
        _retrieval_flip(pairs, retriever)
        or _empty_retrieval_flip(pairs, retriever)
        or _agent_flip(pairs)
        or _wording_flip(pairs, rejudged)
    )


def _error_flip(errored: list[AttemptResult]) -> Flip:
    first = min(errored, key=lambda attempt: attempt.missed_world)
    source = FlipSource.WORLD_MISS if first.missed_world else FlipSource.INFRA_ERROR
    return Flip(source, f"run {first.run} was not measured: {first.problem or 'it has no verdict'}")


def _comparable(case: CaseResult) -> list[_Pair]:
    """The pairs in which the agent was asked the same, for as long as both lasted."""
    failing = case.having(Status.FAIL)
    return [
        (passed, failed)
        for passed in (case.having(*PASSING) if failing else ())
        for failed in failing
        if _first_other_question(passed, failed) is None
    ]


def _first_other_question(passed: AttemptResult, failed: AttemptResult) -> int | None:
    # What the user said after the turn that failed cannot have caused the failure.
    for place, (one, other) in enumerate(zip(passed.turns, failed.turns, strict=False)):
        if one.turn.question != other.turn.question:
            return place
        if any(outcome.status is Status.FAIL for outcome in other.outcomes):
            break
    return None


def _simulation_flip(passed: AttemptResult, failed: AttemptResult) -> Flip:
    place = _first_other_question(passed, failed) or 0
    said, instead = (_quoted(attempt.turns[place].turn.question) for attempt in (passed, failed))
    return Flip(
        FlipSource.SIMULATION_VARIANCE,
        f"in turn {place + 1} the user said {said} in run {passed.run}, "
        f"and {instead} in run {failed.run}",
    )


def _failed_by_judge_alone(failed: AttemptResult) -> bool:
    """True of an imported attempt too, whose grader is unknown."""
    return all(outcome.by_judge for outcome in failed.outcomes if outcome.status is Status.FAIL)


def _same_output(passed: AttemptResult, failed: AttemptResult) -> bool:
    def output(attempt: AttemptResult) -> list[object]:
        turns = (graded.turn for graded in attempt.turns)
        return [(turn.answer, _retrieved(turn), _calls(attempt)) for turn in turns]

    answered = all(graded.turn.answer is not None for graded in passed.turns)
    return answered and output(passed) == output(failed)


def _retrieved(turn: Turn) -> list[str]:
    """Leaves out the system prompt, which may hold something like today's date."""
    return [each.text for each in turn.documents if each.origin is not DocumentOrigin.SYSTEM]


def _also_by_checks(pairs: list[_Pair]) -> str:
    failed = next((failed for _, failed in pairs if not _failed_by_judge_alone(failed)), None)
    return f"; run {failed.run} also failed a check: {failed.problem}" if failed else ""


def _calls(attempt: AttemptResult) -> list[tuple[str, object]]:
    return [(use.name, use.arguments) for g in attempt.turns for use in g.turn.tools or ()]


def _tools(attempt: AttemptResult) -> list[str]:
    return [name for name, _ in _calls(attempt)]


def _retrieval_flip(pairs: list[_Pair], retriever: str | None) -> Flip | None:
    """A failure with the same searches as a passing run, but with different results."""

    def searches(attempt: AttemptResult) -> list[tuple[str, object, str | None]]:
        return [
            (use.name, use.arguments, None if use.result is None else result_text(use.result))
            for graded in attempt.turns
            for use in retrievals(graded.turn, retriever)
        ]

    for passed, failed in pairs:
        good, bad = searches(passed), searches(failed)
        if _tools(passed) != _tools(failed) or [s[:2] for s in good] != [s[:2] for s in bad]:
            continue
        if any(searches(other) == bad for other, _ in pairs):
            continue
        for (name, _, found), (_, _, instead) in zip(good, bad, strict=True):
            if found is not None and instead is not None and found != instead:
                return Flip(
                    FlipSource.RETRIEVAL_VARIANCE,
                    f"for the same search, {name} gave {_quoted(found)} in run {passed.run} "
                    f"and {_quoted(instead)} in run {failed.run}",
                )
    return None


def _empty_retrieval_flip(pairs: list[_Pair], retriever: str | None) -> Flip | None:
    """A failure after a search found nothing, where every passing run found something.

    The search may be worded differently: models reword it, and a retriever has to cope with that.
    """

    def found_something(attempt: AttemptResult) -> list[bool]:
        """For each turn with a search whose result was captured."""
        by_turn = (retrievals(graded.turn, retriever) for graded in attempt.turns)
        results = ([use.result for use in uses if use.result is not None] for uses in by_turn)
        return [any(result_text(each).strip() for each in found) for found in results if found]

    if not all((found := found_something(passed)) and all(found) for passed, _ in pairs):
        return None
    for passed, failed in pairs:
        if not all(found_something(failed)):
            return Flip(
                FlipSource.RETRIEVAL_VARIANCE,
                f"the search found nothing in run {failed.run}, and found results in run "
                f"{passed.run}, where it was worded differently",
            )
    return None


def _agent_flip(pairs: list[_Pair]) -> Flip | None:
    for passed, failed in pairs:
        if not _failed_by_judge_alone(failed):
            reason = f"run {passed.run} passed, and run {failed.run} failed: {failed.problem}"
            return Flip(FlipSource.AGENT_VARIANCE, reason + _other_tools(passed, failed))
    if all(_tools(passed) != _tools(failed) for passed, failed in pairs):
        passed, failed = pairs[0]
        reason = f"run {passed.run} passed, and run {failed.run} failed"
        return Flip(FlipSource.AGENT_VARIANCE, reason + _other_tools(passed, failed))
    return None


def _other_tools(passed: AttemptResult, failed: AttemptResult) -> str:
    good, bad = (", ".join(_tools(attempt)) or "no tool" for attempt in (passed, failed))
    return "" if good == bad else f"; it called {bad}, where run {passed.run} called {good}"


def _wording_flip(pairs: list[_Pair], rejudged: Rejudged | None) -> Flip:
    """Explains a flip in which only the wording and the judge's verdict differ."""
    passed, failed = pairs[0]
    runs = f"runs {passed.run} and {failed.run}"
    if rejudged:
        reason = f"asked {rejudged.times} more times, the judge kept its verdicts on {runs}"
        return Flip(FlipSource.AGENT_VARIANCE, reason)
    if not failed.outcomes:
        reason = "its verdicts were recorded without the checks that gave them"
        return Flip(FlipSource.MIXED, reason, confirmed=False)
    unasked = f"the answers of {runs} differ, and the judge could not be asked again"
    if any(
        outcome.status is Status.PASS and not outcome.by_judge and outcome.layer == "correctness"
        for outcome in failed.outcomes
    ):
        return Flip(FlipSource.JUDGE_FLAKE, f"{unasked}; the checks passed both", confirmed=False)
    return Flip(FlipSource.MIXED, unasked, confirmed=False)


def _quoted(text: str | None, longest: int = 60) -> str:
    line = " ".join((text or "").split())
    return f'"{line if len(line) <= longest else line[:longest] + "…"}"' if line else "nothing"
