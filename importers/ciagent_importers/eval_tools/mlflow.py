"""MLflow: traces with their assessments, from `Trace.to_json()` or `search_traces()`."""

from collections.abc import Iterator
from typing import Any

from ciagent import CiagentError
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
from ciagent_importers.otel import flat

_REFERENCES = ("expected_response", "expected_answer", "ground_truth")


def _is_trace(record: Any) -> bool:
    info = record.get("info") if isinstance(record, dict) else None
    return (
        isinstance(info, dict) and "data" in record and bool(first(info, "trace_id", "request_id"))
    )


def _traces(record: dict[str, Any]) -> list[Any]:
    if "info" in record:
        return [record]
    if "assessments" in record and "trace" in record:  # a row of the DataFrame
        return [mapping(record["trace"])]
    return listed(record.get("traces"))


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return any(map(_is_trace, _traces(record)[:1]))


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    return translate_each(_traces(record), lambda trace: _trace(trace, origin), "an MLflow trace")


def _trace(trace: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    info, spans = trace["info"], listed(mapping(trace["data"]).get("spans"))
    if not spans:
        yield CiagentError(
            "the MLflow trace has no spans", hint="Export it with include_spans=True."
        )
    items = list(flat.translate({"spans": spans}, origin))
    yield from items
    own_id = str(first(info, "trace_id", "request_id")).removeprefix("tr-")
    trace_id = next((item.trace_id for item in items if isinstance(item, Span)), own_id)
    assessments = list(map(mapping, listed(info.get("assessments"))))
    expected = {
        _name(each): _expected_value(mapping(each["expectation"]))
        for each in assessments
        if each.get("expectation") and each.get("valid") is not False
    }
    yield Span(
        trace_id=trace_id,
        span_id="info",
        kind=SpanKind.TRACE,
        session_id=text(mapping(info.get("trace_metadata")).get("mlflow.trace.session")),
        reference=text(first(expected, *_REFERENCES)),
        attributes={"tags": info.get("tags"), "expectations": expected},
    )
    for assessment in assessments:
        if assessment.get("feedback") is not None:
            yield from _feedback(assessment, trace_id)


def _name(assessment: dict[str, Any]) -> str:
    return str(first(assessment, "assessment_name", "name"))


def _expected_value(expectation: dict[str, Any]) -> Any:
    return first(expectation, "value") or mapping(expectation.get("serialized_value")).get("value")


def _feedback(assessment: dict[str, Any], trace_id: str) -> Iterator[Score]:
    """A judge's verdict stays when a person overrides it, because the audit compares the two."""
    source, feedback = mapping(assessment.get("source")), mapping(assessment["feedback"])
    human = source.get("source_type") == "HUMAN"
    if human and assessment.get("valid") is False:
        return
    session_id = text(mapping(assessment.get("metadata")).get("mlflow.trace.session"))
    score = Score(
        trace_id=trace_id,
        span_id=None if session_id else text(assessment.get("span_id")),
        session_id=session_id,
        name=_name(assessment),
        human=human,
        rater=text(source.get("source_id")),
        reason=text(assessment.get("rationale")),
        score_id=text(assessment.get("assessment_id")),
        scored_us=fields.microseconds(first(assessment, "last_update_time", "create_time")),
        attributes=fields.without(assessment, "rationale"),
    )
    score.set_value(feedback.get("value"))
    if error := mapping(feedback.get("error")):
        score.verdict, score.reason = (
            Status.ERROR,
            text(first(error, "error_message", "error_code")),
        )
    yield score


importer = Importer(_recognises, _translate)
