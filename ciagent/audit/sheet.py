"""The sheet of answers to label. It shows no verdict, so that the labeller is not led."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ciagent.audit.answers import Answer, with_context
from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.label_files import read_labels, sheet_id
from ciagent.audit.sampling import draw, strata_of
from ciagent.core.errors import CiagentError
from ciagent.core.files.atomic import write_atomically
from ciagent.core.files.spreadsheet import to_csv_text
from ciagent.core.scale import Scale, ScaleKind
from ciagent.core.times import utc_now
from ciagent.store import Store
from ciagent.store.journal import add_new_rows

_MAX_CELL_LENGTH = 32_000  # Excel holds 32,767 characters
_NARROW_COLUMNS = ("id", "label", "notes")


@dataclass(frozen=True)
class Sheet:
    file: str
    strata: dict[str, tuple[int, int]]
    """For each stratum, how many answers were drawn, and out of how many."""


def check_sheet_path(path: Path | None) -> Path:
    if path is None or path.suffix.lower() not in (".csv", ".xlsx"):
        raise CiagentError("--to-label needs a file to write", hint="Add -o sheet.csv, or .xlsx.")
    if path.is_file() and path.stat().st_size:
        try:
            is_blank_sheet = all(row.label is None for row in read_labels(path))
        except CiagentError:
            is_blank_sheet = False
        if not is_blank_sheet:
            raise CiagentError(
                "exists, and is not a blank sheet", file=path, hint="Name another file with -o."
            )
    return path


def write_sheet(store: Store, path: Path, size: int, found: JudgeEvidence) -> Sheet:
    """Draw `size` unlabelled answers, write them to `path`, and record the draw in the store."""
    store.require_writable()
    e, answers = found.evidence, [details.answer for details in found.details.values()]
    ids, strata = [answer.trace_id for answer in answers], strata_of(e)
    codes = strata.codes
    eligible = (codes >= 0) & ~e.has_label & (e.lengths >= 0)
    # The seed comes from the answers, so that the same audit draws the same sheet.
    order = np.argsort(np.array(ids, object))
    seed = zlib.crc32("".join(ids[n] for n in order if eligible[n]).encode(errors="replace"))
    drawn = order[draw(codes[order], eligible[order], size, np.random.default_rng(seed))].tolist()
    if not drawn:
        raise CiagentError(
            "there is nothing to label: every judged answer has a label already, or has no text",
            hint="Import more answers with their text.",
        )
    texts = list(map(_texts, with_context(store, [answers[n] for n in drawn])))
    shown = [name for name in texts[0] if name == "question" or any(t[name] for t in texts)]
    rows = [["id", *shown, "label", "notes"]]
    for n, text in zip(drawn, texts, strict=True):
        rows.append([sheet_id(ids[n]), *(_cell(text[name]) for name in shown), "", ""])
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    is_csv = path.suffix.lower() == ".csv"
    write_atomically(path, "\ufeff" + to_csv_text(rows) if is_csv else _workbook(rows))

    chosen, now = set(drawn), utc_now()
    draw_id = f"{zlib.crc32(codes[order].tobytes(), seed):08x}-{len(drawn)}"
    record = [
        {
            "draw_id": draw_id,
            "trace_id": ids[n],
            "stratum": strata.names[codes[n]],
            "drawn": n in chosen,
            "drawn_at": now,
        }
        for n in np.flatnonzero(codes >= 0).tolist()
    ]
    with store.write() as db:
        add_new_rows(db, "draws", record)
    summary = {
        name: (int(np.sum(codes[drawn] == code)), int(np.sum(eligible & (codes == code))))
        for code, name in enumerate(strata.names)
    }
    return Sheet(str(path), summary)


def how_to_fill(sheet: Sheet, scale: Scale) -> str:
    what = {
        ScaleKind.GRADED: f"a score ({scale})" if scale.low is not None else "pass or fail",
        ScaleKind.CATEGORIES: "a category",
        ScaleKind.PAIRWISE: "A, B or tie",
    }.get(scale.kind, "pass or fail")
    size = sum(drawn for drawn, _ in sheet.strata.values())
    file = sheet.file
    return (
        f"Write {what} beside each of the {size:,} rows in {file}, then add --labels {file}. "
        "To keep the labels for later commands, import the file instead."
    )


def _texts(answer: Answer) -> dict[str, str | None]:
    is_pair = answer.answer_b is not None
    return {
        "history": "\n".join(f"{turn.role}: {turn.content}" for turn in answer.history),
        "question": answer.question,
        "answer": None if is_pair else answer.text,
        "answer_a": answer.text if is_pair else None,
        "answer_b": answer.answer_b,
        "context": answer.context,
        "reference": answer.reference,
    }


def _cell(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + " … (cut)"


def _workbook(rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook()
    page = book.worksheets[0]
    wrapped = Alignment(wrap_text=True, vertical="top")
    for row_number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            cell = page.cell(row_number, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
            cell.data_type = "s"  # openpyxl would store text that starts with "=" as a formula
            cell.number_format = "@"
            cell.alignment = wrapped
    for column, name in enumerate(rows[0], 1):
        page.column_dimensions[get_column_letter(column)].width = (
            20 if name in _NARROW_COLUMNS else 60
        )
    page.freeze_panes = "A2"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
