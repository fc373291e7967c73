"""Finding the answer that each label in a file is about."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from ciagent.audit.answers import Answer
from ciagent.audit.label_files import LabelRow, read_labels
from ciagent.audit.result import LabelFiles, UnmatchedLabel
from ciagent.audit.sheet import sheet_id
from ciagent.core.errors import CiagentError
from ciagent.core.outcome import Status
from ciagent.core.spec.schema import question_key

_MOST_SHOWN = 5
_MOST_COMPARED = 5000
_NO_MATCH = "matches no answer"
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


@dataclass
class MatchedLabels:
    by_answer: dict[str, dict[str | None, Status]] = field(default_factory=dict)
    """By trace id, then by rater."""
    from_sheets: set[str] = field(default_factory=set)
    summary: LabelFiles = field(default_factory=LabelFiles)


def match_labels(paths: Sequence[Path], answers: Sequence[Answer]) -> MatchedLabels:
    """A rater's label in a later file replaces their label in an earlier one."""
    matched, index = MatchedLabels(), _Index(answers)
    for path in paths:
        _match_file(read_labels(path), index, matched)
    return matched


def _match_file(rows: list[LabelRow], index: "_Index", matched: MatchedLabels) -> None:
    summary = matched.summary
    given: dict[tuple[str, str | None], LabelRow] = {}
    missed = []
    for row in rows:
        if row.label is None:
            summary.blank += 1
            continue
        found = index.find(row)
        if isinstance(found, str):
            missed.append((row, found))
            continue
        summary.matched += 1
        for answer in found:
            earlier = given.setdefault((answer.trace_id, row.rater), row)
            if earlier.label != row.label:
                where = f"line {earlier.line}" if earlier.line else "an earlier one"
                raise CiagentError(
                    f"the label of {_key(row)[:60]!r} contradicts {where}",
                    file=row.file,
                    line=row.line,
                    hint="Keep one, or tell the raters apart in a column `rater`.",
                )
            matched.by_answer.setdefault(answer.trace_id, {})[row.rater] = row.label
            if row.id in index.by_sheet_id:
                matched.from_sheets.add(answer.trace_id)
    shown = [
        UnmatchedLabel(str(row.file), row.line, _key(row), cause, index.nearest(row, cause))
        for row, cause in missed[:_MOST_SHOWN]
    ]
    summary.unmatched += len(missed)
    summary.first_unmatched = [*summary.first_unmatched, *shown][:_MOST_SHOWN]
    if not given and not missed:
        raise CiagentError("every label is blank", file=rows[0].file, hint="Fill in pass or fail.")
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


def _key(row: LabelRow) -> str:
    return row.id or row.question or row.answer or ""


def _plain(text: str | None) -> str:
    """What survives a spreadsheet: not case, spacing, curly quotes or a leading apostrophe."""
    text = unicodedata.normalize("NFKC", text or "").translate(_PLAIN_MARKS)
    return " ".join(text.casefold().split()).removeprefix("'")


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
            for key in {question_key(_plain(key)) for key in keys if key}:
                self._by_question[key].append(answer)
            self._by_text[_plain(answer.text)].append(answer)

    def find(self, row: LabelRow) -> list[Answer] | str:
        """The answers that the row labels, or why it labels none."""
        if row.id in self.by_sheet_id:
            return [self.by_sheet_id[row.id]]
        if row.id and (found := self._by_id.get(row.id)):
            if len(found) > 1:
                return "is the id of answers in several datasets"
            if row.answer and found[0].text and _plain(row.answer) != _plain(found[0].text):
                return "is the id of an answer with another text"
            return found
        if asked := row.question or row.id:
            found = self._by_question.get(question_key(_plain(asked)), [])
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
        wanted = question_key(_plain(row.question)) if row.question else _key(row)
        near = get_close_matches(wanted[:300], list(known)[-_MOST_COMPARED:], n=1)
        return known[near[0]] if near else None
