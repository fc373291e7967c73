"""LangSmith's feedback."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ciagent import CiagentError
from ciagent.core.outcome import parse_verdict
from ciagent.importer import Score, Span, Translated
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, text


def is_feedback(record: dict[str, Any]) -> bool:
    return "key" in record and ("feedback_source" in record or "run_id" in record)


def feedback_records(record: dict[str, Any]) -> Iterator[Translated]:
    """The feedback's score, and its correction if it has one."""
    score = feedback_score(record)
    if isinstance(score, CiagentError):
        yield score
        return
    correction = first(record, "correction")
    if correction not in (None, {}):
        yield _correction(score, correction)
        if first(record, "score", "value") is None:
            return
    yield score


def feedback_score(record: dict[str, Any]) -> Score | CiagentError:
    source = mapping(record.get("feedback_source"))
    score = Score(
        trace_id=text(record.get("trace_id")),
        span_id=text(record.get("run_id")),
        name=text(record["key"]) or "feedback",
        # "app" is LangSmith's own interface; "api", "model" and "auto_eval" are programs.
        human=str(source.get("type")).lower() == "app",
        rater=text(first(source, "user_name", "user_id")),
        reason=text(record.get("comment")),
        score_id=text(record.get("id")),
        scored_us=fields.microseconds(first(record, "modified_at", "created_at")),
        attributes=fields.without(record, "comment"),
    )
    if not (score.trace_id or score.span_id):
        return CiagentError(
            "the feedback is about no run", hint="Feedback on a whole project is not read."
        )
    score.set_value(first(record, "score"), first(record, "value"))
    return score


def _correction(score: Score, correction: Any) -> Score | Span:
    """A corrected score is a person's label. Any other correction is the run's right output."""
    given = mapping(correction)
    if not given and (fields.number(correction) is not None or parse_verdict(correction)):
        given = {"score": correction}
    if first(given, "score", "value") is None:
        run_id = str(score.span_id or score.trace_id)
        outputs = mapping(given.get("outputs")) or given
        reference = text(next(iter(outputs.values())) if len(outputs) == 1 else correction)
        return Span(
            trace_id=score.trace_id or run_id,
            span_id=run_id,
            reference=reference,
        )
    label = replace(
        score, human=True, verdict=None, category=None, attributes={"correction": given}
    )
    label.reason = text(first(given, "explanation", "comment"))
    if not score.human:
        label.rater = None  # the source does not say who corrected it
    label.set_value(first(given, "score"), first(given, "value"))
    return label
