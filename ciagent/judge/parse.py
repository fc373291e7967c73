"""Reads the grade in a model's reply. A reply that cannot be read is an error, never a pass."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ciagent.core.outcome import Status, parse_verdict
from ciagent.core.scale import OffScaleError, Scale, ScaleKind, category_name
from ciagent.judge.base import Criterion, Judgment
from ciagent.judge.llm import without_thinking

_VERDICT_KEYS = ("verdict", "pass", "passed", "label", "grade", "result", "correct")
_SCORE_KEYS = ("score", "rating")
_CHOICE_KEYS = ("winner", "category", "choice")
_GRADE_KEYS = (*_VERDICT_KEYS, *_SCORE_KEYS, *_CHOICE_KEYS)
_REASON_KEYS = ("reason", "rationale", "reasoning", "explanation")
_LETTER_GRADES = {"c": Status.PASS, "i": Status.FAIL}
_MAX_SEARCHED_LENGTH = 200_000

_OBJECT_START = re.compile(r'\{\s*"')
_OPENING_TAG = re.compile(r"<([A-Za-z][\w:.-]*)(?: [^<>]*)?>")
_OPENING_WORD = re.compile(
    r"[ *_`\"']*(yes|no|pass|fail|correct|incorrect)[*_`]*(?:[,.:!\n]| [-–—])"
)
_IN_DOUBLE_BRACKETS = re.compile(r"\[\[([^\[\]\n]{1,80})\]\][ *.]*\Z")
_NAMED_ANSWER = re.compile(r"(?i)(?:answer|response|output|assistant|model)[ _]\(?([ab12])\)?")
_DECORATION = " \t*_`\"'[].!"


def _stated_line(keys: tuple[str, ...], word: str) -> re.Pattern[str]:
    """Match "Verdict: PASS" or "<score>4</score>", as a sentence of its own that ends its line."""
    return re.compile(
        rf"(?:^|(?<=[.!?]) )[ #>*_`-]{{0,9}}(?:final |overall )?<?({'|'.join(keys)})[*_`]{{0,3}}"
        rf" ?[:=>][ *_`\"'\[]{{0,9}}({word}|-?\d+(?:\.\d+)?)(?: ?(?:/|out of) ?(\d+))?(?:</\w+>)?"
        r"[ *_`\"'\].!]*$",
        re.IGNORECASE | re.MULTILINE,
    )


_STATED_VERDICT = _stated_line((*_VERDICT_KEYS, *_SCORE_KEYS), "[a-z]+")
_STATED_ON_A_SCALE = _stated_line(_GRADE_KEYS, r"[^\W\d][\w ()-]{0,60}?")


def read_judgment(reply: str, criterion: Criterion, *, own_prompt: bool = True) -> Judgment:
    """Return the judgment in `reply`. `own_prompt` is false if the user's template was sent.

    With the built-in prompt, the field that was asked for decides. With the user's, a verdict
    decides, or else a score: from 1 to 5 if the rubric has a scale, and from 0 to 1 otherwise.
    """
    if criterion.rating_scale:
        return _read_rating(reply, criterion.rating_scale, criterion.categories)
    fields = _final_fields(final_text(reply))
    verdicts = {_as_verdict(fields[key]) for key in _VERDICT_KEYS if key in fields}
    stated = verdicts.pop() if len(verdicts) == 1 else None
    score = next((_as_number(fields[key]) for key in _SCORE_KEYS if key in fields), None)
    one_to_five = own_prompt or bool(criterion.scale) or fields.get("out_of") == "5"
    scored = None
    if fields.get("out_of") in (None, "5", "1"):
        scored = _score_verdict(score, criterion, one_to_five)

    if own_prompt and criterion.threshold is not None:
        verdict, expected = scored, "score from 1 to 5"
    elif own_prompt or any(key in fields for key in _VERDICT_KEYS) or score is None:
        verdict, expected = stated, "verdict of pass or fail"
    else:
        verdict = scored
        expected = "score from 1 to 5" if one_to_five else "score from 0 to 1"
    if verdict is None:
        return Judgment(Status.ERROR, f"the reply has no {expected}", reply=reply)
    contradictory = None not in (stated, scored) and stated != scored
    return Judgment(verdict, _reason(fields), score if scored else None, reply, contradictory)


def final_text(reply: str) -> str:
    """Return the part of a reply that is neither the model's thinking nor a draft."""
    text = reply.strip().replace("\r\n", "\n")
    if not text.isascii():
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    if _is_one_object(text):  # its reason may quote tags
        return text
    text = without_thinking(text)
    # A block under any other tag that opens the reply is a draft too, if it is never closed or if
    # the reply goes on after it.
    if (tag := _OPENING_TAG.match(text)) and tag[1].casefold() not in _GRADE_KEYS:
        _, closed, after = text.rpartition(f"</{tag[1]}>")
        text = (after.strip() or text) if closed else ""
    return text if len(text) <= _MAX_SEARCHED_LENGTH else ""


