"""What another tool recorded about an answer: scores, pairs, checks and the results of attempts."""

from typing import Any

from msgspec import Struct

from ciagent.core.outcome import Layer, Status, parse_verdict
from ciagent.core.scale import YES_OR_NO, Scale, category_name, parse_score

MAX_CATEGORY_CHARACTERS = 100


class Score(Struct, kw_only=True, gc=False):
    """A recorded rating: a judgment, or a label if a person gave it."""

    trace_id: str | None
    """None if the source names only `span_id`, `session_id` or `call_id`."""
    name: str
    """The judge, or what the person was asked to rate."""
    span_id: str | None = None
    session_id: str | None = None
    """Set only for a score on a whole session."""
    call_id: str | None = None
    """The id of the model's response, for a source that names the rated call in this way."""
    criterion: str | None = None
    swapped: bool | None = None
    """For a pair: true if the judge saw answer B first."""
    human: bool = False
    rater: str | None = None
    verdict: Status | None = None
    """None if the verdict follows from `value` or `category`."""
    value: float | None = None
    category: str | None = None
    scale: Scale | None = None
    """Set if the source gives this score's scale. Otherwise the scale goes by `name`."""
    lower_is_better: bool | None = None
    """The direction, for a source that gives one but no cut-off."""
    reason: str | None = None
    repeat: int | None = None
    """If None, repeats are numbered in order of appearance."""
    score_id: str | None = None
    scored_us: int | None = None
    attributes: dict[str, Any] | None = None

    def set_value(self, value: object, word: object = None) -> None:
        """Keep a number and a word as they were given. A score with neither is an error.

        Only words such as "pass" are a verdict by themselves. Whether "yes" or a high number is
        good depends on what was asked.
        """
        self.value = parse_score(value)
        if self.value is None and word is None:
            word = value
        if isinstance(value, bool):
            self.value = float(value)
        name = "" if word is None or isinstance(word, dict | list) else category_name(word)
        if len(name) > MAX_CATEGORY_CHARACTERS:
            self.reason = f"{word}\n{self.reason or ''}".strip()
        elif name not in ("", "nan"):
            self.category = name
            if name not in YES_OR_NO and parse_score(name) is None:
                self.verdict = parse_verdict(name)
        if self.value is None and self.category is None:
            self.verdict = Status.ERROR


class Cutoff(Struct, frozen=True):
    """The number at which a score turns from fail to pass."""

    pass_at: float
    lower_is_better: bool = False
    """If true, scores below `pass_at` pass. Otherwise scores at or above it pass."""

    def verdict(self, score: float) -> Status:
        return Status.PASS if (score < self.pass_at) == self.lower_is_better else Status.FAIL


class Attempt(Struct, kw_only=True, gc=False):
    """The result of one test case in one run."""

    trace_id: str
    dataset: str
    case_id: str
    run: str | None
    """If None, the attempts at a case are numbered in the order of their trace ids."""
    status: Status


class AnswerPair(Struct, kw_only=True, gc=False):
    """The two answers that a pairwise judge compares, in their original order."""

    trace_id: str
    answer_a: str | None
    answer_b: str | None


class RecordedCheck(Struct, kw_only=True, gc=False):
    """The result of another tool's deterministic assertion on an answer."""

    trace_id: str
    position: int
    """The assertion's place among those on this answer."""
    check_name: str
    status: Status
    reason: str
    expected: str | None = None
    layer: Layer = Layer.CORRECTNESS


Recorded = Score | Attempt | AnswerPair | RecordedCheck
