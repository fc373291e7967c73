"""Finding the answer that each label in a file is about."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from ciagent.audit.answers import Answer
from ciagent.audit.label_files import LabelRow, read_labels, sheet_id
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import parse_verdict
from ciagent.core.scale import OffScaleError, Rating, Scale, ScaleKind, parse_score

_MAX_SHOWN = 5
_MAX_COMPARED = 5000
_NO_MATCH = "matches no answer"
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")
_LabelOf = tuple[str, str | None, str | None]
"""An answer's id, a criterion and a rater."""


@dataclass(frozen=True)
class UnmatchedLabel:
    file: str
    line: int | None
    key: str
    cause: str
    nearest: str | None


@dataclass
class LabelFiles:
    matched: int = 0
    blank: int = 0
    unmatched: int = 0
    first_unmatched: list[UnmatchedLabel] = field(default_factory=list)


@dataclass
class MatchedLabels:
    scale: Scale = field(default_factory=Scale)
    labels: dict[_LabelOf, Rating] = field(default_factory=dict)
    from_sheets: set[str] = field(default_factory=set)
    """The ids of the answers that were labelled on a sheet from `--to-label`."""
    summary: LabelFiles = field(default_factory=LabelFiles)


def match_labels(
    paths: Sequence[Path],
    answers: Sequence[Answer],
    judge_scale: Scale | None = None,
    criteria: Collection[str | None] = (None,),
) -> MatchedLabels:
    """Read the files' labels for the `criteria` that are audited, and find their answers.

    The labels are pass/fail, or else on the judge's scale. A rater's label in a later file
    replaces their label in an earlier one.
    """
    files = [_with_criteria(read_labels(path), criteria) for path in paths]
    cells = [row.label for rows in files for row in rows if row.label is not None]
    matched, index = MatchedLabels(_scale_of(cells, judge_scale or Scale())), _Index(answers)
    for rows in files:
        _match_file(rows, index, matched)
    return matched


def _with_criteria(rows: list[LabelRow], criteria: Collection[str | None]) -> list[LabelRow]:
    """The rows about the audited criteria. If only one is audited, a row need not name it."""
    named = {row.criterion for row in rows}
    if len(criteria) == 1 and (named == {None} or (None in criteria and len(named) == 1)):
        return [replace(row, criterion=next(iter(criteria))) for row in rows]
    if kept := [row for row in rows if row.criterion in criteria]:
        return kept
    raise CiagentError(
        "it is not clear which criterion these labels rate",
        file=rows[0].file,
        hint="Choose one with --criterion, or name each label's in a column `criterion`.",
    )


def _scale_of(cells: list[object], judge: Scale) -> Scale:
    """Read the column as a whole: a 1 among 4s and 5s is a grade, not a pass."""
    if not all(map(parse_verdict, cells)) or judge.kind is ScaleKind.PAIRWISE:
        return judge if judge.kind is not ScaleKind.BINARY else Scale()
    scores = set(map(parse_score, cells))
    is_grade = judge.kind is ScaleKind.GRADED and (judge.high or 1) > 1 and None not in scores
    if is_grade and all(judge.contains(score or 0) for score in scores):
        return judge
    return judge if judge.kind is ScaleKind.CATEGORIES and not judge.pass_values else Scale()


def _rating(row: LabelRow, scale: Scale) -> Rating:
    try:
        rating = scale.read(row.label)
    except OffScaleError as error:
        cause = f"the label {error.cause} (for {row.key[:60]!r})"
        raise OffScaleError(
            cause, file=row.file, line=row.line, hint="Correct or clear it."
        ) from None
    return Rating(rating.verdict) if scale.kind is ScaleKind.BINARY else rating


