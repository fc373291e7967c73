"""The verdict, the label and the attempt in a table's row."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ciagent import CiagentError
from ciagent.core.files.tables import column_key
from ciagent.core.outcome import parse_verdict
from ciagent.core.scale import (
    YES_OR_NO,
    OffScaleError,
    Scale,
    ScaleKind,
    category_name,
    names_a_fault,
    parse_score,
)
from ciagent.core.score import MAX_CATEGORY_CHARACTERS, Attempt
from ciagent.importer import Note, Score, Status, Translated, WholeFileError
from ciagent.ingest.plugin import fields
from ciagent_importers.table.row import RoleRow

_BINARY = Scale()
_ASSUMED_BINARY = Scale(pass_at=0.5, assumed=True)
_PAIRWISE = Scale(ScaleKind.PAIRWISE)
_BINARY_WORDS = "pass/fail, true/false, yes/no or 1/0"
_AMBIGUOUS_COMMA = re.compile(r"\s*[1-9]\d{0,2},\d{3}\s*")


def judgment(
    row: RoleRow, trace_id: str, attributes: dict[str, Any] | None
) -> Iterator[Translated]:
    score = _new_score(row, trace_id, _judge_name(row))
    score.reason, score.attributes = row.text("reason"), attributes
    if repeat := row.text("repeat"):
        score.repeat = fields.count(repeat)
        if score.repeat is None or score.repeat != fields.number(repeat):
            hint = "Number the judge's calls 1, 2, 3."
            yield CiagentError(f"the repeat {repeat[:40]!r} is not a whole number", hint=hint)
            return
    scale = score.scale = _judge_scale(row)
    if scale is not None and scale.kind is ScaleKind.PAIRWISE:
        swapped = row.given("swapped")
        if swapped is not None and _binary_verdict(swapped) is None:
            hint = "Write true if the judge saw answer_b first, and false otherwise."
            yield CiagentError(f"swapped is {str(swapped)[:40]!r}, not true or false", hint=hint)
            return
        score.swapped = _binary_verdict(swapped) is Status.PASS
    cell = _rating_cell(row, "verdict", scale)
    if cell is None:
        score.verdict = Status.ERROR
    elif scale is None or (scale.kind is ScaleKind.GRADED and scale.low is None):
        _read_undeclared(score, cell)
        depends_on_direction = score.value is not None or category_name(cell) in YES_OR_NO
        if scale is None and depends_on_direction and names_a_fault(score.name):
            score.scale = _ASSUMED_BINARY
            yield Note(
                f"{score.name!r} is assumed to pass when it is true, yes or 1. If those mean "
                "that the answer has this fault, import again with --pass-below 0.5."
            )
    else:
        try:
            _read_on_scale(score, cell, scale)
        except OffScaleError as error:
            # The judgment is kept as unreadable, because an audit must count it.
            score.verdict = Status.ERROR
            score.reason = f"{error.cause}. {score.reason or ''}".strip()
            yield CiagentError(f"the verdict {error.cause}", hint=error.hint)
    yield score


def label(row: RoleRow, trace_id: str) -> Iterator[Translated]:
    scale = _label_scale(row)
    cell = _rating_cell(row, "label", scale)
    if cell is None:
        return
    score = _new_score(row, trace_id, "label")
    score.human, score.rater = True, row.text("rater")
    if "verdict" not in row.columns:
        score.reason = row.text("reason")
        score.attributes = row.other_cells() if score.rater else None
    number = _number(cell)
    is_word = number is None and parse_verdict(cell)
    if scale is None or (scale.kind is ScaleKind.GRADED and is_word):
        if number not in (None, 0, 1):
            raise WholeFileError(
                f"the label {cell!r} is a grade, so a label of 1 may not mean pass",
                hint="Name the range of the grades, such as --scale 1-5, or correct the label.",
            )
        scale = _BINARY
    try:
        _read_on_scale(score, cell, scale)
    except OffScaleError as error:
        yield CiagentError(f"the label {error.cause}", hint=error.hint)
        return
    if scale.kind is ScaleKind.BINARY:
        score.value = score.scale = None
    yield score


def sheet_label(row: RoleRow, sheet_id: str) -> Iterator[Translated]:
    """The label in a row of a sheet. The store finds the answer that was drawn under that id."""
    for found in label(row, sheet_id):
        if isinstance(found, Score):
            found.trace_id, found.call_id = None, sheet_id
            found.reason = found.reason or fields.text(row.record["notes"])
        yield found


def attempt(row: RoleRow, trace_id: str) -> Translated:
    if "case" not in row.columns:
        hint = "Name it with --column case=NAME, or read `passed` with --column verdict=NAME."
        raise WholeFileError("the table says what passed, but has no `case` column", hint=hint)
    case, cell = row.text("case"), row.given("passed")
    status = Status.ERROR if cell is None else _binary_verdict(cell)
    if case is None:
        return CiagentError("the attempt has no case", hint="Fill in the `case` column.")
    if status is None:
        hint = "Correct the value, or clear it if the attempt has no result."
        return CiagentError(f"passed is {str(cell)[:40]!r}, not {_BINARY_WORDS}", hint=hint)
    run = row.text("run") or "1"
    return Attempt(
        trace_id=trace_id, dataset=row.origin.dataset, case_id=case, run=run, status=status
    )


def _new_score(row: RoleRow, trace_id: str, name: str) -> Score:
    return Score(
        trace_id=trace_id,
        name=name,
        span_id=row.text("span_id"),
        session_id=row.text("session_id") if rates_a_session(row) else None,
        criterion=row.text("criterion"),
    )


def rates_a_session(row: RoleRow) -> bool:
    return "session_id" in row.columns and not row.has_any("id", "trace_id", "case", "answer")


def _judge_name(row: RoleRow) -> str:
    column = row.column_name("verdict")
    return row.text("judge") or ("verdict" if column_key(column) == "verdict" else column)


def _judge_scale(row: RoleRow) -> Scale | None:
    scale = None
    if row.origin.options.describes_scores:
        names = row.text("criterion"), _judge_name(row), row.column_name("verdict"), "verdict"
        scale = row.origin.options.scale_for(*names)
    return _PAIRWISE if scale is None and "answer_a" in row.columns else scale


def _label_scale(row: RoleRow) -> Scale | None:
    """Labels share the judge's scale, unless an option names them."""
    options, own_names = row.origin.options, ("label", row.column_name("label"))
    if options.describes_scores and options.mentions(*own_names):
        return options.scale_for(*own_names, row.text("criterion"), _judge_name(row))
    scale = _judge_scale(row)
    # A cut-off alone describes the judge's scores, and says nothing about the labels.
    return (
        None
        if scale is not None and scale.kind is ScaleKind.GRADED and scale.low is None
        else scale
    )


