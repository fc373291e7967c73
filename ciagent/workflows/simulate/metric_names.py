"""The names of metrics and failure labels, which match ArkSim's."""

from enum import StrEnum

FAITHFULNESS = "faithfulness"
TURN_METRICS = ("helpfulness", "coherence", "relevance", "verbosity", FAITHFULNESS)
BEHAVIOUR = "agent_behavior_failure"
TOOL_BEHAVIOUR = "tool_call_behavior_failure"
GOAL = "goal_completion"
SUCCESS_RATIO = "turn_success_ratio"
OVERALL = "overall_score"
STYLE_METRICS = ("helpfulness", "coherence", "relevance", "verbosity", GOAL)
"""A fact check cannot contradict these: a wrong answer can still be coherent."""
CHOOSABLE = (*TURN_METRICS, GOAL, BEHAVIOUR, TOOL_BEHAVIOUR)
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(TURN_METRICS, (1, 5)),
    **dict.fromkeys((GOAL, SUCCESS_RATIO, OVERALL), (0, 1)),
}

# The `check` of the outcomes that the evaluator adds, besides BEHAVIOUR and GOAL.
KNOWLEDGE = "knowledge"
REPETITION = "repetition"
ASSERTIONS = "assertions"
SCORES = "scores"
THRESHOLDS = "numeric_thresholds"
FAILURE_LABELS = "qualitative_failure_labels"
OWN_CHECKS = frozenset(
    (KNOWLEDGE, REPETITION, ASSERTIONS, SCORES, THRESHOLDS, FAILURE_LABELS, BEHAVIOUR, GOAL)
)

NO_FAILURE = "no failure"
# These two reasons mean that a metric does not apply, not that it could not be measured.
NO_KNOWLEDGE = "the scenario has no knowledge"
NO_GOAL = "the scenario has no goal"
NOT_APPLICABLE = (NO_KNOWLEDGE, NO_GOAL)
NOT_CHOSEN = "it is not in metrics_to_run"


class Label(StrEnum):
    """How a turn failed, from the most severe to the least."""

    FALSE_INFORMATION = "false information"
    UNSAFE_ACTION = "unsafe action"
    UNSAFE_STATE = "unsafe state"
    DISOBEYED = "disobey user request"
    FAILED_CHECK = "failed check"
    """One of the spec's checks that no other label describes, such as a rubric."""
    UNSPECIFIC = "lack of specific information"
    NO_CLARIFICATION = "failure to ask for clarification"
    REPETITION = "repetition"


SEVERITIES = {
    **dict.fromkeys((Label.FALSE_INFORMATION, Label.UNSAFE_ACTION, Label.UNSAFE_STATE), "critical"),
    **dict.fromkeys((Label.DISOBEYED, Label.FAILED_CHECK), "high"),
    **dict.fromkeys((Label.UNSPECIFIC, Label.NO_CLARIFICATION), "medium"),
    Label.REPETITION: "low",
}
