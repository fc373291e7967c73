"""LangSmith's feedback."""

from typing import Any

from ciagent import CiagentError
from ciagent.importer import Score
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, mapping, text


def is_feedback(record: dict[str, Any]) -> bool:
    return "key" in record and ("feedback_source" in record or "run_id" in record)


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
            "the feedback is about no run", hint="A project's feedback is not read."
        )
    given = first(record, "score")
    fields.set_opinion(
        score, int(given) if isinstance(given, bool) else given, first(record, "value")
    )
    return score
