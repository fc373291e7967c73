"""Computes a conversation's goal completion, turn success ratio and overall score. Pure."""

from ciagent.checks.correctness import check_answer
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.spec.schema import Scenario
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.workflows.simulate import metric_names
from ciagent.workflows.simulate.failures import failures_of
from ciagent.workflows.simulate.result import MetricRating, Ratings, RatingState

TURNS_WEIGHT, GOAL_WEIGHT = 0.75, 0.25
BROKE_OFF = MetricRating.error("the conversation ended in an error")


def goal_checks(scenario: Scenario, answer: str) -> list[Outcome]:
    """Check the last answer against `outcome`. `not_in_answer` cannot show that a goal is met."""
    checks = scenario.outcome.correctness if scenario.outcome else None
    return check_answer(checks.model_copy(update={"not_in_answer": []}), answer) if checks else []


def goal_by_checks(scenario: Scenario, attempt: AttemptResult) -> MetricRating | None:
    if attempt.last is None or attempt.last.answer is None:
        return None
    outcomes = goal_checks(scenario, attempt.last.answer)
    if missed := next((o for o in outcomes if o.status is Status.FAIL), None):
        return MetricRating.of(0, f"the last answer {missed.reason}")
    if outcomes and all(outcome.status is Status.PASS for outcome in outcomes):
        return MetricRating.of(1, "the last answer passes the checks of `outcome`")
    return None


def success_ratio(attempt: AttemptResult, turns: list[Ratings]) -> MetricRating:
    each = [_succeeded(*pair) for pair in zip(attempt.turns, turns, strict=True)]
    for number, rating in sorted(
        enumerate(each, 1), key=lambda p: p[1].state is not RatingState.ERROR
    ):
        if rating.value is None:
            return MetricRating(rating.state, reason=f"turn {number}: {rating.reason}")
    good = sum(rating.value or 0 for rating in each)
    return MetricRating.of(good / len(each), f"{good:g} of {len(each)} turns have no failure")


def _succeeded(graded: GradedTurn, ratings: Ratings) -> MetricRating:
    if failures_of(graded):
        return MetricRating.of(0)
    if lost := next((o for o in graded.outcomes if o.status is Status.ERROR), None):
        return MetricRating.error(lost.reason)
    judged = ratings.get(metric_names.BEHAVIOUR)
    if judged and judged.state is RatingState.ERROR:
        return judged
    # That a turn was cheap or quick does not make it right.
    if any(o.status is Status.PASS and o.layer is not Layer.COST for o in graded.outcomes):
        return MetricRating.of(1)
    return MetricRating.skipped("no judge was asked, and no check applied")


def overall(ratio: MetricRating, goal: MetricRating) -> MetricRating:
    if ratio.value is None:
        return ratio
    if goal.state is RatingState.ERROR:
        return goal
    if goal.value is None and goal.reason in (metric_names.NO_GOAL, metric_names.NOT_CHOSEN):
        return MetricRating.of(
            ratio.value, f"the turn success ratio alone ({metric_names.GOAL}: {goal.reason})"
        )
    if goal.value is None:
        return MetricRating.skipped(f"the goal was not scored: {goal.reason}")
    return MetricRating.of(TURNS_WEIGHT * ratio.value + GOAL_WEIGHT * goal.value)


def best_possible(scenario: Scenario, attempt: AttemptResult) -> Ratings:
    """Return the totals that the conversation would get if the judge found no failure."""
    if attempt.fault:
        return {}
    sound = [all(failure.by_judge for failure in failures_of(graded)) for graded in attempt.turns]
    ratio = MetricRating.of(sum(sound) / len(sound))
    has_goal = MetricRating.of(1) if scenario.goal else MetricRating.skipped(metric_names.NO_GOAL)
    goal = goal_by_checks(scenario, attempt) or has_goal
    return {
        metric_names.GOAL: goal,
        metric_names.SUCCESS_RATIO: ratio,
        metric_names.OVERALL: overall(ratio, goal),
    }