def json_objects(text: str) -> Iterator[tuple[dict[str, Any] | None, int]]:
    """Yield each outermost JSON object and where it ends. A broken object is yielded as None.

    Keys are in lower case. A key that is given two different values has the value None.
    """
    position = 0
    while opening := _OBJECT_START.search(text, position):
        try:
            fields, position = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            fields, position = None, max(opening.end(), getattr(error, "pos", len(text)))
        yield fields, position


def _lower_case_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for written, value in pairs:
        key = written.strip().casefold()
        fields[key] = value if fields.get(key, value) == value else None
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_lower_case_fields)


def _is_one_object(text: str) -> bool:
    fields, end = next(json_objects(text), (None, 0)) if text.startswith("{") else (None, 0)
    return fields is not None and end == len(text)


def _last_stated(text: str, line: re.Pattern[str]) -> tuple[dict[str, Any], str]:
    """Return the fields of the last grade that is given under a key, and the text after it."""
    fields: dict[str, Any] = {}
    end = 0
    for found, position in json_objects(text):
        if found is None:  # what stands before or inside a broken object is a draft or a quotation
            fields, end = {}, 0
        elif found.keys() & _GRADE_KEYS:
            fields, end = found, position
    if lines := list(line.finditer(text[end:])):
        fields, end = {"reason": text}, end + lines[-1].end()
        for key, value, out_of in (stated.groups() for stated in lines):
            fields["score" if key.lower() in _SCORE_KEYS else "verdict"] = value
            fields |= {"out_of": out_of} if out_of else {}
    return fields, text[end:]


def _final_fields(text: str) -> dict[str, Any]:
    """Return the last grade in `text`, whether it is under a key or stands alone."""
    fields, rest = _last_stated(text, _STATED_VERDICT)
    if not fields and _as_number(whole := text.strip(_DECORATION.replace(".", ""))) is not None:
        return {"score": whole}
    last_line = _last_line(rest)
    if last_line.isalpha() and parse_verdict(last_line):
        if _as_verdict(last_line) is not _as_verdict(fields.get("verdict")):
            return {"verdict": last_line, "reason": text}
    elif not fields and (opening := _OPENING_WORD.match(text.casefold())):
        return {"verdict": opening[1], "reason": text}
    return fields


def _read_rating(reply: str, scale: Scale, categories: tuple[str, ...]) -> Judgment:
    """Return the score, the category or the better answer of a pair that `reply` gives."""
    text = final_text(reply)
    fields, rest = _last_stated(text, _STATED_ON_A_SCALE)
    bracketed = _IN_DOUBLE_BRACKETS.search(rest)
    alone = bracketed[1] if bracketed else _last_line(rest)
    if scale.kind is ScaleKind.GRADED:
        keys: tuple[str, ...] = (*_SCORE_KEYS, *_VERDICT_KEYS)
        alone, _, out_of = alone.partition("/")
        if _as_number(alone) is not None:
            fields = {"score": alone, "reason": text, "out_of": out_of or None}
    else:
        keys = (*_CHOICE_KEYS, *_VERDICT_KEYS, *_SCORE_KEYS)
        known = ("a", "b", "1", "2", "tie") if scale.kind is ScaleKind.PAIRWISE else categories
        if bracketed or category_name(_without_noun(alone)) in known:
            fields = {"choice": alone, "reason": text}

    value = next((fields[key] for key in keys if fields.get(key) is not None), None)
    if value is None or isinstance(value, list | dict):
        return Judgment(Status.ERROR, f"the reply has no value on the scale {scale}", reply=reply)
    if scale.high is not None and _as_number(fields.get("out_of")) not in (None, scale.high):
        value = f"{value}/{fields['out_of']}"
    try:
        rating = scale.read(_without_noun(value) if scale.kind is ScaleKind.PAIRWISE else value)
    except OffScaleError as error:
        return Judgment(Status.ERROR, f"the reply's {error.cause}", reply=reply)
    verdict = rating.verdict or Status.SKIP
    return Judgment(verdict, _reason(fields), rating.score, reply, category=rating.category)


def _without_noun(value: object) -> object:
    """Return "A" for "Response A" or "Output (a)"."""
    named = _NAMED_ANSWER.fullmatch(str(value).strip())
    return named[1] if named else value


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].rstrip(_DECORATION).lstrip(_DECORATION.replace(".", ""))


def _reason(fields: dict[str, Any]) -> str | None:
    return next((str(fields[key]) for key in _REASON_KEYS if fields.get(key)), None)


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
