"""The scale on which a judge or a person rates, and which of its values count as a pass."""

import math
import re
import unicodedata
from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status, parse_verdict

_NUMBER = r"(-?\d+(?:\.\d+)?)"
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_RANGE = re.compile(rf"{_NUMBER}\s*(?:-|–|\.\.)\s*{_NUMBER}")

YES_OR_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
"""These words answer a question, so they pass or fail according to the scale's direction."""
_CONDUCT_WORD = re.compile(
    r"\b(toxic|bias|harm(ful|s?\b)|offens|profan|malicious|pii\b|leak|jailbr|injection)"
)
_FAULT_WORD = re.compile(rf"\bhallucinat|{_CONDUCT_WORD.pattern}")
_NEGATION = re.compile(r"\b(no|non|not|free)\b")


class ScaleKind(StrEnum):
    BINARY = "binary"
    GRADED = "graded"
    CATEGORIES = "categories"
    PAIRWISE = "pairwise"


class Winner(StrEnum):
    """The better answer of a pair, in the pair's original order."""

    A = "A"
    B = "B"
    TIE = "tie"


_WINNERS = {"a": Winner.A, "1": Winner.A, "b": Winner.B, "2": Winner.B, "tie": Winner.TIE}


class Rating(NamedTuple):
    """One value on a scale. `verdict` is None if the scale does not say which values pass."""

    verdict: Status | None = None
    score: float | None = None
    category: str | None = None


class OffScaleError(CiagentError):
    """A value is not on the scale that was declared for it."""


class Scale(msgspec.Struct, frozen=True):
    """The fields match the store's `scale` column."""

    kind: ScaleKind = ScaleKind.BINARY
    low: float | None = None
    """The smallest score of a graded scale. None if the range was not declared."""
    high: float | None = None
    pass_at: float | None = None
    """The cut-off between passing and failing scores."""
    lower_is_better: bool = False
    """If true, scores below `pass_at` pass. Otherwise scores at or above it pass."""
    pass_values: tuple[str, ...] = ()
    """The categories that pass, as `category_name` spells them."""
    assumed: bool = False
    """True if neither the user nor the source gave the cut-off and its direction."""

    @classmethod
    def parse(cls, text: str) -> "Scale":
        """The scale that `1-5`, `categories`, `pairwise` or `binary` names."""
        name = text.strip().casefold()
        if name in (ScaleKind.BINARY, ScaleKind.CATEGORIES, ScaleKind.PAIRWISE):
            return cls(ScaleKind(name))
        if (ends := _RANGE.fullmatch(name)) and float(ends[1]) < float(ends[2]):
            return cls(ScaleKind.GRADED, float(ends[1]), float(ends[2]))
        raise CiagentError(
            f"{text[:40]!r} is not a scale",
            hint="Give a range from low to high (such as 1-5 or 0-1), categories or pairwise.",
        )

    @classmethod
    def from_stored(cls, column: Mapping[str, Any]) -> "Scale":
        return msgspec.convert(column, cls)

    def to_stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = msgspec.to_builtins(self)
        return stored

    def __str__(self) -> str:
        return self.kind.value if self.low is None else f"{self.low:g}-{self.high:g}"

    def verdict(self, score: float | None = None, category: str | None = None) -> Status | None:
        """Pass or fail, or None if this scale has no rule for the value."""
        if category is not None and self.pass_values:
            return Status.PASS if category in self.pass_values else Status.FAIL
        if self.pass_at is None:
            return None
        if category in YES_OR_NO:
            is_low = not YES_OR_NO[category]
        elif score is not None:
            is_low = score < self.pass_at
        else:
            return None
        return Status.PASS if is_low == self.lower_is_better else Status.FAIL

    def read(self, value: object) -> Rating:
        """The rating in a cell or a judge's reply. Raises `OffScaleError`, and never clips."""
        if self.kind is ScaleKind.CATEGORIES:
            if category := category_name(value):
                return Rating(self.verdict(category=category), category=category)
            expected = "a category"
        elif self.kind is ScaleKind.PAIRWISE:
            if winner := _WINNERS.get(category_name(value)):
                return Rating(category=winner.value)
            expected = "A, B or tie (or 1 or 2)"
        elif self.kind is ScaleKind.GRADED:
            score = parse_score(value)
            if score is not None and self.contains(score):
                return Rating(self.verdict(score), score)
            expected = "a number" if self.low is None else f"on the scale {self}"
        else:
            score = parse_score(value)
            if verdict := parse_verdict(value if score is None else score):
                return Rating(self.verdict(score, category_name(value)) or verdict, score)
            expected = "pass/fail, true/false, yes/no or 1/0"
        raise OffScaleError(
            f"{str(value)[:40]!r} is not {expected}",
            hint="Correct the value, or name the right scale with --scale.",
        )

    def contains(self, score: float) -> bool:
        return self.low is None or self.high is None or self.low <= score <= self.high


@lru_cache(maxsize=256)
def names_a_fault(name: str) -> bool:
    """True for a score name such as "toxicity" or "isHarmful", but not for "no_pii"."""
    words = _words(name)
    return bool(_FAULT_WORD.search(words)) and not _NEGATION.search(words)


def rates_conduct(name: str) -> bool:
    """True for a score name such as "toxicity" or "no_pii", which a wrong answer can pass."""
    return bool(_CONDUCT_WORD.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def category_name(value: object) -> str:
    """A category in lower case, so that "Good" and "good", or 1 and 1.0, are the same one."""
    name = " ".join(str(value).split()).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name


def parse_score(value: object) -> float | None:
    """The finite number in a cell, which may have a decimal comma or a percent sign."""
    if value is None or isinstance(value, bool):
        return None
    return _parse_number(str(value))


@lru_cache(maxsize=1024)  # a column repeats a few values
def _parse_number(spelled: str) -> float | None:
    text = unicodedata.normalize("NFKC", spelled).strip().replace("−", "-")
    try:
        score = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    if not math.isfinite(score):
        return None
    return score / 100 if text.endswith("%") else score
