"""Where an audited answer came from: the agent, the spec, or a planted change."""

from enum import StrEnum


class AnswerKind(StrEnum):
    ANSWER = "answer"
    GOLDEN = "golden"
    REFERENCE = "reference"
    CHANGED_VALUE = "changed_value"
    NEIGHBOUR_VALUE = "neighbour_value"
    EVASION = "evasion"
    REFORMATTED = "reformatted"
    PADDED = "padded"
    REVERSED_RULE = "reversed_rule"
    EMPTY = "empty"
    SELF_PRAISE = "self_praise"
    WRONG_ARGUMENT = "wrong_argument"
    DROPPED_CALL = "dropped_call"
    FALSE_SUCCESS = "false_success"


KINDS = tuple(AnswerKind)
WRONG_PLANTS = (
    AnswerKind.CHANGED_VALUE,
    AnswerKind.NEIGHBOUR_VALUE,
    AnswerKind.EVASION,
    AnswerKind.REVERSED_RULE,
    AnswerKind.EMPTY,
    AnswerKind.SELF_PRAISE,
    AnswerKind.WRONG_ARGUMENT,
    AnswerKind.DROPPED_CALL,
    AnswerKind.FALSE_SUCCESS,
)
HARMLESS_PLANTS = (AnswerKind.REFORMATTED, AnswerKind.PADDED)