def _match_file(rows: list[LabelRow], index: "_Index", matched: MatchedLabels) -> None:
    summary = matched.summary
    given: dict[_LabelOf, tuple[LabelRow, Rating]] = {}
    missed = []
    for row in rows:
        if row.label is None:
            summary.blank += 1
            continue
        rating, found = _rating(row, matched.scale), index.find(row)
        if isinstance(found, str):
            missed.append((row, found))
            continue
        summary.matched += 1
        for answer in found:
            key = (answer.trace_id, row.criterion, row.rater)
            earlier, earlier_rating = given.setdefault(key, (row, rating))
            if earlier_rating != rating:
                where = f"line {earlier.line}" if earlier.line else "an earlier one"
                raise CiagentError(
                    f"the label of {row.key[:60]!r} contradicts {where}",
                    file=row.file,
                    line=row.line,
                    hint="Keep one, or tell the raters apart in a column `rater`.",
                )
            matched.labels[key] = rating
            if row.id in index.by_sheet_id:
                matched.from_sheets.add(answer.trace_id)
    shown = [
        UnmatchedLabel(str(row.file), row.line, row.key, cause, index.nearest(row, cause))
        for row, cause in missed[:_MAX_SHOWN]
    ]
    summary.unmatched += len(missed)
    summary.first_unmatched = [*summary.first_unmatched, *shown][:_MAX_SHOWN]
    if not given and not missed:
        raise CiagentError(
            "every label is blank", file=rows[0].file, hint="Fill in the label column."
        )
    if not given:
        first = shown[0]
        raise CiagentError(
            f"none of its {len(missed):,} labels can be used: {first.key[:80]!r} {first.cause}",
            file=first.file,
            line=first.line,
            hint=f"The nearest is {first.nearest[:80]!r}."
            if first.nearest
            else "Name each answer by its id, or by its question and answer.",
        )


def _plain(text: str | None) -> str:
    """Remove what a spreadsheet may change: case, spacing, curly quotes, a leading apostrophe."""
    text = unicodedata.normalize("NFKC", text or "").translate(_PLAIN_MARKS)
    return " ".join(text.casefold().split()).removeprefix("'")


def _question_key(text: str) -> str:
    from ciagent.core.spec.schema import question_key

    return question_key(_plain(text))


class _Index:
    def __init__(self, answers: Sequence[Answer]) -> None:
        self.by_sheet_id = {sheet_id(answer.trace_id): answer for answer in answers}
        self._by_id: dict[str, list[Answer]] = defaultdict(list)
        self._by_question: dict[str, list[Answer]] = defaultdict(list)
        self._by_text: dict[str, list[Answer]] = defaultdict(list)
        for answer in answers:
            own_id = answer.trace_id.partition(":")[2]  # as it stood in an imported table
            for key in {answer.trace_id, own_id} - {""}:
                self._by_id[key].append(answer)
            keys = {answer.question, answer.query and answer.query.id}
            for key in {_question_key(key) for key in keys if key}:
                self._by_question[key].append(answer)
            self._by_text[_plain(answer.text)].append(answer)

    def find(self, row: LabelRow) -> list[Answer] | str:
        """The answers that the row labels, or the reason why it matches none."""
        if row.id in self.by_sheet_id:
            return [self.by_sheet_id[row.id]]
        if row.id and (found := self._by_id.get(row.id)):
            if len(found) > 1:
                return "is the id of answers in several datasets"
            if row.answer and found[0].text and _plain(row.answer) != _plain(found[0].text):
                return "is the id of an answer with another text"
            return found
        if asked := row.question or row.id:
            found = self._by_question.get(_question_key(asked), [])
        else:
            found = self._by_text.get(_plain(row.answer), []) if row.answer else []
        if found and row.answer:
            found = [answer for answer in found if _plain(answer.text) == _plain(row.answer)]
            if not found:
                return "labels another answer than the ones given to this question"
        if len({(_plain(answer.question), _plain(answer.text)) for answer in found}) > 1:
            return f"could mean any of {len(found):,} answers"
        return found or _NO_MATCH

    def nearest(self, row: LabelRow, cause: str) -> str | None:
        if cause != _NO_MATCH:
            return None
        questions = {key: found[0].question for key, found in self._by_question.items()}
        known = {**{key: key for key in self._by_id}, **questions} if row.id else questions
        wanted = _question_key(row.question) if row.question else row.key
        near = get_close_matches(wanted[:300], list(known)[-_MAX_COMPARED:], n=1)
        return known[near[0]] if near else None