def _rating_cell(row: RoleRow, role: str, scale: Scale | None) -> Any:
    # "None" is a common category, as in none, minor and major.
    has_categories = scale is not None and scale.kind is ScaleKind.CATEGORIES
    if has_categories and (row.text(role) or "").casefold() == "none":
        return "none"
    return row.given(role)


def _read_on_scale(score: Score, cell: Any, scale: Scale) -> None:
    score.scale = scale
    number = _number(cell) if scale.kind is ScaleKind.GRADED else None
    if number is not None and not scale.contains(number):
        score.value = number  # the merge reports it, once it has seen the whole column
    else:
        score.verdict, score.value, score.category = scale.read(cell)


def _read_undeclared(score: Score, cell: Any) -> None:
    """Reads a verdict for which the user gave no scale, or only a cut-off."""
    number, cutoff = _number(cell), score.scale
    if number is not None and cutoff is not None:
        score.value, score.verdict = number, cutoff.verdict(number)
    elif number not in (None, 0, 1):
        raise WholeFileError(
            f"the verdict {cell!r} is a score",
            hint="Name its range, such as --scale 1-5, or say which scores pass with --pass-at.",
        )
    elif verdict := _binary_verdict(cell):
        score.value, score.verdict, score.scale = number, verdict, None
        if cutoff is not None and cutoff.lower_is_better and category_name(cell) in YES_OR_NO:
            score.scale = replace(cutoff, kind=ScaleKind.BINARY)
            score.verdict = cutoff.verdict(category=category_name(cell))
    else:
        score.verdict = Status.ERROR
        score.reason = (
            f"{fields.text(cell)!r} is neither pass nor fail. {score.reason or ''}".strip()
        )
        if len(category := category_name(cell)) <= MAX_CATEGORY_CHARACTERS:
            score.category = category


def _number(cell: Any) -> float | None:
    if isinstance(cell, str) and _AMBIGUOUS_COMMA.fullmatch(cell):
        raise WholeFileError(
            f"the score {cell!r} may have a decimal comma or a thousands separator",
            hint="Save the scores with a decimal point.",
        )
    return parse_score(cell)


def _binary_verdict(cell: Any) -> Status | None:
    number = parse_score(cell)
    return parse_verdict(cell if number is None else number)
