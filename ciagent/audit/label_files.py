"""Reading a `--labels` file, which is a table or a mapping from question to label."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ciagent.core.errors import CiagentError, did_you_mean
from ciagent.core.files.tables import column_key, read_table
from ciagent.core.files.text import read_text

SHEET_ID_PREFIX = "answer-"
_COLUMNS = {
    "id": ("id", "trace_id"),
    "question": ("question", "query"),
    "answer": ("answer",),
    "label": ("label", "human_label", "human"),
    "rater": ("rater",),
    "criterion": ("criterion",),
}
_BLANKS = {"", "null", "none", "n/a", "#n/a", "na", "nan", "-", "–", "—", "?", "skip"}
_SHAPES = "Give a mapping from question to pass or fail, or a table with the columns id and label."


@dataclass(frozen=True, slots=True)
class LabelRow:
    file: Path
    line: int | None
    label: object
    """The cell as it was written, or None if it is blank."""
    id: str | None = None
    question: str | None = None
    answer: str | None = None
    rater: str | None = None
    criterion: str | None = None

    @property
    def key(self) -> str:
        return self.id or self.question or self.answer or ""


def sheet_id(trace_id: str) -> str:
    """An id that reveals nothing, and that no spreadsheet takes for a number or a date."""
    return SHEET_ID_PREFIX + hashlib.sha256(trace_id.encode(errors="replace")).hexdigest()[:12]


def read_labels(path: Path) -> list[LabelRow]:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    rows = list(_from_yaml(path) if is_yaml else _from_table(path))
    if not rows:
        raise CiagentError("holds no labels", file=path, hint=_SHAPES)
    return rows


def _from_table(path: Path) -> Iterator[LabelRow]:
    rows = read_table(path, [name for names in _COLUMNS.values() for name in names])
    columns = {column_key(name) for row in rows[:1] for name in row.cells}
    if path.suffix.lower() == ".json" and len(rows) == 1 and columns.isdisjoint(_COLUMNS["label"]):
        # A mapping from question to label. A repeated key is kept, since it may contradict itself.
        pairs = json.loads(read_text(path), object_pairs_hook=tuple)
        if isinstance(pairs, tuple):
            yield from (_from_pair(path, None, key, value) for key, value in pairs)
            return
    yield from (_from_record(path, row.line, row.cells) for row in rows)


def _from_yaml(path: Path) -> Iterator[LabelRow]:
    from ciagent.core.files.yaml import read_yaml

    document = read_yaml(path)
    if isinstance(document.data, dict):
        for key, value in document.data.items():
            yield _from_pair(path, document.line_of([key]), key, value)
    elif isinstance(document.data, list):
        for index, record in enumerate(document.data):
            yield _from_record(path, document.line_of([index]), record)


def _from_pair(path: Path, line: int | None, key: object, value: object) -> LabelRow:
    """The key may be an id or a question."""
    return LabelRow(path, line, _label(value), _text(key), _text(key))


def _from_record(path: Path, line: int | None, record: object) -> LabelRow:
    if not isinstance(record, Mapping):
        raise CiagentError("not a file of labels", file=path, line=line, hint=_SHAPES)
    cells = {column_key(str(name)): cell for name, cell in record.items()}
    found = {
        role: cells[name]
        for role, names in _COLUMNS.items()
        for name in reversed(names)
        if name in cells
    }
    if "label" not in found:
        near = did_you_mean("label", map(str, record))
        hint = "Rename the column that holds the labels." if near else _SHAPES
        columns = ", ".join(map(str, list(record)[:12]))
        raise CiagentError(f"there is no column `label` among {columns}", file=path, hint=hint)
    label = found.pop("label")
    texts = {role: _text(cell) for role, cell in found.items()}
    if "id" not in found and "question" not in found and "answer" not in found:
        raise CiagentError("no column says which answer is labelled", file=path, hint=_SHAPES)
    return LabelRow(path, line, _label(label), **texts)


def _text(cell: object) -> str | None:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return None if cell is None else str(cell).strip() or None


def _label(value: object) -> object:
    return None if value is None or str(value).strip().casefold() in _BLANKS else value
