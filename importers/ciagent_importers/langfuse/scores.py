"""Langfuse's scores."""

import re
from collections.abc import Iterator
from typing import Any

from ciagent import CiagentError
from ciagent.core.scale import names_a_fault
from ciagent.importer import Score, Span, SpanKind
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.fields import first, listed, mapping, text
from ciagent_importers.langfuse.rows import LIST_FIELDS

_BOOLEANS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
# Columns such as `promptLabels` hold lists of text too. They are kept as attributes.
_LIST_OF_NAMES = re.compile(r"(Labels|Ids|Tags|Names|_labels|_ids|_tags|_names)$")


def score(row: dict[str, Any]) -> Score | Span | CiagentError:
    """A judgment or a label. A corrected output is a reference answer, and comes as a span."""
    subject = mapping(row.get("subject"))
    target = {str(subject.get("kind")).lower(): subject.get("id")}
    trace_id = text(
        target.get("trace") or first(subject, "traceId", "trace_id") or row.get("traceId")
    )
    span_id = text(target.get("observation") or row.get("observationId"))
    session_id = (
        None if trace_id or span_id else text(target.get("session") or row.get("sessionId"))
    )
    if not (trace_id or span_id or session_id):
        return CiagentError(
            "the score is about no trace, observation or session",
            hint="Scores of experiments are not read. From the API, ask for fields=subject.",
        )
    data_type, value = str(row.get("dataType")).upper(), row.get("value")
    if data_type == "CORRECTION":
        return _reference(row, trace_id, span_id)
    name, human = text(row["name"]) or "score", str(row.get("source")).upper() == "ANNOTATION"
    # Editing an annotation changes `updatedAt` and keeps `timestamp`.
    time = first(row, "updatedAt", "timestamp") if human else row.get("timestamp")
    found = Score(
        trace_id=trace_id,
        span_id=span_id,
        session_id=session_id,
        name=name,
        human=human,
        rater=text(row.get("authorUserId")),
        lower_is_better=_lower_is_better(name),
        reason=text(row.get("comment")),
        score_id=text(row.get("id")),
        scored_us=fields.microseconds(time),
        attributes=fields.without(row, "comment"),
    )
    if data_type == "BOOLEAN":
        truth = str(first(row, "value", "stringValue")).lower()
        found.set_value(_BOOLEANS.get(truth))
    elif data_type in ("CATEGORICAL", "TEXT"):
        # Beside a category, a numeric `value` is only a filler or the category's code.
        is_word = isinstance(value, str) and ("subject" in row or fields.number(value) is None)
        found.set_value(None, first(row, "stringValue") or (value if is_word else None))
    else:
        found.set_value(value)
    return found


def _lower_is_better(name: str) -> bool | None:
    """Langfuse's evaluators, such as Hallucination and Toxicity, score the size of a fault."""
    return True if names_a_fault(name) else None


def _reference(
    row: dict[str, Any], trace_id: str | None, span_id: str | None
) -> Span | CiagentError:
    corrected = first(row, "longStringValue", "stringValue", "value")
    if not trace_id or not isinstance(corrected, str | dict | list):
        return CiagentError(
            "the correction has no text or no trace", hint="Export the score with all its fields."
        )
    kind = None if span_id else SpanKind.TRACE
    return Span(
        trace_id=trace_id, span_id=span_id or "correction", kind=kind, reference=text(corrected)
    )


def column_scores(row: dict[str, Any], trace_id: str, span_id: str | None) -> Iterator[Score]:
    """The UI's exports give each score name a column that holds a list of values."""
    for name, cell in row.items():
        if not ("[" in cell if type(cell) is str else type(cell) is list) or name in LIST_FIELDS:
            continue
        for repeat, value in enumerate(listed(cell), 1):
            is_category = isinstance(value, str) and not _LIST_OF_NAMES.search(name)
            if is_category or isinstance(value, int | float):
                found = Score(trace_id=trace_id, span_id=span_id, name=name, repeat=repeat)
                found.lower_is_better = _lower_is_better(name)
                found.set_value(value)
                yield found
