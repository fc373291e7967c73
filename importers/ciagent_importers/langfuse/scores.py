"""Langfuse's scores."""

from collections.abc import Iterator
from typing import Any

from ciagent import CiagentError
from ciagent.core.outcome import parse_verdict
from ciagent.importer import Score
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text
from ciagent_importers.langfuse.rows import LIST_FIELDS


def score(row: dict[str, Any]) -> Score | CiagentError:
    subject = mapping(row.get("subject"))
    kind = str(subject.get("kind")).lower()
    trace_id = subject.get("id") if kind == "trace" else first(subject, "traceId", "trace_id")
    span_id = subject.get("id") if kind == "observation" else row.get("observationId")
    found = Score(
        trace_id=text(trace_id or row.get("traceId")),
        span_id=text(span_id),
        name=text(row["name"]) or "score",
        human=str(row.get("source")).upper() == "ANNOTATION",
        rater=text(row.get("authorUserId")),
        reason=text(row.get("comment")),
        score_id=text(row.get("id")),
        scored_us=fields.microseconds(row.get("timestamp")),
        attributes=fields.without(row, "comment"),
    )
    if not (found.trace_id or found.span_id):
        return CiagentError(
            "the score is about no trace or observation",
            hint="Scores of sessions and experiments are not read; from the API, "
            "ask for fields=subject.",
        )
    data_type, value = str(row.get("dataType")).upper(), row.get("value")
    if data_type == "BOOLEAN":
        # True is 1, and is held against the cut-off: for "is_toxic" it is no pass.
        fields.set_opinion(found, _as_number(value if value is not None else row["stringValue"]))
    elif data_type in ("CATEGORICAL", "TEXT", "CORRECTION"):
        fields.set_opinion(found, first(row, "stringValue", "value"))
    else:
        fields.set_opinion(found, _as_number(value))
    return found


def _as_number(value: Any) -> Any:
    return {"true": 1, "false": 0}.get(str(value).lower(), value)


def column_scores(row: dict[str, Any], trace_id: str, span_id: str | None) -> Iterator[Score]:
    """The UI's exports give each score name a column that holds a list of values."""
    for name, cell in row.items():
        if not ("[" in cell if type(cell) is str else type(cell) is list) or name in LIST_FIELDS:
            continue
        for repeat, value in enumerate(listed(cell), 1):
            # A list of other words is some field that we do not know, such as labels or ids.
            if isinstance(value, int | float) or parse_verdict(value):
                found = Score(trace_id=trace_id, span_id=span_id, name=name, repeat=repeat)
                fields.set_opinion(found, _as_number(value))
                yield found
