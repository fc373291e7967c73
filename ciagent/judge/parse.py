"""Reading a model's verdict. What cannot be read is an error, never a pass or a fail."""

import json
import re
import unicodedata
from typing import Any

from ciagent.core.outcome import Status, parse_verdict
from ciagent.judge.base import Criterion, Judgment

_VERDICT_KEYS = ("verdict", "pass", "passed", "label", "grade", "result", "correct")
_SCORE_KEYS = ("score", "rating")
_REASON_KEYS = ("reason", "rationale", "reasoning", "explanation")
_LETTER_GRADES = {"c": Status.PASS, "i": Status.FAIL}

_THINKING = r"(?:think|thinking|thought|reasoning|scratchpad)"
_UP_TO_END_OF_THINKING = re.compile(rf"\A.*</{_THINKING}>", re.DOTALL | re.IGNORECASE)
_UNFINISHED_THINKING = re.compile(rf"<{_THINKING}>.*", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_KEYS = "|".join((*_VERDICT_KEYS, *_SCORE_KEYS))
# "Verdict: PASS" or "<score>4</score>", as a sentence of its own that ends its line.
_STATED = re.compile(
    rf"(?:^|(?<=[.!?]) )[ #>*_`-]{{0,9}}(?:final |overall )?<?({_KEYS})[*_`]{{0,3}} ?[:=>]"
    r"[ *_`\"'\[]{0,9}([a-z]+|\d+(?:\.\d+)?)(?: ?(?:/|out of) ?(\d+))?(?:</\w+>)?[ *_`\"'\].!]*$",
    re.IGNORECASE | re.MULTILINE,
)
_OPENING_WORD = re.compile(
    r"[ *_`\"']*(yes|no|pass|fail|correct|incorrect)[*_`]*(?:[,.:!\n]| [-–—])"
)
_DECORATION = " \t*_`\"'[].!"


def read_judgment(reply: str, criterion: Criterion, *, own_prompt: bool = True) -> Judgment:
    """The verdict in `reply`.

    With our prompt, the field that was asked for decides. With the user's, a verdict decides,
    else a score: from 1 to 5 if the rubric has a scale, and from 0 to 1 otherwise.
    """
    fields = _final_fields(reply)
    reason = next((str(fields[key]) for key in _REASON_KEYS if fields.get(key)), None)
    said = {_as_verdict(fields[key]) for key in _VERDICT_KEYS if key in fields}
    stated = said.pop() if len(said) == 1 else None
    score = next((_as_number(fields[key]) for key in _SCORE_KEYS if key in fields), None)
    one_to_five = own_prompt or bool(criterion.scale) or fields.get("out_of") == "5"
    scored = None
    if fields.get("out_of") in (None, "5", "1"):
        scored = _score_verdict(score, criterion, one_to_five)

    if own_prompt and criterion.threshold is not None:
        verdict, lacking = scored, "score from 1 to 5"
    elif own_prompt or any(key in fields for key in _VERDICT_KEYS) or score is None:
        verdict, lacking = stated, "verdict of pass or fail"
    else:
        verdict = scored
        lacking = "score from 1 to 5" if one_to_five else "score from 0 to 1"
    if verdict is None:
        return Judgment(Status.ERROR, f"the reply has no {lacking}", reply=reply)
    contradictory = None not in (stated, scored) and stated != scored
    return Judgment(verdict, reason, score if scored else None, reply, contradictory)


def _final_fields(reply: str) -> dict[str, Any]:
    """The last thing in the reply that states a grade, leaving out the model's thinking."""
    text = reply.strip()
    if not text.isascii():
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    fields, start, end = _last_object(text)
    if start == 0 and end == len(text):  # a reason may well quote tags
        return fields
    text = _UNFINISHED_THINKING.sub("", _UP_TO_END_OF_THINKING.sub("", text)).strip()
    text = text.replace("\r\n", "\n")
    fields, _, end = _last_object(text)
    if lines := _STATED.findall(text[end:]):
        fields = {"reason": text}
        for key, value, out_of in lines:
            key = "score" if key.lower() in _SCORE_KEYS else "verdict"
            fields |= {key: value} | ({"out_of": out_of} if out_of else {})
        return fields
    return fields or _bare_grade(text)


def _last_object(text: str) -> tuple[dict[str, Any], int, int]:
    """The last outermost JSON object that has a grade, and where it starts and ends."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_fields)
    last: tuple[dict[str, Any], int, int] = ({}, -1, 0)
    position = 0
    while opening := _OBJECT_START.search(text, position):
        try:
            fields, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            # What stands before or inside a broken object is a draft or a quotation.
            last, position = ({}, -1, 0), max(opening.end(), getattr(error, "pos", len(text)))
            continue
        if fields.keys() & {*_VERDICT_KEYS, *_SCORE_KEYS}:
            last = (fields, opening.start(), position)
    return last


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Keys in any case. One that is given two values has none."""
    fields: dict[str, Any] = {}
    for written, value in pairs:
        key = written.strip().casefold()
        fields[key] = value if fields.get(key, value) == value else None
    return fields


def _bare_grade(text: str) -> dict[str, Any]:
    """A grade that is the whole reply, its last line, or its opening word."""
    if _as_number(whole := text.strip(_DECORATION.replace(".", ""))) is not None:
        return {"score": whole}
    last_line = text.rpartition("\n")[2].strip(_DECORATION)
    if last_line.isalpha() and parse_verdict(last_line):
        return {"verdict": last_line, "reason": text}
    opening = _OPENING_WORD.match(text.casefold())
    return {"verdict": opening[1], "reason": text} if opening else {}


def _as_verdict(value: object) -> Status | None:
    word = str(value).strip(_DECORATION)
    return parse_verdict(word) or _LETTER_GRADES.get(word.casefold())


def _as_number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def _score_verdict(score: float | None, criterion: Criterion, one_to_five: bool) -> Status | None:
    low, high, needed = (1, 5, criterion.needed_score) if one_to_five else (0, 1, criterion.pass_at)
    if score is None or not low <= score <= high:
        return None
    return Status.PASS if score >= needed else Status.FAIL
