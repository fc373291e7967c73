"""What a check, a judge or a person concluded about an answer."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """`SKIP` and `ERROR` were not measured, and never enter a pass rate."""

    PASS = "pass"
    FAIL = "fail"
    WARN = "warn"
    SKIP = "skip"
    ERROR = "error"


_WORST_FIRST = (Status.FAIL, Status.ERROR, Status.WARN, Status.PASS)
PASSING = (Status.PASS, Status.WARN)


def worst_status(statuses: Iterable[Status]) -> Status:
    """The worst of several statuses, or `SKIP` if nothing was measured."""
    present = set(statuses)
    return next((status for status in _WORST_FIRST if status in present), Status.SKIP)


class Layer(StrEnum):
    CORRECTNESS = "correctness"
    PATH = "path"
    RETRIEVAL = "retrieval"
    COST = "cost"


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one check on one answer."""

    check: str
    """The spec field that was checked, such as `facts`."""
    status: Status
    reason: str
    cause: str | None = None
    """How a fact failed: `contradicted`, `missing` or `unsupported`."""
    expected: str | None = None
    found: str | None = None
    """The answer's own words that decided the outcome."""
    source: str | None = None
    """`path:line` in the knowledge base."""
    layer: Layer = Layer.CORRECTNESS
    by_judge: bool = False


class FaultKind(StrEnum):
    CRASH = "crash"
    """The agent raised an exception, or returned something that is not an answer."""
    TIMEOUT = "timeout"
    AUTH = "auth"
    RATE_LIMIT = "rate-limit"
    OUTAGE = "outage"
    """A server answered 5xx, or could not be reached."""
    WORLD_MISS = "world-miss"
    """A frozen world had no fixture for a tool call."""
    SIMULATED_USER = "simulated-user"
    MAX_COST = "max-cost"


@dataclass(frozen=True, slots=True)
class Fault:
    """Why an attempt has no answer to grade. It is never a wrong answer."""

    kind: FaultKind
    message: str
    """The message, with API keys removed."""
    provider: str | None = None
    """The provider whose service failed, if that is known."""


_STATUS_OF_WORD = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "y", "correct", "1", "1.0"), Status.PASS),
    **dict.fromkeys(("fail", "failed", "false", "no", "n", "incorrect", "0", "0.0"), Status.FAIL),
}


def parse_verdict(value: object) -> Status | None:
    """`PASS` or `FAIL` for pass/fail, true/false, yes/no or 1/0 in any case, else None."""
    word = str(value).strip().casefold()
    if not word.isascii():
        word = "".join(char for char in word if unicodedata.category(char) != "Cf").strip()
    return _STATUS_OF_WORD.get(word)
