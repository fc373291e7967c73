"""Flat tables of answers, verdicts, labels and attempts, from any eval tool."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from ciagent import CiagentError
from ciagent.core.errors import did_you_mean
from ciagent.core.files.tables import column_key
from ciagent.core.messages import result_text
from ciagent.core.outcome import parse_verdict
from ciagent.core.score import Attempt
from ciagent.importer import (
    Importer,
    Note,
    Origin,
    Score,
    Span,
    SpanKind,
    Status,
    Translated,
    WholeFileError,
)
from ciagent.ingest.plugin import fields
from ciagent.ingest.plugin.importer import SHAPE_ERRORS
from ciagent.ingest.plugin.roles import ROLES

_Columns = dict[str, tuple[str, ...]]

# A table needs one of these; the others only describe them.
_SUBSTANCE = ("question", "answer", "verdict", "label", "passed")
_RESULTS = ("verdict", "label", "passed")
_PER_OPINION = ("judge", "repeat", "rater")
_NOT_GIVEN = {"", "null", "none", "nan", "n/a", "#n/a", "na", "-", "–", "—"}
_SERIAL_OF_1970 = 25_569
_EARLIEST_EPOCH_S = 10**8
_UNREAD_TIMES = (
    "Some timestamps are unreadable or ambiguous, as 01/02/2026 is, so their answers have no "
    "time. Write them as 2026-02-01."
)
_WORDS = "pass/fail, true/false, yes/no or 1/0"


@lru_cache(maxsize=64)
def _columns(keys: tuple[str, ...], mapped: tuple[tuple[str, str], ...]) -> _Columns:
    """The columns in each role. One that the user mapped no longer plays the role it is named."""
    by_key = {column_key(key): key for key in reversed(keys)}

    def find(name: str) -> str | None:
        return name if name in keys else by_key.get(column_key(name))

    columns: _Columns = {}
    for role, given in mapped:
        names = [given] if find(given) else given.split("+")
        for name in names:
            if not find(name):
                hint = did_you_mean(name, keys) or f"The columns are: {', '.join(keys[:30])}."
                raise WholeFileError(f"there is no column {name!r} for --column {role}", hint=hint)
        columns[role] = tuple(filter(None, map(find, names)))
    taken = {names[0] for names in columns.values() if len(names) == 1}
    named = {role: (by_key[role],) for role in ROLES if role in by_key}
    columns = {role: names for role, names in named.items() if names[0] not in taken} | columns
    if "trace_id" in dict(mapped):
        columns.pop("id", None)
    return columns


def _recognises(record: dict[str, Any], origin: Origin) -> bool:
    return bool(origin.options.columns) or not _columns(origin.keys, ()).keys().isdisjoint(
        _SUBSTANCE
    )


class _Row:
    def __init__(self, record: dict[str, Any], origin: Origin) -> None:
        self.record = record
        self.origin = origin
        self.columns = _columns(origin.keys, tuple(origin.options.columns.items()))

    def value(self, role: str) -> Any:
        names = self.columns.get(role)
        if not names:
            return None
        if len(names) == 1:
            return self.record.get(names[0])
        joiner = "\n\n" if role in ("question", "answer", "context", "reference") else "+"
        parts = [_cell_text(self.record.get(name)) or "" for name in names]
        return joiner.join(parts) if any(parts) else None

    def text(self, role: str) -> str | None:
        return _cell_text(self.value(role))

    def opinion(self, role: str) -> Any:
        """None for a cell that holds none."""
        value = self.value(role)
        return None if str(value).strip().casefold() in _NOT_GIVEN else value

    def others(self) -> dict[str, Any]:
        """The cells that play no role."""
        used = {name for names in self.columns.values() for name in names}
        return {name: cell for name, cell in self.record.items() if name not in used}


def _cell_text(value: Any) -> str | None:
    if isinstance(value, str):
        spelled = value.strip()
        return spelled.lower() if spelled in ("TRUE", "FALSE") else spelled or None
    return fields.text(value)


def _translate(record: dict[str, Any], origin: Origin) -> Iterator[Translated]:
    row = _Row(record, origin)
    if all(row.text(role) is None for role in ("id", "trace_id", "case", *_SUBSTANCE)):
        if row.columns.keys().isdisjoint(_SUBSTANCE):
            hint = f"Name one of {', '.join(_SUBSTANCE)} with --column."
            raise WholeFileError("no column holds answers, verdicts or labels", hint=hint)
        raise CiagentError("the row has no id, question, answer, verdict or label")
    about_a_trace = "id" not in row.columns and row.text("trace_id")
    trace_id = about_a_trace or f"{origin.dataset}:{_identity(row)}"
    # With a row for each opinion, the other cells describe the opinion and not the answer.
    per_opinion = not row.columns.keys().isdisjoint(_PER_OPINION)
    if not about_a_trace or any(map(row.text, ("question", "answer", "reference", "cluster"))):
        span = _answer(row, trace_id)
        span.attributes = None if per_opinion else record
        span.dataset = None if about_a_trace else origin.dataset
        if span.started_us is None and row.opinion("timestamp") is not None:
            yield Note(_UNREAD_TIMES)
        yield span
    if row.columns.keys().isdisjoint(_RESULTS):
        yield from _unread_opinions(row)
    if "verdict" in row.columns:
        yield _judgment(row, trace_id, row.others() if per_opinion else None)
    if row.opinion("label") is not None:
        yield _label(row, trace_id)
    if "passed" in row.columns:
        yield _attempt(row, trace_id)


def _unread_opinions(row: _Row) -> Iterator[Note]:
    # The first row only, so that there is one note and not one for each pattern of blanks.
    if row.origin.number == 1 and (others := row.others()):
        likely = [
            name
            for name, cell in others.items()
            if isinstance(cell, str | bool) and parse_verdict(cell)
        ]
        names = likely or list(others)
        listed = ", ".join(name[:40] for name in names[:8]) + (", …" if len(names) > 8 else "")
        yield Note(
            f"{row.origin.file} gave no verdict or label. If one of its columns holds them "
            f"({listed}), import it again with --column verdict=NAME or --column label=NAME."
        )


def _identity(row: _Row) -> str:
    case, run = row.text("case"), row.text("run")
    if case and run:
        return f"{case}:{run}"
    if given := row.text("id"):
        return given
    texts = row.text("question"), row.text("answer")
    if any(texts):
        return fields.content_key(texts)[:16]
    return case or f"row-{row.origin.number}"


def _answer(row: _Row, trace_id: str) -> Span:
    context, tags = row.value("context"), row.value("tags")
    if isinstance(tags, str) and not fields.listed(tags):
        tags = [tag.strip() for tag in re.split("[,;]", tags)]
    references = fields.listed(row.value("reference"))
    return Span(
        trace_id=trace_id,
        span_id="row",
        kind=SpanKind.TRACE,
        started_us=_time(row.value("timestamp")),
        question=row.text("question"),
        answer=row.text("answer"),
        context=None if context is None else result_text(context),
        reference=fields.text(references[0]) if references else row.text("reference"),
        cluster=row.text("cluster"),
        model=row.text("model"),
        tags=fields.tags(tags),
    )


def _time(cell: Any) -> int | None:
    """None unless the cell can mean one time only."""
    serial = None if isinstance(cell, bool) else fields.number(cell)
    if serial is not None and serial < _EARLIEST_EPOCH_S:  # a spreadsheet's count of days
        in_range = _SERIAL_OF_1970 < serial < 3 * _SERIAL_OF_1970
        return round((serial - _SERIAL_OF_1970) * 86_400) * 10**6 if in_range else None
    with suppress(CiagentError, *SHAPE_ERRORS):
        return fields.microseconds(cell)
    from dateutil.parser import parse

    spelled = str(cell)[:60]
    # Under two sets of assumptions, so that whatever the cell leaves open shows.
    swappable = not re.match(r"\s*\d{4}", spelled)
    readings = ((False, datetime(2000, 1, 1)), (swappable, datetime(2004, 3, 2)))
    with suppress(*SHAPE_ERRORS), warnings.catch_warnings(action="ignore"):
        one, other = (parse(spelled, dayfirst=first, default=rest) for first, rest in readings)
        if re.match(r"\s*\d\d?\.\d", spelled):  # dots put the day first
            return fields.microseconds(other)
        return fields.microseconds(one) if one == other else None
    return None


def _judgment(row: _Row, trace_id: str, attributes: dict[str, Any] | None) -> Translated:
    column = "+".join(row.columns["verdict"])
    name = row.text("judge") or ("verdict" if column_key(column) == "verdict" else column)
    score = Score(trace_id=trace_id, name=name, reason=row.text("reason"), attributes=attributes)
    if repeat := row.text("repeat"):
        score.repeat = fields.count(repeat)
        if score.repeat is None or score.repeat != fields.number(repeat):
            return CiagentError(f"the repeat {repeat[:40]!r} is not a whole number")
    given = row.opinion("verdict")
    cutoff = row.origin.options.cutoff_for(name)
    value = _score(given)
    if value is not None and cutoff:
        score.value, score.verdict = value, cutoff.verdict(value)
    elif value in (0, 1):
        score.value, score.verdict = value, Status.PASS if value else Status.FAIL
    elif value is not None:
        raise WholeFileError(
            f"the verdict {given!r} is a score", hint="Say which scores pass with --pass-at NUMBER."
        )
    else:
        fields.set_opinion(score, given)
    return score


def _score(cell: Any) -> float | None:
    if not isinstance(cell, str):
        return None if isinstance(cell, bool) else fields.number(cell)
    spelled = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", spelled):
        raise WholeFileError(
            f"the score {cell!r} may have a decimal comma or a thousands separator",
            hint="Save the scores with a decimal point.",
        )
    value = fields.number(spelled.removesuffix("%").replace(",", "."))
    return value / 100 if value is not None and spelled.endswith("%") else value


def _status(cell: Any) -> Status | None:
    value = _score(cell)
    return parse_verdict(cell if value is None else value)


def _label(row: _Row, trace_id: str) -> Translated:
    given = row.opinion("label")
    if verdict := _status(given):
        rater = row.text("rater")
        attributes = row.others() if rater and "verdict" not in row.columns else None
        return Score(
            trace_id=trace_id,
            name="label",
            human=True,
            rater=rater,
            verdict=verdict,
            attributes=attributes,
        )
    return CiagentError(f"the label {str(given)[:40]!r} is not {_WORDS}", hint="Mend or clear it.")


def _attempt(row: _Row, trace_id: str) -> Translated:
    if "case" not in row.columns:
        hint = "Name it with --column case=NAME, or read `passed` with --column verdict=NAME."
        raise WholeFileError("the table says what passed, but has no `case` column", hint=hint)
    case, given = row.text("case"), row.opinion("passed")
    status = Status.ERROR if given is None else _status(given)
    if case is None:
        return CiagentError("the attempt has no case")
    if status is None:
        return CiagentError(f"passed is {str(given)[:40]!r}, not {_WORDS}")
    return Attempt(
        trace_id=trace_id,
        dataset=row.origin.dataset,
        case_id=case,
        run=row.text("run") or "1",
        status=status,
    )


importer = Importer(_recognises, _translate, last_resort=True)
