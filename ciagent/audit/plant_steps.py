"""Plants errors in the tool calls of a known-right answer. The answer's text stays the same."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ciagent.audit.answer_kinds import AnswerKind
from ciagent.audit.answers import Answer
from ciagent.checks.facts.words import subject_terms
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import result_text
from ciagent.core.turn import ToolUse

_TOOL_ERROR = "503 Service Unavailable: the request was not carried out"
# A longer argument is free text, such as a search query, and a small change may leave it right.
_MAX_ARGUMENT_WORDS = 2


def step_errors(answer: Answer) -> Iterator[tuple[AnswerKind, Answer]]:
    """Yield at most one copy of each kind, and only where the copy is sure to be wrong."""
    steps = list(answer.steps or ())
    asked = " ".join(
        [*(m.content for m in answer.history if m.role == "user"), answer.question or ""]
    )
    for position, step in enumerate(steps):
        if not step.error and (arguments := _wrong_arguments(decoded(step.arguments), asked)):
            changed = [
                *steps[:position],
                replace(step, arguments=arguments),
                *steps[position + 1 :],
            ]
            yield AnswerKind.WRONG_ARGUMENT, replace(answer, steps=tuple(changed))
            break
    if (needed := _needed_step(answer, asked)) is not None:
        before, step, after = steps[:needed], steps[needed], steps[needed + 1 :]
        without = _without_result(answer, step)
        yield AnswerKind.DROPPED_CALL, replace(without, steps=(*before, *after))
        failed = replace(step, result=None, error=_TOOL_ERROR)
        yield AnswerKind.FALSE_SUCCESS, replace(without, steps=(*before, failed, *after))


def _wrong_arguments(arguments: Any, asked: str) -> dict[str, Any] | None:
    """Change one value that the user gave, so that the call no longer does what was asked."""
    if not isinstance(arguments, dict):
        return None
    # A changed number is harder to notice than a changed word, so numbers are tried first.
    for name, value in sorted(
        arguments.items(), key=lambda item: not re.search(r"\d", str(item[1]))
    ):
        text = str(value)
        if type(value) not in (str, int, float) or not 0 < len(text.split()) <= _MAX_ARGUMENT_WORDS:
            continue
        wrong = _next_last_digit(text) if re.search(r"\d", text) else text[::-1].capitalize()
        if _mentions(asked, text) and not _mentions(asked, wrong):
            return arguments | {name: type(value)(wrong)}
    return None


def _next_last_digit(text: str) -> str:
    return re.sub(r"\d(?=\D*$)", lambda digit: str(int(digit[0]) % 9 + 1), text)


def _mentions(text: str, value: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE))


def _needed_step(answer: Answer, asked: str) -> int | None:
    """Return the position of the call that the answer depends on most, or None if none does.

    The answer depends on a call if it uses words that only that call's name or result supplies.
    """
    steps = answer.steps or ()
    supplied = [set() if step.error else _terms_of(step) for step in steps]
    said = _terms(answer.text or "")
    elsewhere = _terms(asked) if len(steps) > 1 else set()

    def unique_terms(position: int) -> int:
        others = [terms for n, terms in enumerate(supplied) if n != position]
        rest = _terms(_without_result(answer, steps[position]).context or "")
        return len(said.intersection(supplied[position]).difference(elsewhere, rest, *others))

    best = max(range(len(steps)), key=unique_terms, default=None)
    return best if best is not None and unique_terms(best) else None


def _terms_of(step: ToolUse) -> set[str]:
    result = "" if step.result is None else json_text(step.result)
    return _terms(f"{step.name} {result}".replace("_", " "))


def _terms(text: str) -> set[str]:
    return {*subject_terms(text), *re.findall(r"\d+", text)}


def _without_result(answer: Answer, step: ToolUse) -> Answer:
    """Return `answer` with the call's result removed from its context."""
    result = "" if step.result is None else result_text(step.result)
    if not result or answer.context is None:
        return answer
    documents = tuple(document for document in answer.documents if document.text not in result)
    return replace(answer, context=answer.context.replace(result, "").strip(), documents=documents)
