"""DeepEval: the test runs that it saves in a results folder or in `.deepeval/`."""

from collections.abc import Iterator
from typing import Any

from ciagent.core.scale import names_a_fault
from ciagent.core.score import Attempt
from ciagent.importer import (
    Importer,
    Origin,
    Score,
    Span,
    SpanKind,
    Status,
    Translated,
    translate_each,
)
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text
from ciagent_importers.eval_tools.shared import case_name, keep_verdict, pass_or_fail

_CASE_LISTS = ("testCases", "conversationalTestCases")
_TEXT_FIELDS = ("input", "actualOutput", "retrievalContext", "turns", "metricsData", "trace")


def _test_run(record: dict[str, Any]) -> dict[str, Any]:
    return mapping(record.get("testRunData")) or record


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    run = _test_run(record)
    return "metricsScores" in run and any(isinstance(run.get(name), list) for name in _CASE_LISTS)


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    cases = [case for name in _CASE_LISTS for case in listed(_test_run(record).get(name))]
    return translate_each(cases, lambda case: _case(case, origin), "a DeepEval test case")


def _case(case: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    # DeepEval gives no ids. The duration tells apart two runs that gave the same answer.
    identity = [
        case.get(name)
        for name in ("name", "order", "runDuration", "input", "actualOutput", "turns")
    ]
    trace_id = f"deepeval:{fields.content_key(identity)[:16]}"
    span = Span(
        trace_id=trace_id,
        span_id="case",
        kind=SpanKind.TRACE,
        name=text(case.get("name")),
        question=text(case.get("input")),
        answer=text(case.get("actualOutput")),
        documents=first(case, "retrievalContext", "context"),
        reference=text(case.get("expectedOutput")),
        tags=fields.tags(case.get("tags")),
        dataset=origin.dataset,
        attributes=fields.without(case, *_TEXT_FIELDS),
    )
    if turns := listed(case.get("turns")):
        _set_last_turn(span, turns)
    yield span
    metrics = list(map(mapping, listed(case.get("metricsData"))))
    for metric in metrics:
        yield _judgment(metric, trace_id, origin)
    has_error = any(metric.get("error") for metric in metrics)
    has_failure = any(not (metric.get("error") or metric.get("success")) for metric in metrics)
    status = Status.ERROR if has_error and not has_failure else pass_or_fail(case.get("success"))
    yield Attempt(
        trace_id=trace_id,
        dataset=origin.dataset,
        case_id=case_name(span.question, span.question, span.history, span.reference),
        run=None,
        status=status if metrics else Status.SKIP,
    )


def _set_last_turn(span: Span, turns: list[Any]) -> None:
    """A conversation is stored as its last exchange, with the earlier turns as its history."""
    asked = max((at for at, turn in enumerate(turns) if turn["role"] == "user"), default=0)
    replies = [turn for turn in turns[asked:] if turn["role"] == "assistant"]
    span.question = text(turns[asked]["content"])
    span.answer = text(replies[-1]["content"]) if replies else None
    span.history = [
        {"role": turn["role"], "content": turn["content"]} for turn in turns[:asked]
    ] or None
    retrieved = [page for turn in turns for page in listed(turn.get("retrievalContext"))]
    span.documents = retrieved or span.documents


def _judgment(metric: dict[str, Any], trace_id: str, origin: Origin) -> Score:
    score = Score(
        trace_id=trace_id,
        name=str(metric["name"]),
        value=fields.number(metric.get("score")),
        reason=text(first(metric, "error", "reason")),
        attributes=fields.without(metric, "reason", "verboseLogs"),
    )
    threshold, passed = fields.number(metric.get("threshold")), metric.get("success")
    if metric.get("error") or score.value is None:
        score.verdict = Status.ERROR
        return score
    if threshold is None or passed is None:
        return score
    # The file does not give a metric's direction, but its verdicts show it.
    lower_is_better = (score.value < threshold) == passed
    if score.value == threshold:
        lower_is_better = names_a_fault(score.name)
    return keep_verdict(score, passed, origin, threshold, lower_is_better)


importer = Importer(_recognises, _translate)
