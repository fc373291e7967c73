"""Flat tables of answers, verdicts, labels and attempts, from any eval tool."""

import re
from collections.abc import Iterator
from typing import Any

from ciagent import CiagentError
from ciagent.core.messages import result_text
from ciagent.core.outcome import parse_verdict
from ciagent.core.score import AnswerPair
from ciagent.importer import Importer, Note, Origin, Span, SpanKind, Translated, WholeFileError
from ciagent.ingest.plugin import fields
from ciagent_importers.table import scores
from ciagent_importers.table.row import RoleRow, columns_of
from ciagent_importers.table.times import read_time

_RESULT_ROLES = ("verdict", "label", "passed")
# A table needs one of these roles. The other roles only describe them.
_MAIN_ROLES = ("question", "answer", "answer_a", *_RESULT_ROLES)
_ID_ROLES = ("id", "trace_id", "session_id", "case")
_TRACE_DETAILS = ("context", "history", "reference", "cluster", "release")
_MAX_COLUMNS_LISTED = 8
_SHEET_ID = re.compile(r"answer-[0-9a-f]{12}")
_UNREAD_TIMES = (
    "Some timestamps are unreadable or ambiguous, as 01/02/2026 is, so their answers have no "
    "time. Write them as 2026-02-01."
)


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    if origin.options.columns:
        return True
    roles = columns_of(origin).keys()
    return not roles.isdisjoint(_MAIN_ROLES) or _describes_traces(set(roles))


def _describes_traces(roles: set[str]) -> bool:
    return "trace_id" in roles and "id" not in roles and not roles.isdisjoint(_TRACE_DETAILS[:3])


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    row = RoleRow(record, origin)
    if all(row.text(role) is None for role in (*_ID_ROLES, *_MAIN_ROLES)):
        if not row.has_any(*_MAIN_ROLES, "trace_id"):
            hint = f"Name one of {', '.join(_MAIN_ROLES)} with --column."
            raise WholeFileError("no column holds answers, verdicts or labels", hint=hint)
        raise CiagentError(
            "the row has no id, question, answer, verdict or label", hint="Fill it in or remove it."
        )
    if sheet_id := _sheet_id(row):
        yield from scores.sheet_label(row, sheet_id)
        return
    # If there is a row for each verdict or label, the other cells describe that and not the answer.
    row_per_score = row.has_any("judge", "repeat", "rater", "criterion", "swapped")
    stored_id = None if "id" in row.columns else row.text("trace_id")
    trace_id = stored_id or f"{origin.dataset}:{_identity(row)}"
    if scores.rates_a_session(row):
        if row.text("session_id") is None:
            raise CiagentError("the row has no session_id", hint="Fill it in or remove the row.")
    elif not stored_id or any(map(row.text, ("question", "answer", *_TRACE_DETAILS))):
        span = _answer_span(row, trace_id)
        span.attributes = None if row_per_score else record
        span.dataset = None if stored_id else origin.dataset
        if span.started_us is None and row.given("timestamp") is not None:
            yield Note(_UNREAD_TIMES, dropped=True)
        yield span
    if any(texts := (row.text("answer_a"), row.text("answer_b"))):
        yield AnswerPair(trace_id=trace_id, answer_a=texts[0], answer_b=texts[1])
    if not stored_id and not row.has_any(*_RESULT_ROLES):
        yield from _point_out_unread_columns(row)
    if "verdict" in row.columns:
        yield from scores.judgment(row, trace_id, row.other_cells() if row_per_score else None)
    if "label" in row.columns:
        yield from scores.label(row, trace_id)
    if "passed" in row.columns:
        yield scores.attempt(row, trace_id)


def _sheet_id(row: RoleRow) -> str | None:
    """The row's id, if `judge-audit --to-label` wrote it. Its answer is in the store already."""
    if "label" not in row.columns or "verdict" in row.columns or "notes" not in row.record:
        return None
    given = row.text("id")
    return given if given and _SHEET_ID.fullmatch(given) else None


def _point_out_unread_columns(row: RoleRow) -> Iterator[Note]:
    # Only the first row is looked at, so that a file gives one note.
    if row.origin.number == 1 and (others := row.other_cells()):
        likely = [
            name
            for name, cell in others.items()
            if isinstance(cell, str | bool) and parse_verdict(cell)
        ]
        names = likely or list(others)
        listed = ", ".join(name[:40] for name in names[:_MAX_COLUMNS_LISTED])
        more = ", …" if len(names) > _MAX_COLUMNS_LISTED else ""
        yield Note(
            f"{row.origin.file} gave no verdict or label. If one of its columns holds them "
            f"({listed}{more}), import it again with --column verdict=NAME or --column label=NAME."
        )


def _identity(row: RoleRow) -> str:
    case, run = row.text("case"), row.text("run")
    if case and run:
        return f"{case}:{run}"
    if given := row.text("id"):
        return given
    answers = ("answer_a", "answer_b") if "answer_a" in row.columns else ("answer",)
    texts = tuple(map(row.text, ("question", *answers)))
    if any(texts):
        return fields.content_key(texts)[:16]
    return case or f"row-{row.origin.number}"


def _answer_span(row: RoleRow, trace_id: str) -> Span:
    context, tags = row.given("context"), row.value("tags")
    if isinstance(tags, str) and not fields.listed(tags):
        tags = [tag.strip() for tag in re.split("[,;]", tags)]
    references = fields.listed(row.value("reference"))
    return Span(
        trace_id=trace_id,
        span_id="row",
        kind=SpanKind.TRACE,
        started_us=read_time(row.value("timestamp")) if "timestamp" in row.columns else None,
        session_id=row.text("session_id"),
        question=row.text("question"),
        answer=row.text("answer"),
        context=None if context is None else result_text(context),
        documents=fields.listed(context) or None,
        history=row.given("history"),
        reference=fields.text(references[0]) if references else row.text("reference"),
        cluster=row.text("cluster"),
        model=row.text("model"),
        release=row.text("release"),
        tags=fields.tags(tags),
    )


importer = Importer(_recognises, _translate, last_resort=True)
