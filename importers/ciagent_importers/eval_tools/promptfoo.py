"""promptfoo: the JSON and JSON Lines files of `promptfoo eval -o` and `promptfoo export`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ciagent.core.outcome import Layer
from ciagent.core.score import Attempt, RecordedCheck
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

# The assertion types that ask a model, by the start of their names. The others are checks.
_JUDGED = (
    *("llm-rubric", "agent-rubric", "search-rubric", "model-graded", "g-eval", "factuality"),
    *("answer-relevance", "context-", "conversation-relevance", "trajectory:goal-success"),
    *("classifier", "moderation", "similar", "select-best", "guardrails", "promptfoo:redteam"),
)
_ABOUT_COST = ("cost", "latency", "perplexity")
_ABOUT_STEPS = ("trajectory:", "trace-", "tool-call", "skill-used", "finish-reason")
# Other fields of a result, and of an assertion, hold the settings of providers, with their keys.
_KEPT_FIELDS = ("vars", "score", "namedScores", "latencyMs", "promptIdx", "testIdx")
_PROVIDER_ERROR = 2  # promptfoo's ResultFailureReason.ERROR


def _is_result(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "promptIdx" in record
        and "testIdx" in record
        and "success" in record
    )


def _results(record: dict[str, Any]) -> list[Any]:
    inner = record.get("results")
    results = inner.get("results") if isinstance(inner, dict) else inner
    return results if isinstance(results, list) else []


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return _is_result(record) or (
        "results" in record and any(map(_is_result, _results(record)[:1]))
    )


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    started_us = fields.microseconds(mapping(record.get("results")).get("timestamp"))
    results = [record] if _is_result(record) else _results(record)
    return translate_each(
        results, lambda each: _result(each, origin, started_us), "a promptfoo result"
    )


def _result(result: dict[str, Any], origin: Origin, started_us: int | None) -> Iterator[Translated]:
    test, variables = mapping(result.get("testCase")), mapping(result.get("vars"))
    response, provider = mapping(result.get("response")), mapping(result.get("provider"))
    own_id = text(result.get("id")) or fields.content_key(result)
    trace_id = f"promptfoo:{int(result['testIdx']):05}:{own_id}"
    crashed = result.get("failureReason") == _PROVIDER_ERROR or bool(response.get("error"))
    question = text(first(variables, "query", "question"))
    span = Span(
        trace_id=trace_id,
        span_id="result",
        kind=SpanKind.TRACE,
        started_us=started_us,
        input=mapping(result.get("prompt")).get("raw"),
        question=question,
        answer=text(response.get("output")),
        documents=first(variables, "context"),
        error=(text(result.get("error")) or "error") if crashed else None,
        model=text(first(provider, "label", "id")),
        cost_usd=fields.number(result.get("cost")) or None,
        dataset=origin.dataset,
        cluster=fields.content_key(variables)[:12] if variables else None,
        attributes={name: result.get(name) for name in _KEPT_FIELDS}
        | {"test": test.get("metadata")},
    )
    usage = mapping(response.get("tokenUsage"))
    fields.set_tokens(span, usage.get("prompt"), usage.get("completion"))
    yield span
    yield from _assertions(mapping(result.get("gradingResult")), trace_id, origin)
    title = text(test.get("description")) or question or text(next(iter(variables.values()), None))
    yield Attempt(
        trace_id=trace_id,
        dataset=origin.dataset,
        case_id=case_name(title, variables, test.get("assert"), result["promptIdx"]),
        run=None,
        status=Status.ERROR if crashed else pass_or_fail(result["success"]),
    )


def _assertions(grading: dict[str, Any], trace_id: str, origin: Origin) -> Iterator[Translated]:
    """promptfoo lists the members of an `assert-set` again, right after the set itself."""
    seen: Counter[str] = Counter()
    members_left = 0
    for position, outcome in enumerate(map(mapping, listed(grading.get("componentResults")))):
        in_a_set, members_left = members_left > 0, max(members_left - 1, 0)
        assertion, kind = mapping(outcome.get("assertion")), _type_of(outcome)
        if kind == "assert-set":
            members = listed(outcome.get("componentResults"))
            members_left = len(members)
            if any(_is_judged(_type_of(mapping(member))) for member in members):
                continue
        if _is_judged(kind):
            name = text(assertion.get("metric")) or kind
            seen[name] += 1
            # Two rubrics on one answer are different questions, not repeats of one.
            criterion = f"assertion {seen[name]}" if seen[name] > 1 else None
            yield _judgment(
                outcome, Score(trace_id=trace_id, name=name, criterion=criterion), origin
            )
        elif not in_a_set and assertion.get("weight") != 0:
            yield RecordedCheck(
                trace_id=trace_id,
                position=position,
                check_name=kind,
                status=pass_or_fail(outcome["pass"]),
                reason=text(outcome.get("reason")) or "",
                expected=text(first(assertion, "value", "threshold")),
                layer=_layer(kind.removeprefix("not-")),
            )


def _type_of(outcome: dict[str, Any]) -> str:
    default = "assert-set" if "componentResults" in outcome else "assertion"
    return text(mapping(outcome.get("assertion")).get("type")) or default


def _is_judged(kind: str) -> bool:
    return kind == "pi" or kind.removeprefix("not-").startswith(_JUDGED)


def _layer(kind: str) -> Layer:
    if kind.startswith(_ABOUT_COST):
        return Layer.COST
    return Layer.PATH if kind.startswith(_ABOUT_STEPS) else Layer.CORRECTNESS


def _judgment(outcome: dict[str, Any], score: Score, origin: Origin) -> Score:
    assertion = mapping(outcome.get("assertion"))
    score.reason = text(outcome.get("reason"))
    score.attributes = fields.without(assertion, "provider", "config")
    if mapping(outcome.get("metadata")).get("graderError"):
        score.verdict = Status.ERROR
        return score
    score.value = fields.number(outcome.get("score"))
    return keep_verdict(score, outcome["pass"], origin, assertion.get("threshold"))


importer = Importer(_recognises, _translate)
