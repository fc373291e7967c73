"""Reverses a plain English rule, if changing one word is sure to give its opposite."""

import re

from ciagent.core.errors import CiagentError

_HELPERS = "is|are|was|were|can|may|must|should|will|does|do"
_IRREGULAR = {"cannot": "can", "can't": "can", "won't": "will", "never": "always"}
_NEGATION = re.compile(
    rf"\b(?:(cannot|can['’]t|won['’]t|never)|({_HELPERS})(?: not|n['’]t)|(non-)(?=\w))\b", re.I
)
_AFFIRMATION = re.compile(rf"\b(?:always|(?-i:(?!May\b))(?:{_HELPERS})(?! always))\b", re.I)
_TRICKY = re.compile(r"\b(?:no|not|none|nor|neither|only|unless|except|but|some|any\w*)\b", re.I)
_CONDITION = re.compile(r"\b(?:if|when|that|which|who|once|after|before|until|where)\b", re.I)


def reversed_rule(rule: str) -> str:
    rule = " ".join(rule.split())
    turns = [*_NEGATION.finditer(rule)] or [*_AFFIRMATION.finditer(rule)]
    if len(turns) == 1:
        turn = turns[0]
        before, after = rule[: turn.start()], rule[turn.end() :]
        if not (_TRICKY.search(f"{before} {after}") or _CONDITION.search(before)):
            return before + _in_the_case_of(turn[0], _opposite(turn)) + after
    raise CiagentError(
        f"{rule!r} has no one plain opposite",
        hint="Use `replace`, and write the new rule yourself.",
    )


def _opposite(turn: re.Match[str]) -> str:
    word = turn[0].lower().replace("’", "'")
    if turn.re is _NEGATION:
        return _IRREGULAR.get(word) or (turn[2] or "").lower()
    return {"always": "never", "can": "cannot"}.get(word, f"{word} not")


def _in_the_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word
