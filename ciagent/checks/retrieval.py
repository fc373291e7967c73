"""The retrieval layer: what a retriever returned. It warns, and skips what was not captured."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ciagent.checks.fact_check import check_facts
from ciagent.checks.substrings import contains
from ciagent.core.jsontext import decoded, json_text
from ciagent.core.messages import result_text
from ciagent.core.outcome import Layer, Outcome, Status
from ciagent.core.python_text import decoded_list
from ciagent.core.spec.schema import Correctness, Retrieval
from ciagent.core.trace import SpanKind
from ciagent.core.turn import ToolUse, Turn

# The store's summarise.sql uses the same pattern for `retrieval_empty`.
_RETRIEVER_NAME = re.compile(
    r"search|retriev|knowledge|(^|[^a-z])(kb|rag|docs?|faq)([^a-z]|$)", re.IGNORECASE
)
_REFUSAL = re.compile(
    r"\b(i|we)( really| still)? (do not|don't|did not|didn't|cannot|can not|can't|could not|"
    r"couldn't|am unable to|are unable to|was unable to|wasn't able to|am not able to) "
    r"(know|find|locate|answer|help|say|tell|confirm|provide|see|have (any |that |enough |the |"
    r"this )?(relevant |specific )?(information|details|data|answer|access))\b"
    r"|\bi('m| am) (not sure|unable to|not able to)\b"
    r"|\bno (relevant |matching )?(information|results|documents|records|answer)\b"
    r"|\b(not|isn't|is not) (found|covered|mentioned|in (the|our|my) (knowledge|doc|record))"
)


def retrievals(turn: Turn, tool: str | None) -> list[ToolUse]:
    """The calls of the retriever `tool`. Without a name, those of every likely retriever."""
    calls = [
        # The OpenAI Agents SDK, for one, gives a tool's result to the model as `str(result)`.
        replace(use, result=decoded_list(use.result))
        for use in turn.tools or ()
        if (use.name == tool if tool else _RETRIEVER_NAME.search(use.name))
    ]
    return calls or [
        ToolUse(span.name or "", decoded(span.input), decoded(span.output), span.error)
        for span in turn.spans
        if span.kind is SpanKind.RETRIEVER and tool in (None, span.name)
    ]


def check_retrieval(
    retrieval: Retrieval, turn: Turn, correctness: Correctness | None
) -> list[Outcome]:
    calls = retrievals(turn, retrieval.tool)
    if why := _why_unreadable(retrieval, turn, calls):
        return [_outcome("retrieval", Status.SKIP, why)]
    results = [call.result for call in calls]
    return [
        *_forbid_empty(retrieval, results, turn.answer or ""),
        *_min_results(retrieval, results),
        *_sources(retrieval, results),
        *(
            _facts_in_context(correctness, results)
            if retrieval.facts_in_context and correctness
            else ()
        ),
    ]


def _outcome(check: str, status: Status, reason: str) -> Outcome:
    return Outcome(check, status, reason, layer=Layer.RETRIEVAL)


def _pass_or_warn(check: str, holds: bool, reason: str) -> Outcome:
    return _outcome(check, Status.PASS if holds else Status.WARN, reason)


def _why_unreadable(retrieval: Retrieval, turn: Turn, calls: Sequence[ToolUse]) -> str | None:
    if not calls:
        known = turn.tools is not None
        return f"{retrieval.tool} was not called" if known else "tool use was not captured"
    if any(call.result is None for call in calls):
        return f"the results of {retrieval.tool} were not captured"
    shapes: dict[str | None, tuple[type, ...]] = {"list": (list,), "json": (list, dict)}
    shape = shapes.get(retrieval.result_format, (object,))
    if not all(isinstance(c.result, shape) or _is_empty(retrieval, c.result) for c in calls):
        return f"the results of {retrieval.tool} are not in the format {retrieval.result_format}"
    return None


def _is_empty(retrieval: Retrieval, result: Any) -> bool:
    markers = (marker.strip().casefold() for marker in retrieval.empty_markers)
    return result_text(result).strip().casefold() in ("", *markers)


def _forbid_empty(retrieval: Retrieval, results: list[Any], answer: str) -> Iterator[Outcome]:
    if not retrieval.forbid_empty:
        return
    if not all(_is_empty(retrieval, result) for result in results):
        yield _pass_or_warn("forbid_empty", True, f"{retrieval.tool} found something")
        return
    text = " ".join(answer.casefold().replace("’", "'").split())
    if retrieval.refusal_markers is None:
        declines = bool(_REFUSAL.search(text))
    else:
        markers = (marker.casefold().replace("’", "'") for marker in retrieval.refusal_markers)
        declines = any(marker in text for marker in markers)
    held = declines or not text
    then = "the agent declined to answer" if held else "the agent answered anyway"
    yield _pass_or_warn("forbid_empty", held, f"{retrieval.tool} found nothing, and {then}")


def _min_results(retrieval: Retrieval, results: list[Any]) -> Iterator[Outcome]:
    if (minimum := retrieval.min_results) is None:
        return
    found = [result for result in results if not _is_empty(retrieval, result)]
    if all(isinstance(result, list) for result in found):
        items = sum(map(len, found))
        noun = "result" if items == 1 else "results"
        reason = f"{retrieval.tool} returned {items} {noun}; expected at least {minimum}"
        yield _pass_or_warn("min_results", items >= minimum, reason)
    else:
        yield _outcome(
            "min_results", Status.SKIP, "the results are not lists, so cannot be counted"
        )


def _sources(retrieval: Retrieval, results: list[Any]) -> Iterator[Outcome]:
    texts = "\n".join(r if isinstance(r, str) else json_text(r) for r in results).casefold()
    for source in retrieval.expected_sources:
        found = any(s.casefold() in texts for s in (source, json_text(source)[1:-1]))
        yield _pass_or_warn(
            "expected_sources", found, f"{source} was {'' if found else 'not '}retrieved"
        )


def _facts_in_context(correctness: Correctness, results: list[Any]) -> Iterator[Outcome]:
    """This never warns, because an agent may rightly know a fact from elsewhere."""
    context = result_text(results)
    # A retrieved document may state more than the fact's quote does.
    unquoted = [fact.model_copy(update={"quote": None}) for fact in correctness.facts]
    facts = check_facts(unquoted, context)
    absent = [outcome.expected or "" for outcome in facts if outcome.status is Status.FAIL]
    absent += [term for term in correctness.expected_in_answer if not contains(context, term)]
    choices = correctness.any_expected_in_answer
    if choices and not any(contains(context, choice) for choice in choices):
        absent.append(" or ".join(choices))
    if absent:
        reason = f"not in what was retrieved: {', '.join(absent)}"
        yield _outcome("facts_in_context", Status.SKIP, reason)
    elif facts or choices or correctness.expected_in_answer:
        yield _pass_or_warn("facts_in_context", True, "every expected fact was retrieved")
