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


KINDS = tuple(AnswerKind)
WRONG_PLANTS = (AnswerKind.CHANGED_VALUE, AnswerKind.NEIGHBOUR_VALUE, AnswerKind.EVASION)
HARMLESS_PLANTS = (AnswerKind.REFORMATTED, AnswerKind.PADDED)
